#!/usr/bin/env python3
"""Follow scenes and sound levels along a recording, or a folder of consecutive recordings.

Writes timeline.csv, scenes.csv, labels.txt (for Audacity) and survey.html in OUT.
"""

import argparse
import logging
from datetime import datetime, time

from sonoscene import cli, files, load_model
from sonoscene.reports import survey_page
from sonoscene.survey import outputs
from sonoscene.survey.stretches import arrange

NAMES = ("timeline.csv", "scenes.csv", "labels.txt", "survey.html")


def clock_time(text: str) -> datetime:
    try:
        if ":" in text[1:3]:
            return datetime.combine(
                outputs.UNDATED, time.fromisoformat("0" * (text[1] == ":") + text)
            )
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("expected '2026-05-31 08:30:00', or '08:30'") from None


def parse_args() -> argparse.Namespace:
    parser = cli.Parser(__doc__, "layout", "device")
    option = parser.add_argument
    option("--window-seconds", type=cli.number(float, 0.5, 3600), help="default: as in training")
    option("--full-scale-db", type=cli.number(float, 0, 250), help="dB SPL of a full-scale sine")
    option("--start-time", type=clock_time, help="default: the recorder's time stamp")
    option(
        "--smooth-windows",
        type=int,
        choices=range(1, 100, 2),
        default=3,
        metavar="N",
        help="the odd number of windows that scenes are smoothed over (default: 3)",
    )
    option(
        "--min-probability",
        type=cli.number(float, 0, 1),
        default=0.6,
        help="below this a scene is uncertain (default: 0.6)",
    )
    parser.add_paths("model", "audio", "out")
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    model = load_model(args.model, args.device)
    stretches, stamp = arrange(args.audio, args.layout)
    for stretch in stretches:
        model.check_suits(stretch)
    seconds = args.window_seconds or min(max(model.segment_seconds, 1), 60)
    with files.claim(args.out, NAMES):
        measured = outputs.measure(
            model, stretches, seconds, args.smooth_windows, args.min_probability
        )
        folder = args.audio if args.audio.is_dir() else args.audio.parent
        survey = outputs.Survey(*measured, folder, args.start_time or stamp, args.full_scale_db)
        name, model_name = cli.printable(args.audio.resolve().name), cli.printable(args.model)
        page = survey_page.render(survey, name, model_name, model.scenes, model.caveats)
        tables = outputs.timeline_csv, outputs.scenes_csv, outputs.audacity_labels
        files.write_together(
            args.out, dict(zip(NAMES, [*(table(survey) for table in tables), page]))
        )
    for line in (*model.caveats, f"wrote {', '.join(NAMES)} in {args.out}"):
        logging.getLogger(__name__).info("%s", line)


if __name__ == "__main__":
    cli.run(main)
