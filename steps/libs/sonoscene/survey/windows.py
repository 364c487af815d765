"""From the measurements of a survey's parts to its windows, periods and days."""

import math
from array import array
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from sonoscene.arrays import Array
from sonoscene.data.datadir import NO_SCENE, UNKNOWN
from sonoscene.survey.chunks import Measured
from sonoscene.survey.clock import Clock, wall_seconds
from sonoscene.survey.groups import find_groups
from sonoscene.survey.listening import Listener
from sonoscene.survey.measuring import PlacedChunk
from sonoscene.survey.metering import Levels
from sonoscene.survey.options import SurveyOptions
from sonoscene.survey.periods import Days, Periods
from sonoscene.survey.problems import Problems
from sonoscene.survey.results import RELATIVE, Scale, Window
from sonoscene.survey.smoothing import smooth
from sonoscene.survey.sources import KINDS
from sonoscene.survey.spectrogram import Spectrogram

MIN_REPORTED_SECONDS = 0.1  # codecs put shorter runs of zeros at the start of a file


class Assembly:
    """Takes the parts in the order of time."""

    def __init__(
        self,
        listener: Listener,
        options: SurveyOptions,
        clock: Clock,
        scale: Scale,
        problems: Problems,
        seconds: float,
    ) -> None:
        self.listener, self.options, self.clock, self.scale = listener, options, clock, scale
        self.problems, self.dropouts = problems, Counter[tuple[Path, str]]()
        self.periods = Periods(options.period_minutes, scale.offset)
        self.days = Days(options.part_starts, scale.offset)
        self.spectrogram = Spectrogram(seconds, scale.offset)
        self.names = cache(lambda path: (problems.name(path), problems.full_name(path)))
        self.stretches: list[list[Window]] = []
        self.last: tuple[object, float] | None = None  # the latest window's stretch and end
        self.votes = array("d")  # for the scenes, of each window in the latest stretch
        self.source_scores: list[Array] = []
        self.to_group: list[tuple[PlacedChunk, list[int]]] = []

    def add(self, part: PlacedChunk) -> None:
        measured, edges, kept = part.read(), part.times, []
        self.report_faults(part, measured)
        for row, seconds in enumerate(np.split(measured.seconds, np.cumsum(measured.counts))[:-1]):
            position = part.offset + part.chunk.edges[1 + row]
            window = self.window_of(part, position, edges[row], edges[row + 1], measured, row)
            wall = wall_seconds(window.clock_time) if window.clock_time else round(window.start)
            wall += window.start - round(window.start)
            comparable = window.level_unit == self.scale.unit
            if comparable:
                self.pool(seconds, wall + seconds["start"].astype(float), window)
            if self.options.selection.keeps(times_within(wall, window.end - window.start)).all():
                self.append(window, part.stretch, measured.probabilities[row] * measured.known[row])
                self.spectrogram.add(window.start, seconds[: len(seconds) * comparable])
                kept.append(row)
        if self.listener.sources and kept:
            self.add_sources(measured.features[kept])
        if self.listener.model is None:
            sounding = [row for row in kept if measured.counts[row] and measured.known[row]]
            self.to_group.append((part, sounding))

    def window_of(
        self,
        part: PlacedChunk,
        position: int,
        start: float,
        end: float,
        measured: Measured,
        row: int,
    ) -> Window:
        stretch = part.stretch
        number = stretch.number_at(position)
        take, levels = stretch.takes[number], Levels(*measured.levels[row].tolist())
        comparable = self.scale.holds_for(take)
        offset = self.scale.offset if comparable else 0
        scene, probability = self.scene_of(measured, row)
        file, path = self.names(take.path)
        window = Window(
            start=start,
            end=end,
            scene=scene,
            probability=probability,
            laeq=levels.laeq + offset,
            la10=levels.la10 + offset,
            la90=levels.la90 + offset,
            lafmax=levels.lafmax + offset,
            clipped=bool(measured.clipped[row]),
            smoothed_scene=scene,
            uncertain=False,
            clock_time=self.clock.at(start, take.zone),
            level_unit=self.scale.unit if comparable else f"{RELATIVE} at the gain {take.gain}",
            file=file,
            measured_seconds=levels.measured_seconds,
            file_start=(position - int(stretch.edges[number])) / stretch.rate,
            path=path,
        )
        if math.isfinite(levels.diffuseness):
            window.azimuth, window.elevation, window.diffuseness = levels[-3:]
        return window

    def scene_of(self, measured: Measured, row: int) -> tuple[str, float]:
        """Without a model, a sound that can be grouped has no scene yet."""
        probabilities = measured.probabilities[row]
        if not (probabilities.any() if self.listener.model else measured.counts[row]):
            return NO_SCENE, 1.0
        if self.listener.model is None:
            return "" if measured.known[row] else UNKNOWN, math.nan
        scene = self.listener.scenes[probabilities.argmax()] if measured.known[row] else UNKNOWN
        return scene, float(probabilities.max())

    def pool(self, seconds: Array, starts: Array, window: Window) -> None:
        middles = starts + seconds["length"] / 2
        kept = self.options.selection.keeps(middles)
        self.periods.add(seconds[kept], middles[kept], window.clock_time, window.clipped)
        if window.clock_time:
            self.days.add(seconds[kept], middles[kept])

    def append(self, window: Window, stretch: object, votes: Array) -> None:
        """An unknown window has no votes, so it keeps its scene and has no say in others."""
        if (stretch, window.start) != self.last:
            self.smooth_latest()
            self.stretches.append([])
        self.stretches[-1].append(window)
        self.votes.extend(votes.tolist())
        self.last = stretch, window.end

    def smooth_latest(self) -> None:
        if self.votes:
            votes = np.reshape(self.votes, (-1, len(self.listener.scenes)))
            settings = self.options.smooth_windows, self.options.min_probability
            smooth(self.stretches[-1], votes, self.listener.scenes, *settings)
        self.votes = array("d")

    def add_sources(self, features: Array) -> None:
        """For the latest windows. The sources' columns come last, after a flag."""
        first = features.shape[1] - self.listener.features[-1].dim + 1
        self.source_scores.append(features[:, first : first + len(KINDS)].astype(np.float32))

    def report_faults(self, part: PlacedChunk, measured: Measured) -> None:
        stretch = part.stretch
        for position, fault in measured.notes["faults"]:
            self.problems.doubt(stretch.take_at(part.offset + position).path, fault)
        for position, length, kind in measured.notes["dropouts"]:
            self.dropouts[stretch.take_at(part.offset + position).path, kind] += (
                length / stretch.rate
            )

    def finish(self) -> Array:
        """Returns a row of sources' scores for each window, if those were asked for."""
        self.smooth_latest()
        for (path, kind), total in self.dropouts.items():
            if total >= MIN_REPORTED_SECONDS:
                self.problems.doubt(path, f"has {total:.1f} s of {kind}, left out of every level")
        windows = [window for stretch in self.stretches for window in stretch]
        widths = [feature.dim for feature in self.listener.features]
        groups, distances = find_groups(self.to_group, widths)
        nameless = (window for window in windows if not window.scene)
        for window, group, distance in zip(nameless, groups.tolist(), distances.tolist()):
            window.group, window.distance = group, distance
        scores = np.vstack([np.zeros((0, len(KINDS)), np.float32), *self.source_scores])
        names = list(KINDS)
        for window, own in zip(windows, scores):
            window.source = names[own.argmax()] if window.measured_seconds and own.any() else ""
        return scores


def times_within(start: float, length: float) -> Array:
    """The middle of each second."""
    count = math.ceil(length - 1e-6)
    return start + (np.arange(count) + 0.5) * (length / count)
