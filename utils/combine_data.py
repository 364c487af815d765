#!/usr/bin/env python3
"""Combine data directories. As in Kaldi, the output comes first."""

from pathlib import Path

from sonoscene import cli
from sonoscene.data.datadir import DataDir, require_distinct
from sonoscene.pipeline.combining import combine


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.add_paths("out_data")
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    args = parser.parse_args()
    sets = [DataDir.read(path) for path in args.data]
    require_distinct(args.out_data, *sets)
    combine(sets).write(args.out_data)


if __name__ == "__main__":
    cli.run(main)
