#!/usr/bin/env python3
"""Print the file, its scene and the probability, with tabs between, for audio files or folders.

A file that cannot be classified is named on standard error, and the exit status is then 1.
"""

import json
import logging
from pathlib import Path

from sonoscene import cli, load_model
from sonoscene.cli.running import complain
from sonoscene.pipeline.local_jobs import CAN_FORK
from sonoscene.pipeline.sections import each_file
from sonoscene.pipeline.workers import Workers
from sonoscene.text import printable


def main() -> int:
    parser = cli.Parser(__doc__, "layout", "channels", "device", "nj")
    parser.add_argument("--json", action="store_true", help="print a JSON array, with all scenes")
    parser.add_paths("model")
    parser.add_argument("audio", type=Path, nargs="+", metavar="AUDIO")
    args = parser.parse_args()
    model = load_model(args.model, args.device)
    for caveat in model.caveats:
        logging.getLogger(__name__).info("%s", caveat)
    results, status = [], 0
    files, workers = list(each_file(args.audio)), Workers(args.nj, CAN_FORK)
    for result in model.classify_each(files, args.layout, args.channels, workers):
        if result.error:
            complain(result.error)
            status = 1
        elif args.json:
            results.append({k: value for k, value in result._asdict().items() if k != "error"})
        else:
            fields = result.file, result.scene, f"{result.probability:.3f}"
            print(*map(printable, fields), sep="\t", flush=True)
    if args.json:
        print(json.dumps(results, indent=2))
    return status


if __name__ == "__main__":
    cli.run(main)
