"""Mel-frequency cepstral coefficients, with the values that librosa gives."""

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
class Mfcc(Framed):
    frame_length: Annotated[int, "samples in a frame, and the size of the FFT"]
    hop_length: Annotated[int, "samples between frames, which are centred"]
    window: Annotated[str, "hann or hamming, periodic"]
    num_bands: Annotated[int, "Slaney mel bands up to half the sample rate"]
    num_ceps: Annotated[int, "coefficients kept, c0 included"]
    power_floor: Annotated[float, "the least power in a band"]
    range_db: Annotated[float, "levels further below the utterance's peak are raised to this"]
    delta_width: Annotated[int, "frames under a delta and an acceleration; 0 for neither"]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window in dsp.WINDOW_PEDESTALS, "--window must be hann or hamming")
        require(1 <= self.num_ceps <= self.num_bands <= 512, "need 1 <= ceps <= bands <= 512")
        require(self.power_floor > 1e-37 and self.range_db > 0, "floor and range must be positive")
        require(self.delta_width in (0, *range(3, 100, 2)), "--delta-width must be 0, 3, 5, ...")

    @property
    def dim(self) -> int:
        return self.num_ceps * (3 if self.delta_width else 1)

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
            group = filters[:, first : first + BANDS_PER_PRODUCT]
            touched = np.flatnonzero(group.any(axis=1))
            bins = slice(touched[0], touched[-1] + 1) if len(touched) else slice(0)
            groups.append(
                (bins, slice(first, first + BANDS_PER_PRODUCT), group[bins].astype(np.float32))
            )
        return groups

    def analyse(self, samples: Array) -> Array:
        """Band levels in dB, (frames, bands)."""
        window = dsp.periodic_window(self.window, self.frame_length)
        count = (samples.shape[1] - self.frame_length) // self.hop_length + 1
        levels, done = np.empty((count, self.num_bands), np.float32), 0
        for spectra in dsp.spectra(samples[0], window, self.hop_length, self.frame_length):
            squares = spectra.view(np.float32)
            squares *= squares
            powers = levels[done : (done := done + len(squares))]
            for bins, bands, filters in self.filter_groups:
                np.matmul(squares[:, bins], filters, out=powers[:, bands])
        np.log(np.maximum(levels, self.power_floor, out=levels), out=levels)
        return levels * (10 / math.log(10))

    def finish(self, rows: Rows) -> Iterator[Array]:
        floor = max(block.max() for block in blocks(rows, BLOCK_FRAMES)) - self.range_db
        dct = dsp.dct_matrix(self.num_bands, self.num_ceps) * (2 / self.num_bands) ** 0.5
        dct[:, 0] /= 2**0.5
        for start in range(0, len(rows), BLOCK_FRAMES):
            frames = np.arange(start, min(start + BLOCK_FRAMES, len(rows)))
            first = max(start - self.delta_width, 0)
            cepstra = np.maximum(rows[first : frames[-1] + 1 + self.delta_width], floor) @ dct
            static = cepstra[frames - first]
            if self.delta_width:
                yield np.hstack([static, derivatives(cepstra, self.delta_width)[frames - first]])
            else:
                yield static


def derivatives(cepstra: Array, width: int) -> Array:
    """The slope of a line, then the curvature of a parabola, fitted to `width` frames.

    Frames near an end take the fit of the nearest whole window, as in librosa.
    """
    lags = np.arange(width) - width // 2
    bowl = lags**2 - np.mean(lags**2)
    fits = np.stack([lags / (lags @ lags), 2 * bowl / (bowl @ bowl)]).astype(np.float32)
    long_enough = np.pad(cepstra, ((0, max(width - len(cepstra), 0)), (0, 0)), mode="edge")
    return np.pad(dsp.filter_rows(long_enough, fits), ((width // 2,) * 2, (0, 0)), mode="edge")


TYPE = Mfcc
