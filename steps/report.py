#!/usr/bin/env python3
"""Write exp/results.tsv, exp/RESULTS.md and exp/report.html from the systems' decodes."""

import logging
import os
import shlex
import sys

from sonoscene import cli
from sonoscene.cli.steps import parse_recipe
from sonoscene.reports.outcomes import read_outcomes
from sonoscene.reports.results import write_results
from sonoscene.text import printable


def main() -> None:
    recipe = parse_recipe(__doc__)
    command = os.environ.get("SONOSCENE_COMMAND") or shlex.join(sys.argv)
    print(write_results(recipe, read_outcomes(recipe), printable(command)))
    logging.getLogger(__name__).info(
        "wrote results.tsv, RESULTS.md and report.html in %s", recipe.exp
    )


if __name__ == "__main__":
    cli.run(main)
