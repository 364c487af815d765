"""A survey's tables, as rows of cells by their columns' names."""

import math
from collections.abc import Iterator
from datetime import datetime

from sonoscene.survey.clock import format_time, zone_name
from sonoscene.survey.results import Survey
from sonoscene.survey.sources import KINDS
from sonoscene.text import for_spreadsheet

DIRECTION_DIGITS = {"azimuth": 1, "elevation": 1, "diffuseness": 3}
PERIOD_LEVELS = ("laeq", "lafmax", "la10", "la50", "la90", "lceq", "lzeq")
DAY_LEVELS = ("lday", "levening", "lnight", "lden")
DAY_SECONDS = ("day_seconds", "evening_seconds", "night_seconds")

Rows = Iterator[dict[str, object]]


def number(value: float, digits: int = 2) -> str:
    """Empty where nothing was measured."""
    return f"{value:.{digits}f}" if math.isfinite(value) else ""


def moment(time: datetime | float) -> str:
    return format_time(time) if isinstance(time, datetime) else number(time, 0)


def method(survey: Survey) -> dict[str, object]:
    return {"level_unit": survey.level_unit, "timing": survey.timing}


def timeline(survey: Survey) -> Rows:
    spatial = any(math.isfinite(window.diffuseness) for window in survey.windows)
    directions = DIRECTION_DIGITS if spatial else {}
    grouped = any(window.group for window in survey.windows)
    for index, window in enumerate(survey.windows):
        row: dict[str, object] = {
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
            "lafmax": number(window.lafmax),
        }
        if grouped:
            row["group"] = window.group
        if len(survey.source_scores):
            scores = (number(score, 3) for score in survey.source_scores[index].tolist())
            row |= {"source": window.source, **dict(zip(KINDS, scores))}
        yield row | {"path": window.path}


def scenes(survey: Survey) -> Rows:
    for total in survey.scenes:
        yield {
            "scene": for_spreadsheet(total.scene),
            "seconds": number(total.seconds, 3),
            "uncertain_seconds": number(total.uncertain_seconds, 3),
            "clipped_seconds": number(total.clipped_seconds, 3),
            "laeq": number(total.laeq),
            "level_unit": total.level_unit,
            "measured_seconds": number(total.measured_seconds, 3),
            "timing": survey.timing,
        }


def periods(survey: Survey) -> Rows:
    for period in survey.periods:
        yield {
            "start": moment(period.start),
            "end": moment(period.end),
            "seconds": number(period.seconds, 3),
            **{name: number(getattr(period, name)) for name in PERIOD_LEVELS},
            **{f"leq_{hz:g}": number(level) for hz, level in period.third_octaves.items()},
            "clipped": int(period.clipped),
            **method(survey),
        }


def days(survey: Survey) -> Rows:
    for day in survey.days:
        yield {
            "date": day.date,
            **{name: number(getattr(day, name)) for name in DAY_LEVELS},
            **{name: number(getattr(day, name), 3) for name in DAY_SECONDS},
            **method(survey),
        }


def sources(survey: Survey) -> Rows:
    for source, kind, seconds, share, laeq in survey.sources:
        figures = {"seconds": number(seconds, 3), "share": number(share, 4), "laeq": number(laeq)}
        yield {"source": source, "kind": kind, **figures, **method(survey)}


def problems(survey: Survey) -> Rows:
    for one in survey.problems:
        yield {"file": for_spreadsheet(one.file), "problem": for_spreadsheet(one.problem)}
