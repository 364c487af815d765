"""How left and right differ: level, phase and coherence by band, whichever is which."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.features.banded import (
    TINY,
    Banded,
    Measures,
    block_means,
    flatten,
    lagged,
    power,
    prepare,
    stft,
)
from sonoscene.features.base import Channels


@dataclass(frozen=True)
class Stereo(Banded):
    block_frames: Annotated[int, "frames that are averaged into one short-time estimate"]

    channels: ClassVar[Channels] = "stereo"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.block_frames <= 1000, "--block-frames must be from 2 to 1000")

    @cached_property
    def tiers(self) -> dict[str, int]:
        vectors = self.describe(np.eye(2), np.inf)
        return {f"stereo from {span}": len(vector) for span, vector in zip(self.spans, vectors)}

    def describe(self, samples: Array, bandwidth: float) -> list[Array]:
        return [flatten(measures) for measures in self.measure(samples, bandwidth)]

    def measure(self, samples: Array, bandwidth: float) -> list[Measures]:
        """The named statistics of each tier, a value per band. Two equal channels have none."""
        if np.array_equal(*samples):
            return []
        pair = prepare(samples, self.frame_length)
        left, right = (stft(side, self.frame_length, self.hop_length) for side in pair)
        powers = power(left), power(right)
        # In real arithmetic, a swap changes two signs and not one other bit.
        products = [
            np.add(*powers),
            np.subtract(*powers),
            2 * (left.real * right.real + left.imag * right.imag),
            2 * (left.imag * right.real - left.real * right.imag),
        ]
        stokes = np.array([block_means(product, self.block_frames) for product in products])
        return [
            compare(stokes, span.filters(self.sample_rate, self.frame_length))
            for span in self.spans_within(bandwidth)
        ]


def compare(stokes: Array, filters: Array) -> Measures:
    """Statistics by band of |L|² + |R|², |L|² - |R|², 2 Re LR* and 2 Im LR*, (4, blocks, bins).

    Coherence is taken bin by bin, because a delay turns the phase across a band.
    """
    filters = filters / filters.sum(axis=0)
    total, steady = stokes[0] + TINY, stokes.mean(axis=1)
    # Each runs from -1 to 1. Balance is tanh of the level difference in nepers.
    balance, in_phase, quadrature = (stokes[1:] / total) @ filters
    brief = coherence(stokes) @ filters
    return {
        "level difference": np.abs(balance.mean(axis=0)),
        "level spread": balance.std(axis=0),
        "level motion": np.abs(np.subtract(*lagged(balance, 1))).mean(axis=0),
        "in phase": in_phase.mean(axis=0),
        "in phase spread": in_phase.std(axis=0),
        "quadrature": np.abs(steady[3] / (steady[0] + TINY)) @ filters,
        "quadrature spread": quadrature.std(axis=0),
        "coherence": coherence(steady) @ filters,
        "brief coherence": brief.mean(axis=0),
        "coherence spread": brief.std(axis=0),
    }


def coherence(stokes: Array) -> Array:
    """|E LR*| / sqrt(E|L|² E|R|²), and 0 where a channel is dead."""
    total, difference, real, imaginary = stokes.astype(np.float64)
    return np.minimum(
        np.sqrt(real**2 + imaginary**2) / (np.sqrt(np.abs(total**2 - difference**2)) + TINY), 1
    )


TYPE = Stereo
