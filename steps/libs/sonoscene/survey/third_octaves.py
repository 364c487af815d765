"""C, Z and third-octave levels, from the spectrum of each second."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array
from sonoscene.features.dsp import fast_size
from sonoscene.survey.levels import c_weighting

NOMINAL_DECADE = (20, 25, 31.5, 40, 50, 63, 80, 100, 125, 160)
THIRD_OCTAVES = [*(hz * 10**n for n in range(3) for hz in NOMINAL_DECADE), 20_000]
BAND_EDGES_HZ = 10 ** (np.arange(12.5, 44) / 10)  # in base ten, after IEC 61260-1
Z_RANGE_HZ = (10**0.95, BAND_EDGES_HZ[-1])  # the bands of 10 Hz to 20 kHz
FADES_PER_SECOND = 20  # a fade is this short
MAX_CARRIED = 1.25  # times the energy that a second may account for


class SpectrumMeter:
    """Each second fades out at its end, and the next one takes up what that left.

    The fades keep loud bands out of quiet ones, and together they lose no sound.
    """

    def __init__(self, rate: int) -> None:
        self.rate, self.fade = rate, rate // FADES_PER_SECOND
        self.tail: Array | None = None
        self.owed: Array | float = 0  # the energy that the last fade left

    def energies(self, seconds: Sequence[Array]) -> Array:
        """The mean squares of C, Z and each third octave, (seconds, channels, 2 + bands).

        Each second is (channels, samples), and may be short. Several at once are faster. A band
        that does not end under half the rate is NaN.
        """
        size, bands, c_gains = analysis_of(self.rate)
        frames = np.empty((len(seconds), len(seconds[0]), size), np.float32)
        is_first = self.tail is None
        own = [self.fill(frame, samples) for frame, samples in zip(frames, seconds)]
        powers = np.abs(scipy.fft.rfft(frames)).reshape(-1, size // 2 + 1)
        powers *= powers
        found = np.vecdot(frames, frames).astype(float) + 1e-30
        scales = [
            self.scale(own[n], found[n], is_first and n == 0) * 2 / size / samples.shape[1]
            for n, samples in enumerate(seconds)
        ]
        z_range = slice(*(round(hz * size / self.rate) for hz in Z_RANGE_HZ))
        c, z = powers[:, z_range] @ c_gains[z_range], powers[:, z_range].sum(axis=1)
        thirds = [powers[:, bins] @ shares for bins, shares in bands]
        beyond = np.full((len(powers), len(THIRD_OCTAVES) - len(bands)), np.nan)
        energies = np.column_stack([c, z, *thirds, beyond]) * np.reshape(scales, (-1, 1))
        return energies.reshape(*found.shape, -1)

    def fill(self, frame: Array, samples: Array) -> Array:
        """With the last tail and these samples, centred and faded. Returns their own energy."""
        tail = samples[:, :0] if self.tail is None else self.tail
        start, stop = tail.shape[1], tail.shape[1] + samples.shape[1]
        mean = samples.mean(axis=1, keepdims=True)
        frame[:, :start], frame[:, stop:] = tail - mean, 0
        centred = np.subtract(samples, mean, out=frame[:, start:stop])
        own = np.vecdot(centred, centred)
        rise = fade_in(self.fade)[:stop]
        frame[:, : len(rise)] *= rise
        frame[:, stop - len(rise) : stop] *= rise[::-1]
        self.tail = np.hstack([tail, samples[:, -self.fade :]])[:, -self.fade :]
        return own

    def scale(self, own: Array, found: Array, is_first: bool) -> Array:
        """The end of a lasting loud sound must not count in the quiet after it."""
        scale = own / found if is_first else np.minimum(MAX_CARRIED * (own + self.owed) / found, 1)
        self.owed = np.maximum(own - scale * found, 0)
        return scale


@cache
def fade_in(length: int) -> Array:
    """The squares of a fade in and a fade out add up to 1."""
    rise = (np.arange(length) + 0.5) / length
    return np.sin(np.pi / 2 * np.sin(np.pi / 2 * rise) ** 2).astype(np.float32)


@cache
def analysis_of(rate: int) -> tuple[int, list[tuple[slice, Array]], Array]:
    """The FFT's size, each band's bins with the share of each that lies in it, and C's gains."""
    size = fast_size(rate + rate // FADES_PER_SECOND)
    edges, bands = BAND_EDGES_HZ[rate / 2 >= BAND_EDGES_HZ] * size / rate, []
    for low, high in zip(edges, edges[1:]):
        bins = np.arange(round(low), round(high) + 1)
        shares = np.minimum(bins + 0.5, high) - np.maximum(bins - 0.5, low)
        bands.append((slice(bins[0], bins[-1] + 1), shares.astype(np.float32)))
    return size, bands, (c_weighting(np.fft.rfftfreq(size, 1 / rate)) ** 2).astype(np.float32)
