#!/usr/bin/env python3
"""Train a Gaussian mixture for each scene on the features in DATA."""

from sonoscene import cli
from sonoscene.cli.steps import train_step


def main() -> None:
    train_step(__doc__, "gmm", "gmm_full")


if __name__ == "__main__":
    cli.run(main)
