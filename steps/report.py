#!/usr/bin/env python3
"""Write exp/results.tsv, exp/RESULTS.md and exp/report.html from the systems' decodes."""

import os
import shlex
import sys

from sonoscene import cli
from sonoscene.recipe import Recipe
from sonoscene.reports.results import write_results


def main() -> None:
    command = os.environ.get("SONOSCENE_COMMAND") or shlex.join(sys.argv)
    write_results(Recipe.from_command_line(__doc__), cli.printable(command))


if __name__ == "__main__":
    cli.run(main)
