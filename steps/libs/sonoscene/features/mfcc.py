"""Mel-frequency cepstral coefficients, with the values that librosa gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from sonoscene.arrays import Array, Rows
from sonoscene.errors import require
from sonoscene.features import dsp
from sonoscene.features.fbank import BLOCK_FRAMES, Fbank


@dataclass(frozen=True)
class Mfcc(Fbank):
    num_ceps: Annotated[int, "coefficients kept, c0 included"]
    delta_width: Annotated[int, "frames under a delta and an acceleration; 0 for neither"]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.num_ceps <= self.num_bands, "--num-ceps must be 1 to --num-bands")
        require(self.delta_width in (0, *range(3, 100, 2)), "--delta-width must be 0, 3, 5, ...")

    @property
    def dim(self) -> int:
        return self.num_ceps * (3 if self.delta_width else 1)

    def finish(self, rows: Rows) -> Iterator[Array]:
        floor = self.lowest_level(rows)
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
