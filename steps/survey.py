#!/usr/bin/env python3
"""Follow sound levels and scenes along a recording, or a folder of one recorder's files.

Without a MODEL, the audio is sorted into groups that sound alike, for you to name on the page.
Writes survey.html and its tables in OUT. A run that was cut short, or that has new files or other
periods, takes up what was measured there before.
A file that cannot be surveyed becomes a gap, and the exit status is then 1.
"""

import argparse
import logging
from pathlib import Path
from typing import Any

from sonoscene import cli, load_model
from sonoscene.audio.stamps import parse_zone
from sonoscene.cli.launchers import parse_launcher
from sonoscene.cli.options import option_type
from sonoscene.cli.running import complain
from sonoscene.errors import require
from sonoscene.survey.clock import parse_hour, parse_start_time
from sonoscene.survey.options import LIMITS, SurveyOptions
from sonoscene.survey.outputs import survey_into
from sonoscene.survey.selection import EXAMPLES

DOUBTS_SHOWN = 20

log = logging.getLogger(__name__)


def parse_args() -> argparse.Namespace:
    parser = cli.Parser(__doc__, "layout", "channels", "device", "nj", "cmd")
    option = parser.add_argument

    def number(name: str, text: str, metavar: str) -> None:
        kind, default = cli.number(float, *LIMITS[name]), getattr(SurveyOptions, name)
        text += "" if default is None else f" (default: {default})"
        option(
            f"--{name.replace('_', '-')}", type=kind, default=default, metavar=metavar, help=text
        )

    option("--sources", action="store_true", help="also tell what is heard: birds, road, people...")
    number("full_scale_db", "the level in dB SPL of a full-scale sine", "DB")
    number("calibrator_db", "or else a calibrator's stated level, such as 94", "DB")
    option("--calibrator", metavar="FILE", help="its recording (default: the one in AUDIO)")
    option("--start-time", type=option_type(parse_start_time), help="default: the time stamp")
    option(
        "--time-zone",
        type=option_type(parse_zone),
        metavar="ZONE",
        help="such as Europe/Berlin or UTC-3: of the times shown, and of stamps that name none",
    )
    number("period_minutes", "the length of a row of periods.csv", "M")
    for part in ("day", "evening", "night"):
        option(
            f"--{part}-start",
            type=option_type(parse_hour),
            default=getattr(SurveyOptions, f"{part}_start"),
            metavar="HOUR",
            help=f"when the {part} of days.csv starts (default: %(default)s)",
        )
    ranges: dict[str, Any] = {"action": "append", "default": [], "metavar": "TIMES"}
    option("--select", **ranges, help=f"keep only these, such as {EXAMPLES}; may be repeated")
    option("--exclude", **ranges, help="leave these out; may be repeated")
    number("window_seconds", "the time that gets one scene (default: as in training, or 10)", "S")
    option(
        "--smooth-windows",
        type=int,
        choices=range(1, 100, 2),
        default=SurveyOptions.smooth_windows,
        metavar="N",
        help="the odd number of windows that scenes are smoothed over (default: %(default)s)",
    )
    number("min_probability", "below this a scene is uncertain", "P")
    option("model", type=Path, nargs="?", metavar="MODEL")
    parser.add_paths("audio", "out")
    return parser.parse_intermixed_args()


def main() -> int:
    options = vars(parse_args())
    names = "model", "device", "audio", "out", "cmd", "nj"
    model_path, device, audio, out, cmd, nj = map(options.pop, names)
    require(not (audio / "model.json").exists(), f"{audio}: is a model; give MODEL AUDIO OUT")
    model = load_model(model_path, device) if model_path else None
    survey = survey_into(out, model, audio, SurveyOptions(**options), parse_launcher(cmd, nj), nj)
    doubts = [problem for problem in survey.problems if not problem.failed]
    for file, problem, _ in doubts[:DOUBTS_SHOWN]:
        log.warning("%s: %s", file, problem)
    if doubts[DOUBTS_SHOWN:]:
        log.warning("problems.csv lists %d more", len(doubts) - DOUBTS_SHOWN)
    failures = [problem for problem in survey.problems if problem.failed]
    for file, problem, _ in failures:
        complain(f"{file}: {problem}")
    for line in (*(model.caveats if model else ()), f"wrote survey.html and its tables in {out}"):
        log.info("%s", line)
    return 1 if failures else 0


if __name__ == "__main__":
    cli.run(main)
