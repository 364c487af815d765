"""The choices that a survey takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property
from numbers import Integral
from pathlib import Path

from sonoscene.audio.sources import ChannelNumbers
from sonoscene.errors import require
from sonoscene.survey.selection import Selection, parse_range

LIMITS = {
    "window_seconds": (0.5, 3600),
    "full_scale_db": (0, 250),
    "calibrator_db": (60, 170),
    "min_probability": (0, 1),
    "period_minutes": (0.1, 1440),
    **dict.fromkeys(["day_start", "evening_start", "night_start"], (0, 24)),
}


@dataclass(frozen=True)
class SurveyOptions:
    window_seconds: float | None = None  # by default, as in training
    full_scale_db: float | None = None
    calibrator: str | Path | None = None
    calibrator_db: float | None = None
    start_time: datetime | None = None
    time_zone: tzinfo | None = None
    period_minutes: float = 15
    day_start: float = 7
    evening_start: float = 19
    night_start: float = 23
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    sources: bool = False
    smooth_windows: int = 3
    min_probability: float = 0.6
    layout: str | None = None
    channels: ChannelNumbers | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            value = getattr(self, name)
            require(value is None or least <= value <= most, f"{name} must be {least} to {most}")
        require(
            isinstance(self.smooth_windows, Integral) and self.smooth_windows in range(1, 100, 2),
            "smooth_windows must be an odd int under 100",
        )
        evening, night = ((hour - self.day_start) % 24 for hour in self.part_starts[1:])
        require(0 < evening <= night, "the day, the evening and the night must start in that order")
        require(
            self.calibrator is None or self.calibrator_db is not None,
            "--calibrator needs --calibrator-db, the level that is printed on it, such as 94",
        )
        require(
            None in (self.full_scale_db, self.calibrator_db),
            "give either --full-scale-db or --calibrator-db",
        )
        self.selection  # noqa: B018 (refuses a bad range before any work)

    @property
    def part_starts(self) -> tuple[float, float, float]:
        return self.day_start, self.evening_start, self.night_start

    @cached_property
    def selection(self) -> Selection:
        return Selection(list(map(parse_range, self.select)), list(map(parse_range, self.exclude)))
