#!/usr/bin/env python3
"""Test a model on labelled audio, and write report.html, predictions.tsv and other tables in OUT.

DATA is a folder of scenes, a label table or a data directory. Of a table with a split column, only
the test rows are used.
"""

import logging

from sonoscene import cli, load_model
from sonoscene.cli.launchers import parse_launcher
from sonoscene.cli.steps import command_line
from sonoscene.pipeline.scoring import Scoring
from sonoscene.reports import findings
from sonoscene.reports.results import report_model


def main() -> None:
    parser = cli.Parser(__doc__, "layout", "channels", "nj", "cmd", "device")
    parser.add_argument(
        "--segment-seconds", type=cli.number(float, 0), help="default: as in training; 0: whole"
    )
    parser.add_paths("model", "data", "out")
    args = parser.parse_args()
    model = load_model(args.model, args.device)
    scoring = Scoring(model, args.out.absolute(), parse_launcher(args.cmd, args.nj), args.nj)
    data = scoring.read(args.data, args.segment_seconds, args.layout, args.channels)
    print(report_model(findings.of_model(model, *scoring.decode(data)), args.out, command_line()))
    logging.getLogger(__name__).info("wrote report.html and its tables in %s", args.out)


if __name__ == "__main__":
    cli.run(main)
