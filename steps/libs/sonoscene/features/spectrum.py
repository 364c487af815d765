"""The long-term spectrum of a piece, alone.

Among the many columns of `texture` it has little say. As a type of its own it gets an expert of
its own, which takes over where scenes are steady sounds that differ only in colour.
"""

from dataclasses import dataclass

import numpy as np

from sonoscene.arrays import Array
from sonoscene.features.banded import TINY
from sonoscene.features.modulation import time_mean
from sonoscene.features.spectral import Spectral

FLOOR = 1e-7  # of the first tier's mean power


@dataclass(frozen=True)
class Spectrum(Spectral):
    @property
    def tiers(self) -> dict[str, int]:
        return {f"the spectrum from {span}": 2 * span.bands for span in self.spans}

    def describe_powers(self, bins: Array, bandwidth: float) -> list[Array]:
        """Each band's mean and geometric mean, as logarithms relative to the first tier."""
        spans = self.spans_within(bandwidth)
        tiers = [span.band_powers(bins, self.sample_rate, self.frame_length) for span in spans]
        relative = (bands / (tiers[0].mean() + TINY) + FLOOR for bands in tiers)
        return [np.append(np.log(time_mean(r)), time_mean(np.log(r))) for r in relative]


TYPE = Spectrum
