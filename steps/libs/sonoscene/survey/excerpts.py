"""The windows that are worth hearing, and their clips."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sonoscene.audio import clips
from sonoscene.data.datadir import NO_SCENE, UNKNOWN
from sonoscene.digests import file_status
from sonoscene.progress import in_threads
from sonoscene.survey.results import Survey, Window
from sonoscene.survey.stretches import Stretch

TYPICAL, LOUDEST, TO_CHECK = 3, 10, 12
APART_SHARE = 0.02  # of the survey, that typical clips lie apart if they can
APART_SECONDS = 60  # and other clips, so that one event does not fill a list


class Excerpts(NamedTuple):
    typical: dict[str, list[Window]]  # by label
    loudest: list[Window]
    to_check: list[Window]

    @property
    def windows(self) -> list[Window]:
        return [w for own in (*self.typical.values(), self.loudest, self.to_check) for w in own]


def spread_out(ranked: Iterable[Window], count: int, seconds: float) -> list[Window]:
    """The first that lie so far apart."""
    chosen: list[Window] = []
    for window in ranked:
        if all(abs(window.start - other.start) >= seconds for other in chosen):
            chosen.append(window)
        if len(chosen) == count:
            break
    return chosen


def oddity(window: Window) -> float:
    if window.group:
        return window.distance
    return 2 if window.scene != window.smoothed_scene else 1 - window.probability


def choose(survey: Survey) -> Excerpts:
    sounding = [window for window in survey.windows if window.scene != NO_SCENE]
    length = survey.windows[-1].end - survey.windows[0].start
    typical, apart = {}, min(APART_SECONDS, length * APART_SHARE)
    for label, windows in survey.by_label.items():
        if label != NO_SCENE:
            ranked = sorted(windows, key=oddity)
            # Only the more typical half is searched for clips from other times.
            spread = spread_out(ranked[: len(ranked) // 2], TYPICAL, length * APART_SHARE)
            typical[label] = [*spread, *(w for w in ranked[:TYPICAL] if w not in spread)][:TYPICAL]
    by_level = sorted(filter(survey.has_level, sounding), key=lambda window: -window.lafmax)
    return Excerpts(typical, spread_out(by_level, LOUDEST, apart), to_check(survey, apart))


def to_check(survey: Survey, apart: float) -> list[Window]:
    """Those least like their group. With a model, the doubts that weigh most in the levels."""
    if grouped := [window for window in survey.windows if window.group]:
        return spread_out(sorted(grouped, key=oddity, reverse=True), TO_CHECK, apart)

    def energy(window: Window) -> float:
        return 10 ** (window.laeq / 10) if math.isfinite(window.laeq) else 0

    doubtful = (run for run in survey.passages() if run[0].uncertain or run[0].label == UNKNOWN)
    weightiest = heapq.nlargest(TO_CHECK, doubtful, key=lambda run: sum(map(energy, run)))
    return [max(run, key=energy) for run in weightiest]


def write_clips(
    survey: Survey, windows: Sequence[Window], directory: Path, workers: int
) -> dict[float, str]:
    """Each window's start -> the address of its clip. Other clips of ours are deleted."""
    starts, addresses, lacking = [placed.start for placed in survey.takes], {}, {}
    for window in windows:
        first = bisect_right(starts, window.start + 1e-6) - 1
        last = max(bisect_right(starts, window.end - 1e-3), first + 1)
        audio = Stretch([placed.take for placed in survey.takes[first:last]], 0)
        end = min(window.file_start + window.end - window.start, audio.seconds)
        span = audio.span(window.file_start, end)
        files = [file_status(path) for take in audio.takes for path in take.paths]
        address = clips.address_of(files, survey.options.channels, span.start, span.stop)
        addresses[window.start] = address
        if not (directory / address).exists():
            lacking[directory / address] = audio, span

    def write(path: Path) -> None:
        audio, span = lacking[path]
        with audio.stack:
            clips.write_clip(path, audio, span)

    in_threads(write, lacking, workers, "writing clips")
    clips.remove_other_clips(directory / clips.FOLDER, (Path(a).name for a in addresses.values()))
    return addresses
