#!/usr/bin/env python3
"""Put the features of two or more data directories side by side."""

from pathlib import Path

from sonoscene import cli
from sonoscene.data.datadir import DataDir
from sonoscene.pipeline.pasting import Pasting


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    parser.add_paths("out_data")
    args = parser.parse_args()
    if len(args.data) < 2:
        parser.error("expected at least two inputs, then the output")
    Pasting([(DataDir.read(path), None) for path in args.data], args.out_data).run()


if __name__ == "__main__":
    cli.run(main)
