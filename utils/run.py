#!/usr/bin/env python3
"""Run a command on this machine, once or for each JOB, with its output in a log.

utils/run.py JOB=1:4 exp/log/count.JOB.log wc -l split/JOB/utt2spk
"""

from sonoscene import cli
from sonoscene.cli.launchers import launch


def main() -> None:
    launch("run.py", __doc__)


if __name__ == "__main__":
    cli.run(main)
