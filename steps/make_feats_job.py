#!/usr/bin/env python3
"""Run one job of make_feats.py, from the PLAN that it wrote beside the job's log."""

from sonoscene import cli
from sonoscene.pipeline import feature_jobs


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.add_paths("plan")
    feature_jobs.run_plan(parser.parse_args().plan)


if __name__ == "__main__":
    cli.run(main)
