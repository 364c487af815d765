"""What a survey found."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.survey.clock import Clock, zone_name
from sonoscene.survey.options import SurveyOptions
from sonoscene.survey.periods import Day, Period
from sonoscene.survey.problems import Problem
from sonoscene.survey.sources import SourceTotal, source_totals
from sonoscene.survey.spectrogram import Spectrogram
from sonoscene.survey.takes import Take

RELATIVE, CALIBRATED = "dB re full-scale sine", "dB SPL"


class Scale(NamedTuple):
    """What the levels are relative to."""

    full_scale_db: float | None
    gain: str  # of the recorder, for which that holds
    method: str = ""  # by which it was found, unless it was given

    @property
    def unit(self) -> str:
        return RELATIVE if self.full_scale_db is None else CALIBRATED

    @property
    def offset(self) -> float:
        return self.full_scale_db or 0

    def holds_for(self, take: Take) -> bool:
        return take.gain in ("", self.gain)


@dataclass(slots=True)
class Window:
    """A row of timeline.csv. Levels are NaN where nothing was measured."""

    start: float  # seconds into the survey
    end: float
    scene: str  # empty without a model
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
    azimuth: float = math.nan
    elevation: float = math.nan
    diffuseness: float = math.nan
    lafmax: float = math.nan
    file_start: float = 0  # seconds into `file`
    path: str = ""  # of `file`, in full
    group: int | None = None  # without a model, counted from 1
    distance: float = math.nan  # from the nearest centre of a group
    source: str = ""  # the likeliest

    @property
    def label(self) -> str:
        return self.smoothed_scene or f"group {self.group}"


class SceneTotal(NamedTuple):
    """A row of scenes.csv: of a scene, or without a model of a group."""

    scene: str
    seconds: float
    uncertain_seconds: float
    clipped_seconds: float
    laeq: float
    level_unit: str
    measured_seconds: float  # that the level is of


class PlacedTake(NamedTuple):
    take: Take
    name: str  # from the survey's folder
    start: float  # seconds into the survey

    @property
    def end(self) -> float:
        return self.start + self.take.source.seconds


@dataclass
class Survey:
    name: str
    stretches: list[list[Window]]  # of unbroken audio
    periods: list[Period]
    days: list[Day]
    problems: list[Problem]
    source_scores: Array  # (windows, sources), or no rows
    takes: list[PlacedTake]
    timing: str  # how the files were placed
    scale: Scale
    clock: Clock
    spectrogram: Spectrogram
    options: SurveyOptions

    @property
    def level_unit(self) -> str:
        return self.scale.unit

    @cached_property
    def windows(self) -> list[Window]:
        return [window for stretch in self.stretches for window in stretch]

    @cached_property
    def by_label(self) -> dict[str, list[Window]]:
        found: dict[str, list[Window]] = {}
        for window in self.windows:
            found.setdefault(window.label, []).append(window)
        return found

    @cached_property
    def scenes(self) -> list[SceneTotal]:
        """Each smoothed scene or group, the longest first."""
        ordered = sorted(self.by_label.items(), key=lambda item: item[1][0].group or math.inf)
        totals = [self.total(label, windows) for label, windows in ordered]
        is_grouped = any(windows[0].group for _, windows in ordered)
        return totals if is_grouped else sorted(totals, key=lambda total: -total.seconds)

    @cached_property
    def sources(self) -> list[SourceTotal]:
        if not len(self.source_scores):
            return []
        lengths = np.array([window.end - window.start for window in self.windows])
        measured = np.array([w.measured_seconds * self.has_level(w) for w in self.windows])
        laeq = np.array([window.laeq for window in self.windows])
        return source_totals(self.source_scores, lengths, laeq, measured)

    @property
    def time_zones(self) -> str:
        return " and ".join(dict.fromkeys(zone_name(own[0].clock_time) for own in self.stretches))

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

    def passages(self) -> Iterable[list[Window]]:
        """Runs of windows with one label and one certainty."""
        runs = (groupby(own, lambda w: (w.label, w.uncertain)) for own in self.stretches)
        return (list(passage) for run in runs for _, passage in run)


def duration(windows: Iterable[Window]) -> float:
    return sum(window.end - window.start for window in windows)
