#!/usr/bin/env python3
"""One job of survey.py: measure the parts of a survey that PLAN lists."""

from sonoscene import cli
from sonoscene.survey.listening import run_plan


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.add_paths("plan")
    run_plan(parser.parse_args().plan)


if __name__ == "__main__":
    cli.run(main)
