#!/usr/bin/env python3
"""Keep some columns of a data directory's features."""

from sonoscene import cli
from sonoscene.data.datadir import DataDir
from sonoscene.pipeline.pasting import Pasting


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.add_argument("columns", metavar="COLUMNS", help="counted from 0, such as 0,20-39")
    parser.add_paths("data", "out_data")
    args = parser.parse_args()
    Pasting([(DataDir.read(args.data), args.columns)], args.out_data).run()


if __name__ == "__main__":
    cli.run(main)
