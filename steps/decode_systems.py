#!/usr/bin/env python3
"""Decode each fold with its model, and calibrate the final models on those scores."""

from sonoscene import cli
from sonoscene.recipe import Recipe


def main() -> None:
    Recipe.from_command_line(__doc__).decode()


if __name__ == "__main__":
    cli.run(main)
