"""Reading takes that follow one another as one recording."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import accumulate
from typing import Self

import numpy as np

from sonoscene.arrays import Array
from sonoscene.audio.sources import Source
from sonoscene.survey.takes import Take

MAX_GAP_SECONDS = 1  # stamps are rounded to seconds, so audio is placed to within one


class Stretch(Source):
    """Takes without gaps between them. One is open at a time."""

    def __init__(self, takes: Sequence[Take], start: float, done: int = 0) -> None:
        first = takes[0].source
        self.name, self.layout = first.name, first.layout
        self.rate, self.channels = first.rate, first.channels
        self.takes, self.start = takes, start  # seconds into the survey
        self.done = done  # samples that have been surveyed already
        self.edges = np.array([0, *accumulate(take.source.length for take in takes)])
        self.length = int(self.edges[-1])
        self.stack, self.opened = ExitStack(), dict[int, Source]()
        self.last_read = 0  # the number of a take

    def number_at(self, position: int) -> int:
        return int(np.searchsorted(self.edges, position, "right")) - 1

    def take_at(self, position: int) -> Take:
        return self.takes[self.number_at(position)]

    def time_of(self, position: int) -> float:
        return self.start + position / self.rate

    def decode(self, start: int, count: int, channels: int) -> Array:
        parts = []
        for number in range(self.number_at(start), self.number_at(start + count - 1) + 1):
            self.last_read = number
            if number not in self.opened:
                self.stack.close()
                self.opened = {number: self.stack.enter_context(self.takes[number].open())}
            source, offset = self.opened[number], start - int(self.edges[number])
            inside = range(max(offset, 0), min(offset + count, source.length))
            parts.append(source.read(inside, channels))
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def read(self, span: range, channels: int) -> Array:
        return self.decode(span.start, len(span), channels)  # each file names itself in an error

    def windows(self, seconds: float) -> Iterator[range]:
        return self.spans_of(round(seconds * self.rate), self.done)

    def around(self, number: int, done: int) -> list[Self]:
        """What remains to be surveyed before and after a take, from the sample `done` on."""
        before, after = self.takes[:number], self.takes[number + 1 :]
        stretches = [type(self)(before, self.start, done)] if done < self.edges[number] else []
        if after:
            stretches.append(type(self)(after, self.time_of(int(self.edges[number + 1]))))
        return stretches


def join_takes(starts: Mapping[Take, float]) -> list[Stretch]:
    runs: list[tuple[list[Take], float]] = []
    end = 0.0
    for take, start in starts.items():
        if runs and start - end <= MAX_GAP_SECONDS and take.format == runs[-1][0][0].format:
            runs[-1][0].append(take)
        else:
            runs.append(([take], start))
            end = start
        end += take.source.seconds
    return [Stretch(takes, start) for takes, start in runs]
