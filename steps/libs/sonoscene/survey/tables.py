"""A survey's tables and its Audacity label track."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence

from sonoscene.survey.clock import format_time, zone_name
from sonoscene.survey.placing import BY_NAMES
from sonoscene.survey.results import Survey
from sonoscene.text import for_spreadsheet, printable

DIRECTION_DIGITS = {"azimuth": 1, "elevation": 1, "diffuseness": 3}


def number(value: float, digits: int = 2) -> str:
    """Empty where nothing was measured."""
    return f"{value:.{digits}f}" if math.isfinite(value) else ""


def to_csv(header: Iterable[str], rows: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(header), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def timeline_csv(survey: Survey) -> str:
    spatial = any(math.isfinite(window.diffuseness) for window in survey.windows)
    directions = DIRECTION_DIGITS if spatial else {}
    rows = [
        {
            "start": number(window.start, 3),
            "end": number(window.end, 3),
            "scene": for_spreadsheet(window.scene),
            "probability": number(window.probability, 4),
            "laeq": number(window.laeq),
            "la10": number(window.la10),
            "la90": number(window.la90),
            "clipped": int(window.clipped),
            "smoothed_scene": for_spreadsheet(window.smoothed_scene),
            "uncertain": int(window.uncertain),
            "clock_time": format_time(window.clock_time),
            "level_unit": window.level_unit,
            "file": for_spreadsheet(window.file),
            **{name: number(getattr(window, name), n) for name, n in directions.items()},
            "measured_seconds": number(window.measured_seconds, 3),
            "time_zone": zone_name(window.clock_time),
            "timing": survey.timing,
            "file_start": number(window.file_start, 3),
            "path": window.path,
        }
        for window in survey.windows
    ]
    return to_csv(rows[0], rows)


def scenes_csv(survey: Survey) -> str:
    rows = [
        {
            "scene": for_spreadsheet(total.scene),
            "seconds": number(total.seconds, 3),
            "uncertain_seconds": number(total.uncertain_seconds, 3),
            "clipped_seconds": number(total.clipped_seconds, 3),
            "laeq": number(total.laeq),
            "level_unit": total.level_unit,
            "measured_seconds": number(total.measured_seconds, 3),
            "timing": survey.timing,
        }
        for total in survey.scenes
    ]
    return to_csv(rows[0], rows)


def problems_csv(survey: Survey) -> str:
    rows = [
        {"file": for_spreadsheet(one.file), "problem": for_spreadsheet(one.problem)}
        for one in survey.problems
    ]
    return to_csv(["file", "problem"], rows)


def audacity_labels(survey: Survey) -> str:
    labels = []
    for first, *rest in survey.passages():
        name = printable(first.smoothed_scene) + (" (uncertain)" if first.uncertain else "")
        labels.append((first.start, [first, *rest][-1].end, name))
    if survey.timing == BY_NAMES:
        end = labels[-1][1]
        labels.append((end, end, f"(the files have no time stamps, and were {BY_NAMES})"))
    return "".join(f"{start:.6f}\t{end:.6f}\t{name}\n" for start, end, name in labels)
