#!/usr/bin/env python3
"""Fix a data directory in place, keeping the old files in DATA/.backup.

Sorts the lists, drops utterances that one of them lacks, writes spk2utt, puts locations in front
of ids where Kaldi's order needs it, unifies the spelling of scenes, and finds moved archives.
"""

from sonoscene import cli
from sonoscene.data import fixing


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.add_paths("data")
    fixing.fix(parser.parse_args().data)


if __name__ == "__main__":
    cli.run(main)
