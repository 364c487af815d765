#!/usr/bin/env python3
"""Compute features of the audio in DATA, and write OUT_DATA: the same lists, with feats.scp."""

from sonoscene import cli
from sonoscene.cli.launchers import parse_launcher
from sonoscene.data.datadir import DataDir
from sonoscene.pipeline.extraction import Extraction


def main() -> None:
    parser = cli.Parser(__doc__, "nj", "cmd", "device")
    parser.add_paths("data", "out_data")
    feature, args = parser.parse_configured("feature type", None)
    launcher = parse_launcher(args.cmd, args.nj)
    extraction = Extraction(DataDir.read(args.data), {args.out_data: feature}, args.nj)
    extraction.run(launcher, args.nj, args.device)


if __name__ == "__main__":
    cli.run(main)
