"""When each file of a collection was recorded, by which recorder, and as which track of a take.

One file often cannot say, so the files are judged together. Training and surveys both use this.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from typing import Self

from sonoscene.audio.metadata import Metadata
from sonoscene.audio.names import FileName, parse_name
from sonoscene.audio.sources import Source
from sonoscene.audio.stamps import Stamp

CLOCK_ERROR_SECONDS = 3  # beyond the stamp's own rounding
LENGTH_SLACK_SECONDS = 0.1
MAX_TRACKS = 32
DATE_FOLDER = re.compile(r"(19|20)\d\d[-_/]?\d\d[-_/]?\d\d")  # some recorders make one a day


@dataclass(eq=False)
class Origin:
    path: Path
    seconds: float
    metadata: Metadata
    name: FileName
    stamp: Stamp | None = None  # set by `resolve_origins`

    @classmethod
    def of(cls, path: Path, source: Source) -> Self:
        return cls(path, source.seconds, source.metadata, parse_name(path.stem))

    @property
    def serial(self) -> str:
        return self.metadata.serial.upper() or self.name.serial

    @property
    def take(self) -> Path:
        """What the tracks and parts of one take share."""
        return self.path.parent / (self.name.take or "parts")

    @property
    def recorder(self) -> tuple[str, ...]:
        """The serial number. Without one, the best sign is the folder and how the name begins."""
        if self.serial:
            return (self.serial,)
        return DATE_FOLDER.sub("", str(self.path.parent)), self.name.prefix


def grouped_by(origins: Iterable[Origin], key: Callable[[Origin], Hashable]) -> list[list[Origin]]:
    groups: dict[Hashable, list[Origin]] = {}
    for origin in origins:
        groups.setdefault(key(origin), []).append(origin)
    return list(groups.values())


def equally_long(origins: Sequence[Origin]) -> bool:
    lengths = [origin.seconds for origin in origins]
    return max(lengths) - min(lengths) <= LENGTH_SLACK_SECONDS


def resolve_origins(origins: Sequence[Origin]) -> None:
    """Decide each file's stamp, and its take and track where the name alone leaves them open."""
    drop_counters(origins)
    names_win = headers_contradict_names(origins)
    for origin in origins:
        origin.stamp = choose_stamp(origin.metadata.stamp, origin.name.stamp, names_win)
    find_numbered_tracks(origins)
    by_header = [origin for origin in origins if origin.stamp and not origin.name.stamp]
    if by_header and is_export_stamp(by_header):
        for origin in by_header:
            origin.stamp = None
    for take in grouped_by(origins, lambda origin: (origin.take, origin.stamp)):
        follow_timecode(take)


def drop_counters(origins: Sequence[Origin]) -> None:
    """20260501_0001 and 20260501_0002 count takes, and are not a minute past midnight."""
    coarse = {o: o.name.stamp.time for o in origins if o.name.stamp and o.name.stamp.resolution > 1}
    times = coarse.values()
    if all(t.hour == 0 and t.minute for t in times) and any(t.minute % 5 for t in times):
        for origin in coarse:
            origin.name = origin.name._replace(stamp=None)


def headers_contradict_names(origins: Sequence[Origin]) -> bool:
    """Whether files with different times in their names overlap by their headers.

    An editor that exports files gives them the time of the export.
    """
    for files in grouped_by(origins, lambda origin: origin.serial):
        spans = sorted(
            (file.metadata.stamp.seconds(), file.seconds, file.name.stamp.seconds())
            for file in files
            if file.metadata.stamp and file.name.stamp
        )
        for (start, length, named), (next_start, _, next_named) in pairwise(spans):
            too_early = next_start - start <= max(length - CLOCK_ERROR_SECONDS - 1, 0)
            if too_early and next_named - named != next_start - start:
                return True
    return False


def choose_stamp(header: Stamp | None, named: Stamp | None, names_win: bool) -> Stamp | None:
    if header is None or named is None:
        return header or named
    name_knows_more = named.time.tzinfo and not header.time.tzinfo
    return named if names_win or name_knows_more or not header.clock_was_set else header


def find_numbered_tracks(origins: Sequence[Origin]) -> None:
    """A101_1_1 and A101_1_2 are tracks if they start and end together, or lie beside a mix."""
    mixes = {origin.take for origin in origins if origin.name.track}
    numbered = {}
    for origin in origins:
        match = re.fullmatch(r"(.+)([-_][1-9]\d?(?:-[2-9])?)", origin.name.take)
        if match and not origin.name.track:
            numbered[origin] = match
    for files in grouped_by(
        numbered, lambda o: (o.path.parent, numbered[o][1], o.stamp, o.metadata.timecode)
    ):
        first, take = files[0], numbered[files[0]][1]
        # "take_1" and "take_2" under one export stamp have neither a timecode nor a take's number.
        timed = first.metadata.timecode or (first.stamp and take[-1].isdigit())
        together = len(files) > 1 and equally_long(files) and timed
        if together or first.path.parent / take in mixes:
            for file in files:
                file.name = file.name._replace(take=take, track=numbered[file][2])


def is_export_stamp(origins: Sequence[Origin]) -> bool:
    """Whether different takes all have one stamp because one program wrote them at once."""
    takes = {origin.take for origin in origins}
    writers = {(origin.stamp, origin.serial, origin.metadata.originator) for origin in origins}
    if len(takes) == 1 or len(writers) > 1:
        return False
    folders = {take.parent for take in takes}
    if len(takes) > (2 if len(folders) > 1 else MAX_TRACKS):
        return True
    timecodes = {origin.metadata.timecode for origin in origins}
    if len(timecodes) == 1 and timecodes != {0} and equally_long(origins):
        return False  # the microphones of one take
    numbered_alike = (
        len({re.sub(r"[-_ \d]+", "", take.name) for take in takes}) == len(folders) == 1
    )
    return len(takes) > 2 or numbered_alike


def follow_timecode(take: Sequence[Origin]) -> None:
    """The parts of a take may share its stamp. Their timecodes then say where each begins."""
    first = min(origin.metadata.timecode for origin in take)
    for origin in take:
        if origin.stamp:
            later = timedelta(seconds=origin.metadata.timecode - first)
            origin.stamp = origin.stamp._replace(time=origin.stamp.time + later)
