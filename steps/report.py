#!/usr/bin/env python3
"""Write exp/report.html, exp/RESULTS.md and the tables of results from the systems' decodes."""

import logging

from sonoscene import cli
from sonoscene.cli.steps import command_line, parse_recipe
from sonoscene.reports import findings
from sonoscene.reports.results import report_experiment


def main() -> None:
    recipe = parse_recipe(__doc__)
    print(report_experiment(recipe, findings.of_experiment(recipe), command_line()))
    logging.getLogger(__name__).info(
        "wrote results.tsv, RESULTS.md and report.html in %s", recipe.exp
    )


if __name__ == "__main__":
    cli.run(main)
