#!/usr/bin/env python3
"""Train the classifier of the best and pretrained systems on the features in DATA."""

from sonoscene import cli
from sonoscene.cli.steps import train_step


def main() -> None:
    train_step(__doc__, "fusion", "fusion")


if __name__ == "__main__":
    cli.run(main)
