#!/usr/bin/env python3
"""Check data directories: Kaldi's rules, every audio file's header, and the archives.

Also looks for the same audio in two folds, or in two of the directories. Pipes are not run.
"""

import logging
from pathlib import Path

from sonoscene import cli, validation


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.add_argument("--no-audio", action="store_true", help="do not open the audio files")
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    args = parser.parse_args()
    for data in validation.validate(args.data, with_audio=not args.no_audio):
        logging.getLogger(__name__).info("%s is valid", data.path)


if __name__ == "__main__":
    cli.run(main)
