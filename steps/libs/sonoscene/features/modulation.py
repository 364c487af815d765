"""Statistics of how envelopes move. Envelopes are (frames, bands) throughout."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np
import scipy.fft

from sonoscene.arrays import Array
from sonoscene.features.banded import TINY


def merge_bands(values: Array, groups: int) -> Array:
    """Average the last axis in `groups` equal runs."""
    width = values.shape[-1] // groups
    return values @ np.repeat(np.eye(groups, dtype=np.float32) / width, width, axis=0)


def changes(envelopes: Array, octaves: int) -> Iterator[Array]:
    """The undecimated Haar transform: differences of adjacent means of 1, 2, 4, ... frames."""
    for octave in range(octaves):
        step = 2**octave
        first, last = envelopes[:1], envelopes[-1:]
        padded = np.concatenate(
            [first.repeat(step - step // 2, 0), envelopes, last.repeat(step // 2, 0)]
        )
        yield padded[step:] - padded[:-step]
        envelopes = (padded[step:] + padded[:-step]) / 2


@cache
def ripple_filters(bands: int, scales: int) -> Array:
    """(bands, scales * bands): detail 1, 2, 4, ... bands wide, and last all that is broader."""
    distance = np.subtract.outer(np.arange(bands), np.arange(bands))
    bells = [np.exp(-0.5 * (distance / 2**scale) ** 2) for scale in range(scales - 1)]
    blurs = [np.eye(bands), *(bell / bell.sum(axis=0) for bell in bells), 0]
    return np.hstack([sharp - soft for sharp, soft in pairwise(blurs)], dtype=np.float32)


def ripple_motion(envelopes: Array, octaves: int, scales: int, regions: int) -> Array:
    """Spectro-temporal modulation magnitudes, (frames, octaves, scales, regions)."""
    ripples = envelopes @ ripple_filters(envelopes.shape[1], scales)
    motion = [merge_bands(np.abs(d), scales * regions) for d in changes(ripples, octaves)]
    return np.stack(motion, axis=1).reshape(-1, octaves, scales, regions)


def modulation_spectrum(envelopes: Array, frame_rate: float, centres: Array) -> Array:
    """Power around each of the geometrically spaced `centres` in Hz, (centres, bands)."""
    frames = len(envelopes)
    amplitudes = scipy.fft.dct(envelopes, axis=0, norm="ortho")[1:]
    hz = np.arange(1, frames) * frame_rate / (2 * frames)
    steps = np.log(hz / centres[:, None]) / np.log(centres[1] / centres[0])
    return np.exp(-2 * np.minimum(steps**2, 20)).astype(np.float32) @ amplitudes**2 / frames


def periodicity(envelopes: Array, lags: Array) -> Array:
    """The autocorrelation's peak and trough between successive `lags`, (2, lags - 1, bands)."""
    size = scipy.fft.next_fast_len(len(envelopes) + int(lags[-1]), real=True)
    spectrum = scipy.fft.rfft(envelopes - envelopes.mean(axis=0), size, axis=0)
    products = scipy.fft.irfft(np.abs(spectrum) ** 2, size, axis=0)[: lags[-1]]
    correlation = products / (products[0] + TINY)
    return np.stack([best.reduceat(correlation, lags[:-1]) for best in (np.maximum, np.minimum)])


def impulsiveness(steps: Array) -> Array:
    """Compressed kurtosis and skewness about zero, (2, bands): clicks, and attack against decay."""
    squares = steps * steps
    variance = squares.mean(axis=0) + TINY
    kurtosis = (squares * squares).mean(axis=0) / variance**2
    skewness = (squares * steps).mean(axis=0) / variance**1.5
    return np.stack([np.log1p(kurtosis), np.arcsinh(skewness)])


def moving_mean(values: Array, width: int) -> Array:
    """Along the first axis, with edge rows repeated."""
    padded = np.pad(values, ((width // 2 + 1, (width - 1) // 2), (0, 0)), mode="edge")
    sums = padded.cumsum(axis=0, dtype=np.float64)
    return ((sums[width:] - sums[:-width]) / width).astype(np.float32)


def emphasis(powers: Array) -> Array:
    """A weight for each frame that follows its amplitude, so that events count more than pauses."""
    amplitude = np.sqrt(powers.sum(axis=1))
    return amplitude / amplitude.sum()
