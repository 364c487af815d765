"""Log-mel band levels, with the values of librosa's `power_to_db(melspectrogram(...))`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from sonoscene.arrays import Array, Rows, blocks
from sonoscene.errors import require
from sonoscene.features import dsp
from sonoscene.features.base import Framed, Framing

BANDS_PER_PRODUCT = 16
BLOCK_FRAMES = 2048


@dataclass(frozen=True)
class Fbank(Framed):
    frame_length: Annotated[int, "samples in a frame, and the size of the FFT"]
    hop_length: Annotated[int, "samples between frames, which are centred"]
    window: Annotated[str, "hann or hamming, periodic"]
    num_bands: Annotated[int, "Slaney mel bands up to half the sample rate"]
    power_floor: Annotated[float, "the least power in a band"]
    range_db: Annotated[float, "levels further below the utterance's peak are raised to this"]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window in dsp.WINDOW_PEDESTALS, "--window must be hann or hamming")
        require(1 <= self.num_bands <= 512, "--num-bands must be 1 to 512")
        require(self.power_floor > 1e-37 and self.range_db > 0, "floor and range must be positive")

    @property
    def dim(self) -> int:
        return self.num_bands

    @property
    def framing(self) -> Framing:
        return Framing(self.frame_length, self.hop_length, pad=self.frame_length // 2)

    @cached_property
    def filter_groups(self) -> list[tuple[slice, slice, Array]]:
        """The mel filters, a few at a time with only the bins that they touch.

        Each bin is there twice, so that the product also adds squared real and imaginary parts.
        """
        points = dsp.slaney_points(self.num_bands + 2, 0, self.sample_rate / 2)
        filters = dsp.triangles(points, self.sample_rate, self.frame_length)
        filters = np.repeat(filters * (2 / (points[2:] - points[:-2])), 2, axis=0)
        groups = []
        for first in range(0, self.num_bands, BANDS_PER_PRODUCT):
            bands = slice(first, first + BANDS_PER_PRODUCT)
            touched = np.flatnonzero(filters[:, bands].any(axis=1))
            bins = slice(touched[0], touched[-1] + 1) if len(touched) else slice(0)
            groups.append((bins, bands, filters[bins, bands].astype(np.float32)))
        return groups

    def analyse(self, samples: Array) -> Array:
        """Band levels in dB, (frames, bands)."""
        window = dsp.periodic_window(self.window, self.frame_length)
        count = (samples.shape[1] - self.frame_length) // self.hop_length + 1
        levels, done = np.empty((count, self.num_bands), np.float32), 0
        for spectra in dsp.spectra(samples[0], window, self.hop_length, self.frame_length):
            squares = spectra.view(np.float32)
            squares *= squares
            powers = levels[done : done + len(squares)]
            for bins, bands, filters in self.filter_groups:
                np.matmul(squares[:, bins], filters, out=powers[:, bands])
            done += len(squares)
        np.log(np.maximum(levels, self.power_floor, out=levels), out=levels)
        return levels * (10 / math.log(10))

    def lowest_level(self, rows: Rows) -> float:
        return max(block.max() for block in blocks(rows, BLOCK_FRAMES)) - self.range_db

    def finish(self, rows: Rows) -> Iterator[Array]:
        floor = self.lowest_level(rows)
        return (np.maximum(block, floor) for block in blocks(rows, BLOCK_FRAMES))


TYPE = Fbank
