"""Some seconds of audio, and the work on them that pooled feature types share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import soxr

from sonoscene.arrays import Array

MIN_SECONDS = 0.0005  # the resampler gives nothing for less


@dataclass
class Piece:
    """The arrays that it gives are shared, so they must not be changed."""

    samples: Array  # (channels, samples)
    rate: int
    bandwidth: float  # half of the rate that it was made at
    repair: Callable[[Array, int], Array] | None = None  # of one channel, after resampling
    results: dict[Hashable, Any] = field(default_factory=dict)

    def at(self, rate: int) -> Array:
        if rate not in self.results:
            samples = resample(self.samples, self.rate, rate)
            self.results[rate] = self.repair(samples[0], rate)[None] if self.repair else samples
        return self.results[rate]

    def shared(self, function: Callable[..., Array], rate: int, *arguments: Hashable) -> Array:
        """`function(self.at(rate), *arguments)`, computed once."""
        key = function, rate, arguments
        if key not in self.results:
            self.results[key] = function(self.at(rate), *arguments)
        return self.results[key]


def resample(samples: Array, rate: int, new_rate: int) -> Array:
    lacking = max(int(MIN_SECONDS * rate) - samples.shape[1], 0)
    padded = np.pad(samples, ((0, 0), (0, lacking))) if lacking else samples
    if rate == new_rate:
        return padded
    return np.array([soxr.resample(row, rate, new_rate, "HQ") for row in padded])
