#!/usr/bin/env python3
"""Train a Gaussian mixture for each scene on the features in DATA."""

from sonoscene import cli, training


def main() -> None:
    training.main("gmm", "gmm_full", __doc__)


if __name__ == "__main__":
    cli.run(main)
