#!/usr/bin/env python3
"""Train a time-delay neural network on the features in DATA."""

from sonoscene import cli
from sonoscene.cli.steps import train_step


def main() -> None:
    train_step(__doc__, "tdnn", "tdnn")


if __name__ == "__main__":
    cli.run(main)
