#!/usr/bin/env python3
"""Train each system on each fold, and a final model on everything."""

from sonoscene import cli
from sonoscene.recipe import Recipe


def main() -> None:
    Recipe.from_command_line(__doc__).train()


if __name__ == "__main__":
    cli.run(main)
