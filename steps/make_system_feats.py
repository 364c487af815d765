#!/usr/bin/env python3
"""Compute each feature type that the systems use, once, and select their columns."""

from sonoscene import cli
from sonoscene.cli.steps import parse_recipe


def main() -> None:
    parse_recipe(__doc__).make_feats()


if __name__ == "__main__":
    cli.run(main)
