"""The times that a survey is to keep or to leave out, on the clock that it shows."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import InputError, require
from sonoscene.survey.clock import DAY, UNDATED, parse_start_time, wall_seconds

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
FIRST_MONDAY = wall_seconds(datetime(1970, 1, 5))
BETWEEN = re.compile(
    r"\s*(?:/|\.\.|\bto\b|–|\s-\s)\s*|(?<=:\d\d)-(?=\d)|(?<=[a-z])-(?=[a-z])", re.I
)
EXAMPLES = "'22:00/06:00', 'Sat/Sun', '2026-05-01' or '2026-05-01 08:00/2026-05-03 12:00'"


class TimeRange(NamedTuple):
    start: float  # in seconds on the wall clock
    length: float
    every: float = np.inf  # a day or a week, if it comes again

    def holds(self, times: Array) -> Array:
        return (times - self.start) % self.every < self.length


def parse_range(text: str) -> TimeRange:
    first, last, *more = ends if len(ends := BETWEEN.split(text.strip())) > 1 else ends * 2
    try:
        require(not more, "it has more than two ends")
        found = range_of_weekdays(first, last) if first.isalpha() else range_of_times(first, last)
        require(found.length > 0, "it ends before it begins")
    except ValueError:
        raise InputError(f"expected times such as {EXAMPLES}, not {text!r}") from None
    return found


def range_of_weekdays(*ends: str) -> TimeRange:
    first, last = ([day[: max(len(end), 3)] for day in WEEKDAYS].index(end.lower()) for end in ends)
    return TimeRange(FIRST_MONDAY + first * DAY, ((last - first) % 7 + 1) * DAY, 7 * DAY)


def range_of_times(first: str, last: str) -> TimeRange:
    start, end = parse_start_time(first), parse_start_time(re.sub(r"^24:", "00:", last))
    require(not start.tzinfo and not end.tzinfo, "they are on the survey's clock")
    if end.year == UNDATED.year:
        length = (wall_seconds(end) - wall_seconds(start)) % DAY or DAY * (first != last)
        return TimeRange(wall_seconds(start), length, DAY if start.year == UNDATED.year else np.inf)
    require(start.year != UNDATED.year, "only its end has a date")
    whole_day = timedelta(days=":" not in last)
    return TimeRange(wall_seconds(start), wall_seconds(end + whole_day) - wall_seconds(start))


class Selection(NamedTuple):
    selected: Sequence[TimeRange]  # all times, if there are none
    excluded: Sequence[TimeRange]

    @property
    def ranges(self) -> list[TimeRange]:
        return [*self.selected, *self.excluded]

    def keeps(self, times: Array) -> Array:
        kept = np.full(len(times), not self.selected)
        for one in self.selected:
            kept |= one.holds(times)
        for one in self.excluded:
            kept &= ~one.holds(times)
        return kept
