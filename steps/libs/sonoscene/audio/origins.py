"""When each file of a collection was recorded, by which recorder, and as which track of a take.

One file often cannot say, so the files are judged together. Training and surveys both use this.
"""

import re
from collections import Counter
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
from sonoscene.text import natural_order

CLOCK_ERROR_SECONDS = 3  # beyond the stamp's own rounding
LENGTH_SLACK_SECONDS = 0.1
MAX_TRACKS = 32
DAY = 86400
DATE_AND_COUNTER = re.compile(r"(19|20)\d{6}[-_]\d{4}$")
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
    def stamps_disagree(self) -> bool:
        """Whether header and name differ by more than any two zones do."""
        header, named = self.metadata.stamp, self.name.stamp
        return bool(header and named and abs(header.seconds() - named.seconds()) > 1.1 * DAY)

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
    find_recorders_in_suffixes(origins)
    names_win, misfits = headers_contradict_names(origins), misfit_headers(origins)
    for origin in origins:
        name_wins = names_win or origin in misfits
        origin.stamp = choose_stamp(origin.metadata.stamp, origin.name.stamp, name_wins)
    find_numbered_tracks(origins)
    by_header = [origin for origin in origins if origin.stamp and not origin.name.stamp]
    groups = [by_header, *grouped_by(by_header, lambda origin: origin.path.parent)]
    for origin in [origin for files in groups if is_export_stamp(files) for origin in files]:
        origin.stamp = None
    for take in grouped_by(origins, lambda origin: (origin.take, origin.stamp)):
        follow_timecode(take)


def drop_counters(origins: Sequence[Origin]) -> None:
    """20260501_0001 and 20260501_0002 count takes, and are not a minute past midnight."""
    coarse = {o: o.name.stamp.time for o in origins if o.name.stamp and o.name.stamp.resolution > 1}
    times = coarse.values()
    low = all(t.hour == 0 and t.minute for t in times) and any(t.minute % 5 for t in times)
    if low or any(not o.name.stamp and DATE_AND_COUNTER.search(o.name.take) for o in origins):
        for origin in coarse:
            origin.name = origin.name._replace(stamp=None)


def find_recorders_in_suffixes(origins: Sequence[Origin]) -> None:
    """A word after the time names a recorder if all files have one, and each is used again."""
    for files in grouped_by(origins, lambda origin: origin.recorder):
        uses = Counter(file.name.suffix for file in files)
        if "" not in uses and min(uses.values()) > 1:
            for file in files:
                file.name = file.name._replace(prefix=file.name.prefix + file.name.suffix)


def misfit_headers(origins: Sequence[Origin]) -> set[Origin]:
    """The few whose header is days from their name, where the others' agree."""
    misfits = {origin for origin in origins if origin.stamps_disagree}
    both = sum(1 for origin in origins if origin.metadata.stamp and origin.name.stamp)
    return misfits if len(misfits) < both / 2 else set()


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
    """Whether different takes all overlap because one program wrote them in one go."""
    takes = {origin.take for origin in origins}
    if len(takes) < 2 or len({(o.serial, o.metadata.originator) for o in origins}) > 1:
        return False
    starts = [origin.stamp.seconds() for origin in origins if origin.stamp]
    spread = max(starts) - min(starts)
    if spread > 0 and spread >= min(origin.seconds for origin in origins) - CLOCK_ERROR_SECONDS:
        return False
    folders = {take.parent for take in takes}
    if len(takes) > (2 if len(folders) > 1 else MAX_TRACKS):
        return True
    timecodes = {origin.metadata.timecode for origin in origins}
    if len(timecodes) == 1 and timecodes != {0} and equally_long(origins):
        return False  # the microphones of one take
    numbered_alike = len({re.sub(r"[-_ \d]+", "", t.name) for t in takes}) == len(folders) == 1
    # Two files that start and end together are more likely from two recorders.
    return len(takes) > 2 or numbered_alike or (spread == 0 and not equally_long(origins))


def follow_timecode(take: Sequence[Origin]) -> None:
    """The parts of a take may share its stamp. Their timecodes then say where each begins."""
    first = min(take, key=lambda origin: natural_order(origin.path.stem)).metadata.timecode
    for origin in take:
        if origin.stamp and origin.name.part:
            seconds = origin.metadata.timecode - first
            later = timedelta(seconds=seconds if seconds >= 0 else seconds % DAY)  # past midnight
            origin.stamp = origin.stamp._replace(time=origin.stamp.time + later)
