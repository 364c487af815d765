#!/usr/bin/env python3
"""Follow scenes and sound levels along a recording, or a folder of one recorder's files.

Writes timeline.csv, scenes.csv, problems.csv, labels.txt (for Audacity) and survey.html in OUT.
A file that cannot be surveyed becomes a gap, and the exit status is then 1.
"""

import argparse
import logging

from sonoscene import cli, load_model, survey_audio
from sonoscene.audio.stamps import parse_zone
from sonoscene.cli.options import option_type
from sonoscene.cli.running import complain
from sonoscene.survey.clock import parse_start_time
from sonoscene.survey.options import LIMITS, SurveyOptions

DOUBTS_SHOWN = 20

log = logging.getLogger(__name__)


def parse_args() -> argparse.Namespace:
    parser = cli.Parser(__doc__, "layout", "channels", "device")
    numbers = {name: cli.number(float, *limits) for name, limits in LIMITS.items()}
    option = parser.add_argument
    option("--window-seconds", type=numbers["window_seconds"], help="default: as in training")
    option("--full-scale-db", type=numbers["full_scale_db"], help="dB SPL of a full-scale sine")
    option("--start-time", type=option_type(parse_start_time), help="default: the time stamp")
    option(
        "--time-zone",
        type=option_type(parse_zone),
        metavar="ZONE",
        help="such as Europe/Berlin or UTC-3: of the times shown, and of stamps that name none",
    )
    option(
        "--smooth-windows",
        type=int,
        choices=range(1, 100, 2),
        default=SurveyOptions.smooth_windows,
        metavar="N",
        help="the odd number of windows that scenes are smoothed over (default: %(default)s)",
    )
    option(
        "--min-probability",
        type=numbers["min_probability"],
        default=SurveyOptions.min_probability,
        help="below this a scene is uncertain (default: %(default)s)",
    )
    parser.add_paths("model", "audio", "out")
    return parser.parse_args()


def main() -> int:
    options = vars(parse_args())
    model = load_model(options.pop("model"), options.pop("device"))
    problems = survey_audio(model, **options).problems
    doubts = [problem for problem in problems if not problem.failed]
    for file, problem, _ in doubts[:DOUBTS_SHOWN]:
        log.warning("%s: %s", file, problem)
    if doubts[DOUBTS_SHOWN:]:
        log.warning("problems.csv lists %d more", len(doubts) - DOUBTS_SHOWN)
    failures = [problem for problem in problems if problem.failed]
    for file, problem, _ in failures:
        complain(f"{file}: {problem}")
    for line in (*model.caveats, f"wrote survey.html and its tables in {options['out']}"):
        log.info("%s", line)
    return 1 if failures else 0


if __name__ == "__main__":
    cli.run(main)
