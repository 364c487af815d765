#!/usr/bin/env python3
"""Train the classifier of the best and pretrained systems on the features in DATA."""

from sonoscene import cli, training


def main() -> None:
    training.main("fusion", "fusion", __doc__)


if __name__ == "__main__":
    cli.run(main)
