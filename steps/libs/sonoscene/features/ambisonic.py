"""The shape of a sound field, whichever way the microphone faces.

Order n gives the vector Re(W* B) over its 2n + 1 channels B: at first order, the intensity. A turn
or a mirroring about the vertical only mixes the channels of degrees m and -m, and keeps lengths and
angles. Every measure is built from those lengths and angles.
"""

import math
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
    counts,
    flatten,
    lagged,
    power,
    prepare,
    stft,
)
from sonoscene.features.base import Channels

MAX_ORDER = 4


@dataclass(frozen=True)
class Ambisonic(Banded):
    block_frames: Annotated[int, "frames that are averaged into one short-time estimate"]
    lags: Annotated[str, "directions are compared across these numbers of blocks"]

    channels: ClassVar[Channels] = "ambisonic"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.block_frames <= 1000, "--block-frames must be from 2 to 1000")
        counts("lags", self.lags)

    @cached_property
    def tiers(self) -> dict[str, int]:
        names = [f"first-order Ambisonics from {span}" for span in self.spans]
        names += [f"Ambisonic order {order}" for order in range(2, MAX_ORDER + 1)]
        vectors = self.describe(np.zeros(((MAX_ORDER + 1) ** 2, 1)), np.inf)
        return {name: len(vector) for name, vector in zip(names, vectors)}

    def describe(self, samples: Array, bandwidth: float) -> list[Array]:
        return [flatten(measures) for measures in self.measure(samples, bandwidth)]

    def measure(self, samples: Array, bandwidth: float) -> list[Measures]:
        """Named statistics, (..., bands): first order span by span, then each higher order."""
        spans = self.spans_within(bandwidth)
        filters = [span.filters(self.sample_rate, self.frame_length) for span in spans]
        highest = math.isqrt(len(samples)) - 1 if spans == self.spans else 1
        # Only W sets the gain, so that it depends on neither the heading nor the order.
        spectra = (
            stft(channel, self.frame_length, self.hop_length)
            for channel in prepare(
                samples[: (highest + 1) ** 2], self.frame_length, gain_channels=1
            )
        )
        w = next(spectra)
        pressure = block_means(power(w), self.block_frames)
        tiers = []
        for order in range(1, highest + 1):
            products = np.array(
                [
                    [block_means(p, self.block_frames) for p in ((w.conj() * b).real, power(b))]
                    for _, b in zip(range(2 * order + 1), spectra)
                ]
            )
            for bank in filters if order == 1 else [np.hstack(filters)]:
                tiers.append(self.shape(pressure @ bank, *(products @ bank).transpose(1, 2, 0, 3)))
        return tiers

    def shape(self, pressure: Array, flow: Array, energy: Array) -> Measures:
        """From W², (blocks, bands), and one order's Re(W* B) and B², (blocks, channels, bands)."""
        order = flow.shape[1] // 2
        # In SN3D a plane wave gives every order the energy of W, and a flow of that length.
        density = (pressure + energy.sum(axis=1)) / 2 + TINY
        length = np.linalg.norm(flow, axis=1)
        diffuseness = 1 - length / density
        direction = flow / (length[:, None] + TINY)
        height = direction[:, order]  # at first order, the sine of the elevation
        horizontal = direction[:, -1] + 1j * direction[:, 0]
        return {
            "diffuseness": diffuseness.mean(axis=0),
            "diffuseness spread": diffuseness.std(axis=0),
            "steady diffuseness": 1
            - np.linalg.norm(flow.mean(axis=0), axis=0) / density.mean(axis=0),
            "height": height.mean(axis=0),
            "height spread": height.std(axis=0),
            "energy shares": by_degree((energy / (2 * density[:, None])).mean(axis=0)),
            # 1 for a source that stays put, and 0 for directions spread evenly around.
            "concentration": np.sqrt(by_degree(direction.mean(axis=0) ** 2)[1:].sum(axis=0)),
            # Opposite directions agree here, as along a street.
            "alignment": np.abs((horizontal**2).mean(axis=0)),
            "persistence": np.array(
                [
                    np.multiply(*lagged(direction, lag)).sum(axis=1).mean(axis=0)
                    for lag in counts("lags", self.lags)
                ]
            ),
            "agreement of bands": (direction * direction.mean(axis=2, keepdims=True))
            .sum(axis=1)
            .mean(axis=0),
        }


def by_degree(values: Array) -> Array:
    """Add the channels of degrees m and -m: (2n + 1, bands) to (n + 1, bands)."""
    order = len(values) // 2
    return np.vstack([values[order], values[order + 1 :] + values[order - 1 :: -1]])


TYPE = Ambisonic
