#!/usr/bin/env python3
"""Run a command on Slurm, once or as an array over JOB, and wait for it. Ctrl-C cancels it.

utils/slurm.py --mem 2G JOB=1:4 exp/log/count.JOB.log wc -l split/JOB/utt2spk
"""

from sonoscene import cli
from sonoscene.cli.launchers import launch


def main() -> None:
    launch("slurm.py", __doc__)


if __name__ == "__main__":
    cli.run(main)
