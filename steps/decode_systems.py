#!/usr/bin/env python3
"""Decode each fold with its model, and calibrate the final models on those scores."""

from sonoscene import cli
from sonoscene.cli.steps import parse_recipe


def main() -> None:
    parse_recipe(__doc__).decode()


if __name__ == "__main__":
    cli.run(main)
