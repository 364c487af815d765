"""Placing a site's files in time, and reading those that follow one another as one recording."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from sonoscene import audio
from sonoscene.arrays import Array
from sonoscene.errors import require

MAX_GAP_SECONDS = 1  # stamps are rounded to seconds, so audio is placed to within one
MAX_OVERLAP_SECONDS = 2
TRACK_NAME = re.compile(r"_(tr\w+|lr)$", re.IGNORECASE)


class Stretch(audio.Source):
    """Files without gaps between them. One is open at a time."""

    def __init__(self, first: audio.FileSource, start: float) -> None:
        self.name, self.layout = first.name, first.layout
        self.rate, self.channels = first.rate, first.channels
        self.start = start  # seconds into the survey
        self.paths: list[Path] = []
        self.edges = [0]
        self.stack, self.opened = ExitStack(), dict[int, audio.FileSource]()
        self.append(first)

    def append(self, source: audio.FileSource) -> None:
        self.paths.append(Path(source.name))
        self.length = self.edges[-1] + source.length
        self.edges.append(self.length)

    def number_at(self, position: int) -> int:
        return int(np.searchsorted(self.edges, position, "right")) - 1

    def decode(self, start: int, count: int, channels: int) -> Array:
        parts = []
        for number in range(self.number_at(start), self.number_at(start + count - 1) + 1):
            if number not in self.opened:
                self.stack.close()
                source = self.stack.enter_context(audio.open_file(self.paths[number], self.layout))
                self.opened = {number: source}
            source, offset = self.opened[number], start - self.edges[number]
            parts.append(
                source.read(range(max(offset, 0), min(offset + count, source.length)), channels)
            )
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def read(self, span: range, channels: int) -> Array:
        return self.decode(span.start, len(span), channels)  # each file names itself in an error

    def windows(self, seconds: float) -> Iterator[range]:
        """The last window takes in a remainder of under half a window."""
        size = round(seconds * self.rate)
        count = max(int(self.length / size + 0.5), 1)
        with self.stack:
            for number in range(count):
                yield range(
                    number * size, self.length if number == count - 1 else (number + 1) * size
                )


def natural_order(path: Path) -> list[str]:
    return [
        part.zfill(20) if part.isdecimal() else part
        for part in re.split(r"(\d+)", str(path.with_suffix("")))
    ]


def arrange(path: Path, layout: str | None) -> tuple[list[Stretch], datetime | None]:
    """The stretches of a file or a folder, and the clock time at which they begin, if stamped."""
    paths = audio.find_audio(path) if path.is_dir() else [path]
    require(paths, f"{path}: holds no audio files")
    sources = []
    for one in sorted(paths, key=natural_order):
        with audio.open_file(one, layout, strict=False) as source:
            sources.append(source)
    stamps = {source: source.start_time for source in sources if source.start_time}
    for source in sources if stamps else ():
        require(
            source in stamps,
            f"{source.name}: has no time stamp, though others do; survey it separately, or put "
            "its time in its name as YYYYMMDD_HHMMSS",
        )
    sources.sort(key=lambda source: stamps.get(source, datetime.min))
    stretches = [Stretch(sources[0], 0)]
    for (previous, source), start in zip(pairwise(sources), start_times(sources, stamps)[1:]):
        last = stretches[-1]
        end = last.start + last.seconds
        formats = {(one.rate, one.channels, one.layout) for one in (previous, source)}
        if start - end <= MAX_GAP_SECONDS and len(formats) == 1:
            last.append(source)
        else:
            stretches.append(Stretch(source, max(start, end)))
    return stretches, stamps.get(sources[0])


def start_times(
    sources: list[audio.FileSource], stamps: dict[audio.FileSource, datetime]
) -> list[float]:
    """Seconds into the survey. Files follow on if they have no stamps, or share their take's."""
    starts = [0.0]
    for previous, source in pairwise(sources):
        end, one, other = starts[-1] + previous.seconds, Path(previous.name), Path(source.name)
        next_part = one.parent == other.parent and not TRACK_NAME.search(other.stem)
        follows = stamps.get(source) == stamps.get(previous) and (next_part or not stamps)
        start = end if follows else (stamps[source] - stamps[sources[0]]).total_seconds()
        require(
            one.with_suffix("") != other.with_suffix(""),
            f"{one} and {other}: are one recording; keep only one",
        )
        require(
            start >= end - MAX_OVERLAP_SECONDS,
            f"{other}: by the time stamps it begins {end - start:.0f} s before {one} ends; "
            "survey one recorder's files at a time",
        )
        starts.append(start)
    return starts
