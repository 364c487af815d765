#!/usr/bin/env python3
"""Train a time-delay neural network on the features in DATA."""

from sonoscene import cli, training


def main() -> None:
    training.main("tdnn", "tdnn", __doc__)


if __name__ == "__main__":
    cli.run(main)
