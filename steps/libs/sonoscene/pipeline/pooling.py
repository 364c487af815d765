"""Cutting audio into pieces of some seconds, which pooled feature types describe."""

from collections.abc import Sequence

import numpy as np
import soxr

from sonoscene.arrays import Array
from sonoscene.audio import faults, layouts
from sonoscene.audio.faults import StereoFault
from sonoscene.audio.sources import Source
from sonoscene.errors import require
from sonoscene.features.base import Pooled
from sonoscene.pipeline.spool import Spool

MIN_SECONDS = 0.0005  # the resampler gives nothing for less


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
        self.heard = False  # anything but digital silence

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
        self.heard = self.heard or piece.size > 0
        if self.layout == "stereo" and (fault := faults.find_stereo_fault(piece, self.rate)):
            self.faults.append(fault)
            piece = fault.repair(piece)
        resampled: dict[object, Array] = {}
        for feature, matrix in self.mixes.items():
            tiers = []
            if matrix is not None and piece.size:
                key = feature.channels, feature.sample_rate
                if key not in resampled:
                    resampled[key] = self.resample(layouts.mix(matrix, piece), feature.sample_rate)
                tiers = feature.describe(resampled[key].copy(), self.rate / 2)
            self.rows[feature].append(as_row(feature, tiers))

    def resample(self, samples: Array, rate: int) -> Array:
        lacking = max(int(MIN_SECONDS * self.rate) - samples.shape[1], 0)
        padded = np.pad(samples, ((0, 0), (0, lacking)))
        return np.array([soxr.resample(row, self.rate, rate, "HQ") for row in padded])


def as_row(feature: Pooled, tiers: list[Array]) -> Array:
    """Each tier after a flag of 1, then zeros for those that are lacking: (1, dim)."""
    widths, stated = list(map(np.size, tiers)), list(feature.tiers.values())
    require(
        widths == stated[: len(widths)],
        f"{type(feature).__name__}.describe gave tiers of {widths} values, and states {stated}",
    )
    filled = np.concatenate([[], *(np.append(1, tier) for tier in tiers)])
    return np.pad(filled, (0, feature.dim - len(filled)))[None]
