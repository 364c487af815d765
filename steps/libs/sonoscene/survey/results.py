"""What a survey found."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from sonoscene.survey.clock import Clock, zone_name
from sonoscene.survey.problems import Problem
from sonoscene.survey.spectrogram import Spectrogram

RELATIVE, CALIBRATED = "dB re full-scale sine", "dB SPL"


@dataclass(slots=True)
class Window:
    """A row of timeline.csv. Levels are NaN where nothing was measured."""

    start: float  # seconds into the survey
    end: float
    scene: str
    probability: float
    laeq: float
    la10: float
    la90: float
    clipped: bool
    smoothed_scene: str
    uncertain: bool
    clock_time: datetime | None
    level_unit: str
    file: str
    measured_seconds: float  # without dropouts
    file_start: float  # seconds into `file`
    path: str  # of `file`, in full
    azimuth: float = math.nan
    elevation: float = math.nan
    diffuseness: float = math.nan


class SceneTotal(NamedTuple):
    """A row of scenes.csv."""

    scene: str
    seconds: float
    uncertain_seconds: float
    clipped_seconds: float
    laeq: float
    level_unit: str
    measured_seconds: float  # that the level is of


@dataclass
class Survey:
    name: str
    stretches: list[list[Window]]  # of unbroken audio
    problems: list[Problem]
    timing: str  # how the files were placed
    level_unit: str
    clock: Clock
    spectrogram: Spectrogram

    @property
    def windows(self) -> list[Window]:
        return [window for stretch in self.stretches for window in stretch]

    @property
    def scenes(self) -> list[SceneTotal]:
        """Each smoothed scene, the longest first."""
        by_scene: dict[str, list[Window]] = {}
        for window in self.windows:
            by_scene.setdefault(window.smoothed_scene, []).append(window)
        totals = (self.total(scene, windows) for scene, windows in by_scene.items())
        return sorted(totals, key=lambda total: -total.seconds)

    @property
    def time_zones(self) -> str:
        return " and ".join(dict.fromkeys(zone_name(window.clock_time) for window in self.windows))

    def has_level(self, window: Window) -> bool:
        """Audio at another gain has a unit of its own, and stays out of all totals."""
        return window.measured_seconds > 0 and window.level_unit == self.level_unit

    def total(self, name: str, windows: Sequence[Window]) -> SceneTotal:
        measured = list(filter(self.has_level, windows))
        seconds = sum(window.measured_seconds for window in measured)
        energy = sum(10 ** (window.laeq / 10) * window.measured_seconds for window in measured)
        return SceneTotal(
            name,
            duration(windows),
            duration(window for window in windows if window.uncertain),
            duration(window for window in windows if window.clipped),
            10 * math.log10(energy / seconds) if energy else math.nan,
            self.level_unit,
            seconds,
        )

    def passages(self) -> list[list[Window]]:
        """Runs of windows with one smoothed scene and one certainty."""
        runs = (groupby(own, lambda w: (w.smoothed_scene, w.uncertain)) for own in self.stretches)
        return [list(passage) for run in runs for _, passage in run]


def duration(windows: Iterable[Window]) -> float:
    return sum(window.end - window.start for window in windows)
