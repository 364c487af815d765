"""The choices that a survey takes."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from numbers import Integral

from sonoscene.audio.sources import ChannelNumbers
from sonoscene.errors import require

LIMITS = {"window_seconds": (0.5, 3600), "full_scale_db": (0, 250), "min_probability": (0, 1)}


@dataclass(frozen=True)
class SurveyOptions:
    window_seconds: float | None = None  # by default, as in training
    full_scale_db: float | None = None
    start_time: datetime | None = None
    time_zone: tzinfo | None = None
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
