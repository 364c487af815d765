#!/usr/bin/env python3
"""Compute features of the audio in DATA, and write OUT_DATA: the same lists, with feats.scp."""

from sonoscene import cli, extraction
from sonoscene.datadir import DataDir


def main() -> None:
    parser = cli.Parser(__doc__, "nj", "cmd")
    parser.add_paths("data", "out_data")
    feature, args = parser.parse_configured("features", None)
    extraction.make_feats(DataDir.read(args.data), {args.out_data: feature}, args.cmd, args.nj)


if __name__ == "__main__":
    cli.run(main)
