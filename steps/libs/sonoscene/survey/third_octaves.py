"""C, Z and third-octave levels, from the spectrum of each second."""

from functools import cache, lru_cache

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array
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

    def energies(self, samples: Array) -> Array:
        """The mean squares of up to a second: C, Z, then each third octave, (channels, 2 + bands).

        A band that does not end under half the rate is NaN.
        """
        frame = samples if self.tail is None else np.hstack([self.tail, samples])
        centred = frame - samples.mean(axis=1, keepdims=True)
        size, bands, c_gains = analysis_of(self.rate)
        powers = np.square(np.abs(scipy.fft.rfft(centred * fades(frame.shape[1], self.fade), size)))
        own = np.vecdot(centred[:, -samples.shape[1] :], centred[:, -samples.shape[1] :])
        found = 2 / size * powers.sum(axis=1) + 1e-30
        if self.tail is None:
            scale = own / found
        else:  # the end of a lasting loud sound must not count in the quiet after it
            scale = np.minimum(MAX_CARRIED * (own + self.owed) / found, 1)
        self.tail, self.owed = frame[:, -self.fade :].copy(), np.maximum(own - scale * found, 0)

        z_range = slice(*(round(hz * size / self.rate) for hz in Z_RANGE_HZ))
        c, z = powers[:, z_range] @ c_gains[z_range], powers[:, z_range].sum(axis=1)
        thirds = np.column_stack([powers[:, bins] @ shares for bins, shares in bands])
        beyond = np.full((len(samples), len(THIRD_OCTAVES) - len(bands)), np.nan)
        return np.column_stack([c, z, thirds, beyond]) * (
            2 / size / samples.shape[1] * scale[:, None]
        )


@lru_cache(maxsize=4)
def fades(length: int, fade: int) -> Array:
    """The squares of a fade in and a fade out add up to 1."""
    rise = np.minimum((np.arange(length) + 0.5) / fade, 1)
    fade_in = np.sin(np.pi / 2 * np.sin(np.pi / 2 * rise) ** 2)
    return (fade_in * fade_in[::-1]).astype(np.float32)


@cache
def analysis_of(rate: int) -> tuple[int, list[tuple[slice, Array]], Array]:
    """The FFT's size, each band's bins with the share of each that lies in it, and C's gains."""
    size = scipy.fft.next_fast_len(rate + rate // FADES_PER_SECOND, real=True)
    edges, bands = BAND_EDGES_HZ[rate / 2 >= BAND_EDGES_HZ] * size / rate, []
    for low, high in zip(edges, edges[1:]):
        bins = np.arange(round(low), round(high) + 1)
        shares = np.minimum(bins + 0.5, high) - np.maximum(bins - 0.5, low)
        bands.append((slice(bins[0], bins[-1] + 1), shares.astype(np.float32)))
    return size, bands, (c_weighting(np.fft.rfftfreq(size, 1 / rate)) ** 2).astype(np.float32)
