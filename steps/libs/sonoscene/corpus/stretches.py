"""Labelled stretches of files: their times, their overlaps, and the segments that they give."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path

from sonoscene.corpus.recordings import Header, Recording
from sonoscene.data.tables import MAX_LINES
from sonoscene.errors import InputError, require, require_none

TIME = re.compile(
    r"(?:(?:(?P<hours>\d{1,3}):)?(?P<minutes>\d{1,5}):(?=[0-5]\d(?!\d)))?"
    r"(?P<seconds>(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?0?\d)?) ?(?:s|sec|secs|seconds)?",
    re.ASCII | re.IGNORECASE,
)
OVERSHOOT_SECONDS = 1  # of an end that was rounded up
SLIP_SECONDS = 0.25  # by which stretches that were drawn by hand may overlap
MIN_SECONDS = 0.05


def parse_seconds(text: str) -> float:
    """From 90, 90.5, 90,5, 1:30 or 0:01:30.5."""
    time = TIME.fullmatch(text.strip())
    if not time:
        raise InputError(f"{text[:40]!r} is no time in seconds, m:ss or h:mm:ss")
    minutes = 60 * int(time["hours"] or 0) + int(time["minutes"] or 0)
    return 60 * minutes + float(time["seconds"].replace(",", "."))


def end_of(recording: Recording, header: Header) -> float:
    return header.seconds if recording.end is None else recording.end


def fit_to_files(
    recordings: Iterable[Recording], headers: Mapping[Path, Header]
) -> list[Recording]:
    """The stretches inside their files and clear of each other, in order. Faults are named."""
    fitted, faults = [], []
    ordered = sorted(recordings, key=lambda one: (one.path.parts, one.start))
    for path, own in groupby(ordered, lambda one: one.path):
        header, kept = headers[path], list[Recording]()
        for one in own:
            if one.may_run_on and header.seconds - MIN_SECONDS <= one.start < header.seconds:
                continue
            try:
                add_stretch(kept, inside_file(one, header), header)
            except InputError as error:
                faults.append(f"{one.where}: {error}")
        fitted += kept
    require_none(faults)
    return fitted


def inside_file(one: Recording, header: Header) -> Recording:
    if not one.start and one.end is None:
        return one
    end = end_of(one, header)
    fits = one.may_run_on or end <= header.seconds + OVERSHOOT_SECONDS
    require(
        one.start < header.seconds - MIN_SECONDS and fits,
        f"{one.start:g} to {end:g} s is past the end of {one.path.name} at {header.seconds:.1f} s; "
        "times count from the start of the file, and are not times of day",
    )
    require(
        end - one.start >= MIN_SECONDS,
        f"the end, {end:g} s, must be at least {MIN_SECONDS} s after the start, {one.start:g} s",
    )
    return one._replace(end=min(end, header.seconds))


def add_stretch(earlier: list[Recording], one: Recording, header: Header) -> None:
    """Stretches of one scene that overlap become one."""
    last, end = earlier[-1] if earlier else None, end_of(one, header)
    if last is None or one.start >= (last_end := end_of(last, header)):
        earlier.append(one)
        return
    differences = [
        f"the {name} {getattr(one, name)!r} here and {getattr(last, name)!r} there"
        for name in ("scene", "location", "fold", "split")
        if getattr(one, name) != getattr(last, name)
    ]
    if not differences:
        earlier[-1] = last if last_end >= end else last._replace(end=one.end)
        return
    require(
        last_end - one.start <= SLIP_SECONDS and end - last_end >= MIN_SECONDS,
        f"{one.path.name} is also at {last.where}, and from {one.start:g} to "
        f"{min(end, last_end):g} s the two overlap, with {differences[0]}",
    )
    earlier.append(one._replace(start=last_end))


def cut(start: float, end: float, segment_seconds: float) -> list[tuple[float, float]]:
    """A shorter stretch is kept whole, and a remainder of under half a segment is dropped."""
    if not segment_seconds:
        return [(start, end)]
    count = max(math.floor((end - start) / segment_seconds + 0.5), 1)
    require(count <= MAX_LINES, f"would give more than {MAX_LINES} segments")
    edges = [min(start + number * segment_seconds, end) for number in range(count + 1)]
    return list(zip(edges, edges[1:]))
