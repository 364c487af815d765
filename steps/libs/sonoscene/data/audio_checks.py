"""Checking the audio of data directories: its headers, its channels, and copies across a split."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoscene.audio import duplicates, faults
from sonoscene.audio.files import is_pipe, open_entry
from sonoscene.audio.sources import Excerpt, Source
from sonoscene.data.datadir import AudioEntry, DataDir
from sonoscene.data.tables import grouped
from sonoscene.digests import digest, file_status
from sonoscene.errors import error_context, require_none
from sonoscene.progress import in_threads
from sonoscene.writing import has_content, write_text

STAMP = ".checked"
CHECKED_TABLES = ("wav.scp", "segments", "reco2layout", "reco2channels", "utt2fold")
EXCERPT_SECONDS = 10
ROUNDING_SECONDS = 0.011  # of the times in a `segments` file

log = logging.getLogger(__name__)


class Listed(NamedTuple):
    """A recording of a data directory."""

    data: DataDir
    key: str
    utterances: list[str]
    in_part: bool = False  # whether only the stretch of those utterances counts

    @property
    def entry(self) -> str:
        return self.data["wav.scp"][self.key]

    @property
    def audio(self) -> AudioEntry:
        return self.data.audio_of(self.utterances[0])

    @property
    def where(self) -> str:
        return self.data["wav.scp"].where(self.key)

    @property
    def side(self) -> str:
        fold = self.data.get("utt2fold").get(self.utterances[0])
        return f"fold {fold}" if fold else str(self.data.path)

    @contextmanager
    def open(self) -> Iterator[Source]:
        with open_entry(*self.audio) as source:
            yield self.part_of(source)

    def part_of(self, source: Source) -> Source:
        first, last = (self.data.segments[self.utterances[n]] for n in (0, -1))
        return Excerpt(source, source.span(first.start, last.end)) if self.in_part else source

    def check_segments(self, source: Source) -> None:
        spans = {key: self.data.segments[key][1:] for key in self.utterances}
        for key, span in spans.items():
            with error_context(self.data.get("segments").where(key)):
                source.span(*span)
        warn_of_overshoot(source, spans)

    def unbroken_parts(self) -> Iterator["Listed"]:
        segments, runs, end = self.data.segments, list[list[str]](), -math.inf
        for key in sorted(self.utterances, key=lambda key: segments[key].start):
            if segments[key].start > end:
                runs.append([])
            runs[-1].append(key)
            end = max(end, segments[key].end or math.inf)
        return (self._replace(utterances=run, in_part=True) for run in runs)


def list_files(sets: list[DataDir]) -> list[Listed]:
    """Of a file that has several ids, each one counts only for its own segments."""
    recordings = [
        Listed(data, key, utterances)
        for data in sets
        for key, utterances in grouped({u: s.recording for u, s in data.segments.items()}).items()
        if key in data.get("wav.scp") and not is_pipe(data["wav.scp"][key])
    ]
    uses = Counter(recording.entry for recording in recordings)
    parts = (one.unbroken_parts() if uses[one.entry] > 1 else [one] for one in recordings)
    return list(chain.from_iterable(parts))


def warn_of_overshoot(source: Source, spans: Mapping[str, tuple[float, float | None]]) -> None:
    for key, (_, end) in spans.items():
        if end is not None and (over := end - source.seconds) > ROUNDING_SECONDS:
            log.warning(
                "%s: cutting the %.2f s of %s that lie past its end", source.name, over, key
            )


def stereo_fault(source: Source) -> faults.StereoFault | None:
    """A fault at the start, in the middle or at the end."""
    size = min(EXCERPT_SECONDS * source.rate, source.length)
    starts = np.linspace(0, source.length - size, min(source.length // size, 3)).astype(int)
    for start in starts.tolist() if source.layout == "stereo" else ():
        pair = source.read(range(start, start + size), 2)
        if fault := faults.find_stereo_fault(pair, source.rate):
            return fault
    return None


def validate_audio(sets: list[DataDir], workers: int = 1) -> None:
    """Open every file, and look for the same audio in two folds or sets. Pipes are not run."""
    recordings = list_files(sets)
    sides = [recording.side for recording in recordings]
    is_split = len(set(sides)) > 1

    def inspect(recording: Listed) -> duplicates.Fingerprint | None:
        with error_context(recording.where), open_entry(*recording.audio) as whole:
            recording.check_segments(whole)
            source = recording.part_of(whole)
            if fault := stereo_fault(source):
                log.warning(
                    "%s: %s; only pooled features, as in best, make up for it", source.name, fault
                )
            return duplicates.fingerprint(source) if is_split else None

    prints = list(filter(None, in_threads(inspect, recordings, workers, "checking the audio")))
    if is_split:
        overlaps = duplicates.find_overlaps(prints, sides, lambda n: recordings[n].open())
        require_none([leak(recordings[a], recordings[b], offset) for a, b, offset in overlaps])


def leak(one: Listed, other: Listed, offset: float) -> str:
    apart = f", {abs(offset):.1f} s apart" if abs(offset) >= 0.05 else ""
    return (
        f"{other.where}: the same audio is on both sides of a split: {one.entry} ({one.side}) and "
        f"{other.entry} ({other.side}){apart}. Remove one, or give them one location"
    )


def validate_audio_once(sets: list[DataDir], workers: int = 1) -> None:
    """Skips the work if the first set has the stamp of a check of the same lists and files."""
    files = [Path(e) for data in sets for e in data.get("wav.scp").values() if os.path.isfile(e)]
    tables = [[data.get(name) for name in CHECKED_TABLES] for data in sets]
    state = digest(tables, list(map(file_status, files)))
    if not has_content(sets[0].path / STAMP, state):
        validate_audio(sets, workers)
        write_text(sets[0].path / STAMP, state)
