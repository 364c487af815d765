#!/usr/bin/env python3
"""Compute each feature type that the systems use, once, and select their columns."""

from sonoscene import cli
from sonoscene.recipe import Recipe


def main() -> None:
    Recipe.from_command_line(__doc__).make_feats()


if __name__ == "__main__":
    cli.run(main)
