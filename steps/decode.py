#!/usr/bin/env python3
"""Classify the features in DATA, and write OUT/utt2pred and OUT/scores.{ark,scp}."""

from sonoscene import cli, load_model
from sonoscene.data.datadir import DataDir
from sonoscene.pipeline import decoding


def main() -> None:
    parser = cli.Parser(__doc__, "nj", "device")
    parser.add_paths("model", "data", "out")
    args = parser.parse_args()
    data = DataDir.read(args.data)
    decoding.decode(load_model(args.model, args.device), data, args.out, args.nj)


if __name__ == "__main__":
    cli.run(main)
