"""Levels by clock-aligned period and by day, pooled over files and gaps, after ISO 1996."""

import math
from collections import defaultdict
from collections.abc import Hashable
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.survey.clock import DAY, HOUR, UNDATED, from_wall_seconds
from sonoscene.survey.third_octaves import THIRD_OCTAVES

PENALTIES_DB = np.array([0, 5, 10])  # of the day, the evening and the night


class Period(NamedTuple):
    """A row of periods.csv. Without a clock, its ends are seconds into the survey."""

    start: datetime | float
    end: datetime | float
    seconds: float  # that were measured
    laeq: float
    lafmax: float
    la10: float
    la50: float
    la90: float
    lceq: float
    lzeq: float
    clipped: bool
    third_octaves: dict[float, float]  # the unweighted level of each, by its nominal frequency


class Day(NamedTuple):
    """A row of days.csv. Its night is the one that starts on it."""

    date: date | int  # a number from 1, if the clock has no date
    lday: float
    levening: float
    lnight: float
    lden: float
    day_seconds: float
    evening_seconds: float
    night_seconds: float


def energy_mean(levels: Array, seconds: Array) -> Array:
    """Along the first axis. A level that is NaN was not measured."""
    levels = np.asarray(levels, float)
    energy = seconds @ np.fmax(np.exp(levels * (math.log(10) / 10)), 0)
    time = seconds @ ~np.isnan(levels)
    with np.errstate(divide="ignore", invalid="ignore"):
        return 10 * np.log10(energy / time)


class Periods:
    """Takes seconds in the order of time, and holds only those of the latest period."""

    def __init__(self, minutes: float, offset_db: float) -> None:
        self.length, self.offset_db = round(60 * minutes), offset_db
        self.finished: list[Period] = []
        self.key: Hashable = None
        self.ends: tuple[datetime | float, datetime | float] = 0, 0
        self.seconds: list[Array] = []
        self.clipped = False

    def add(self, seconds: Array, times: Array, clock_time: datetime | None, clipped: bool) -> None:
        """One window's seconds, with the middle of each on the wall clock."""
        starts = times - times % DAY % self.length
        # When the clocks go back, the hour that comes twice has periods of its own.
        offset = clock_time.utcoffset() if clock_time and self.length <= HOUR else None
        for start in dict.fromkeys(starts.tolist()):
            if (start, offset) != self.key:
                self.finish()
                self.key, self.ends = (start, offset), self.ends_of(start, clock_time)
            self.seconds.append(seconds.compress(starts == start))
            self.clipped |= clipped

    def ends_of(
        self, start: float, clock_time: datetime | None
    ) -> tuple[datetime | float, datetime | float]:
        end = min(start + self.length, (start // DAY + 1) * DAY)
        if clock_time is None:
            return start, end
        first = from_wall_seconds(start, clock_time)
        if first.tzinfo and self.length <= HOUR:
            later = datetime.fromtimestamp(first.timestamp() + end - start, first.tzinfo)
            return first, later
        return first, from_wall_seconds(end, clock_time)

    def finish(self) -> list[Period]:
        if self.seconds:
            self.finished.append(self.summary(np.concatenate(self.seconds)))
        self.seconds, self.clipped = [], False
        return self.finished

    def summary(self, seconds: Array) -> Period:
        measured = seconds["measured"].astype(float)
        laeq, lceq, lzeq, bands = (
            (energy_mean(seconds[name], measured) + self.offset_db).tolist()
            for name in ("laeq", "lceq", "lzeq", "bands")
        )
        fast = seconds["fast"][~np.isnan(seconds["fast"])].astype(float) + self.offset_db
        la10, la50, la90 = np.percentile(fast, [90, 50, 10]).tolist()
        lafmax = float(seconds["lafmax"].max()) + self.offset_db
        broadband = laeq, lafmax, la10, la50, la90, lceq, lzeq
        thirds = dict(zip(THIRD_OCTAVES, bands))
        return Period(*self.ends, float(measured.sum()), *broadband, self.clipped, thirds)


class Days:
    def __init__(self, starts: tuple[float, float, float], offset_db: float) -> None:
        """`starts` are the hours at which the day, the evening and the night begin."""
        self.day_start, self.offset_db = starts[0] * HOUR, offset_db
        self.edges = (np.array(starts) - starts[0]) % 24 * HOUR
        # For each day, the energy and the seconds of its three parts.
        self.sums: dict[int, Array] = defaultdict(lambda: np.zeros((2, 3)))

    def add(self, seconds: Array, times: Array) -> None:
        days, since_start = np.divmod(times - self.day_start, DAY)
        parts = np.searchsorted(self.edges, since_start, "right") - 1
        measured = seconds["measured"].astype(float)
        energy = measured * 10 ** (seconds["laeq"].astype(float) / 10)
        for day in set(days.tolist()):
            own = days == day
            self.sums[int(day)] += [np.bincount(parts[own], x[own], 3) for x in (energy, measured)]

    def finish(self) -> list[Day]:
        lengths, days = np.diff(self.edges, append=DAY), list[Day]()
        for number, (energy, measured) in sorted(self.sums.items()):
            with np.errstate(divide="ignore", invalid="ignore"):
                levels = 10 * np.log10(energy / measured) + self.offset_db
            whole = measured[lengths > 0].all()
            lden = float(energy_mean(levels + PENALTIES_DB, lengths)) if whole else math.nan
            day = date(1970, 1, 1) + timedelta(days=number)
            name = day if day.year > UNDATED.year + 1 else len(days) + 1
            days.append(Day._make([name, *levels.tolist(), lden, *measured.tolist()]))
        return days
