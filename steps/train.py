#!/usr/bin/env python3
"""Train the classifier that a conf file describes, whatever its type, on the features in DATA."""

from sonoscene import cli
from sonoscene.cli.steps import train_step


def main() -> None:
    train_step(__doc__)


if __name__ == "__main__":
    cli.run(main)
