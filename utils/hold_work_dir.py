#!/usr/bin/env python3
"""Run a recipe as the only one in its work directory, and stop all of it if it is interrupted."""

import argparse
import os
import shlex
import subprocess

from sonoscene import cli, files, jobs
from sonoscene.errors import require

KIND = ".sonoscene-kind"


def main() -> int:
    parser = cli.Parser(__doc__)
    parser.add_argument("--demo", choices=["true", "false"], required=True)
    parser.add_paths("work_dir")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    args = parser.parse_args()
    work, kind = args.work_dir, "a demo" if args.demo == "true" else "a real run"
    with files.claim(work, [KIND]):
        used = (work / KIND).exists() and any((work / name).exists() for name in ("corpus", "data"))
        earlier = files.read_text(work / KIND) if used else kind
        require(earlier == kind, f"{work} holds {earlier}, so {kind} needs another --work-dir")
        files.write_text(work / KIND, kind)
        typed = {"SONOSCENE_COMMAND": shlex.join(args.command[1:])}  # for the report
        recipe = subprocess.Popen(args.command, env=os.environ | typed)
        try:
            return recipe.wait()
        finally:
            jobs.stop_descendants(grace_seconds=10)


if __name__ == "__main__":
    cli.run(main)
