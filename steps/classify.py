#!/usr/bin/env python3
"""Print the file, its scene and the probability, with tabs between, for audio files or folders.

A file that cannot be classified is named on standard error, and the exit status is then 1.
"""

import json
import logging
from pathlib import Path

from sonoscene import InputError, audio, cli, load_model


def main() -> int:
    parser = cli.Parser(__doc__, "layout", "device")
    parser.add_argument("--json", action="store_true", help="print a JSON array, with all scenes")
    parser.add_paths("model")
    parser.add_argument("audio", type=Path, nargs="+", metavar="AUDIO")
    args = parser.parse_args()
    model = load_model(args.model, args.device)
    model.check_hears_audio()
    for caveat in model.caveats:
        logging.getLogger(__name__).info("%s", caveat)
    results, status = [], 0
    for given in args.audio:
        # A folder without audio is passed on, to be named as a fault.
        for path in (given.is_dir() and audio.find_audio(given)) or [given]:
            try:
                prediction = model.classify_file(path, args.layout)
            except InputError as error:
                cli.complain(error)
                status = 1
                continue
            if args.json:
                results.append({"file": str(path), **prediction._asdict()})
            else:
                fields = path, prediction.scene, f"{prediction.probability:.3f}"
                print(*map(cli.printable, fields), sep="\t", flush=True)
    if args.json:
        print(json.dumps(results, indent=2))
    return status


if __name__ == "__main__":
    cli.run(main)
