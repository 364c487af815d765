"""Cutting audio into pieces of some seconds, which pooled feature types describe."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import soxr

from sonoscene.arrays import Array
from sonoscene.audio import content, faults, layouts
from sonoscene.audio.faults import StereoFault
from sonoscene.audio.hole_filling import fill_holes
from sonoscene.audio.sources import Source
from sonoscene.errors import require
from sonoscene.features.base import Pooled
from sonoscene.pipeline.spool import Spool

MIN_SECONDS = 0.0005  # the resampler gives nothing for less
PASSBAND = 0.9  # of half a sample rate: what resamplers leave intact
LEAST_BANDWIDTH = 4000  # audio that has less is still judged by the first tiers
HIGHEST_FILLED_HZ = 9000  # holes that begin higher spare the tiers below them


class Pooler:
    """Takes blocks of audio, cuts out digital silence, and describes each piece once it is whole.

    A dead or inverted stereo channel is made up for. Pieces are cut before resampling, so that all
    types give the same rows.
    """

    def __init__(self, features: Sequence[Pooled], source: Source, piece_seconds: float) -> None:
        self.rate, self.layout = source.rate, source.layout
        self.pressure_channels = layouts.pressure_channels(source.layout)
        # Without its channels a type still gives a row for each piece, with no tier filled.
        self.mixes = {
            feature: layouts.mixes(feature.channels, source.layout, source.channels).get("")
            for feature in features
        }
        needs = [matrix.shape[1] for matrix in self.mixes.values() if matrix is not None]
        self.channels = max([self.pressure_channels, *needs])
        self.piece = max(round(piece_seconds * source.rate), 1)
        self.pending: list[Array] = []
        self.rows = {feature: Spool() for feature in features}
        self.faults: list[StereoFault] = []
        self.seconds = 0.0  # of anything but digital silence

    def push(self, block: Array) -> None:
        silences = faults.zero_runs(block[: self.pressure_channels], self.rate)
        self.pending += faults.between(silences, block[: self.channels])
        # The last piece takes in a remainder of under half a piece.
        while sum(part.shape[1] for part in self.pending) >= 1.5 * self.piece:
            ready = np.hstack(self.pending)
            self.pending = [ready[:, self.piece :].copy()]
            self.describe(ready[:, : self.piece])

    def close(self) -> None:
        rest, self.pending = np.hstack(self.pending), []
        self.describe(rest)

    def describe(self, piece: Array) -> None:
        if self.layout == "stereo" and (fault := faults.find_stereo_fault(piece, self.rate)):
            self.faults.append(fault)
            piece = fault.repair(piece)
        shared = Piece(piece, self.rate)
        for feature, matrix in self.mixes.items():
            tiers = shared.describe(feature, matrix) if matrix is not None and piece.size else []
            self.rows[feature].append(as_row(feature, tiers))
        self.seconds += piece.shape[1] / self.rate


class Piece:
    """Some audio, and the work on it that feature types share."""

    def __init__(self, samples: Array, rate: int) -> None:
        self.samples, self.rate = samples, rate
        self.resampled: dict[object, Array] = {}

    @cached_property
    def content(self) -> content.Content:
        return content.inspect(self.samples[0], self.rate)

    def describe(self, feature: Pooled, matrix: Array) -> list[Array]:
        bandwidth, fill = self.rate / 2, False
        if feature.judge_content:
            if feature.channels == "stereo" and content.is_mono(self.samples):
                return []
            bandwidth = min(max(self.content.top / PASSBAND, LEAST_BANDWIDTH), bandwidth)
            fill = self.content.has_holes and self.content.top < HIGHEST_FILLED_HZ
        key = feature.channels, feature.sample_rate, fill
        if key not in self.resampled:
            samples = self.resample(layouts.mix(matrix, self.samples), feature.sample_rate)
            if fill and feature.channels == "mono":
                samples = fill_holes(samples[0], feature.sample_rate)[None]
            self.resampled[key] = samples
        return feature.describe(self.resampled[key].copy(), bandwidth)

    def resample(self, samples: Array, rate: int) -> Array:
        lacking = max(int(MIN_SECONDS * self.rate) - samples.shape[1], 0)
        padded = np.pad(samples, ((0, 0), (0, lacking))) if lacking else samples
        return np.array([soxr.resample(row, self.rate, rate, "HQ") for row in padded])


def as_row(feature: Pooled, tiers: list[Array]) -> Array:
    """Each tier after a flag of 1, then zeros for those that are lacking: (1, dim)."""
    widths, stated = list(map(np.size, tiers)), list(feature.tiers.values())
    require(
        widths == stated[: len(widths)],
        f"{type(feature).__name__}.describe gave tiers of {widths} values, and states {stated}",
    )
    filled = np.concatenate([[], *(np.append(1, tier) for tier in tiers)])
    return np.append(filled, np.zeros(feature.dim - len(filled)))[None]
