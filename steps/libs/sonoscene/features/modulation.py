"""Statistics of how envelopes move. Envelopes are (frames, bands) throughout."""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array
from sonoscene.features.banded import TINY


def merge_bands(values: Array, groups: int) -> Array:
    """Average the last axis in `groups` equal runs."""
    return values @ averaging(values.shape[-1], groups)


@cache
def averaging(size: int, groups: int) -> Array:
    return np.repeat(np.eye(groups, dtype=np.float32) / (size // groups), size // groups, axis=0)


def time_mean(values: Array) -> Array:
    """Along the first axis. As a product, it is many times faster than `mean` for few bands."""
    return np.full(len(values), 1 / len(values), np.float32) @ values


def changes(envelopes: Array, octaves: int) -> Iterator[Array]:
    """The undecimated Haar transform: differences of adjacent means of 1, 2, 4, ... frames."""
    reach, frames = 2 ** (octaves - 1), len(envelopes)
    # Two buffers take turns to hold the means, with room for their edges to be repeated.
    means, next_means = np.empty((2, frames + 2 * reach, *envelopes.shape[1:]), envelopes.dtype)
    means[reach:-reach] = envelopes
    for octave in range(octaves):
        first, last = reach - (2**octave + 1) // 2, reach + 2**octave // 2
        means[first:reach], means[-reach : last + frames] = means[reach], means[-reach - 1]
        earlier, later = means[first : first + frames], means[last : last + frames]
        yield later - earlier
        sums = np.add(later, earlier, out=next_means[reach:-reach])
        sums *= 0.5
        means, next_means = next_means, means


@cache
def ripple_filters(bands: int, scales: int) -> Array:
    """(bands, scales * bands): detail 1, 2, 4, ... bands wide, and last all that is broader."""
    distance = np.subtract.outer(np.arange(bands), np.arange(bands))
    bells = [np.exp(-0.5 * (distance / 2**scale) ** 2) for scale in range(scales - 1)]
    blurs = [np.eye(bands), *(bell / bell.sum(axis=0) for bell in bells), 0]
    return np.hstack([sharp - soft for sharp, soft in pairwise(blurs)], dtype=np.float32)


def ripple_magnitudes(envelopes: Array, octaves: int, scales: int) -> Iterator[Array]:
    """Spectro-temporal modulation in each octave, (frames, scales * bands)."""
    for change in changes(envelopes @ ripple_filters(envelopes.shape[1], scales), octaves):
        yield np.abs(change, out=change)


def ripple_motion(
    envelopes: Array, weights: Array, octaves: int, scales: int, regions: int
) -> Array:
    """Its mean under the frames' weights, (octaves, scales, regions)."""
    means = np.array([weights @ one for one in ripple_magnitudes(envelopes, octaves, scales)])
    return merge_bands(means, scales * regions).reshape(octaves, scales, regions)


def modulation_spectrum(envelopes: Array, frame_rate: float, centres: Array) -> Array:
    """Power around each of the geometrically spaced `centres` in Hz, (centres, bands)."""
    amplitudes = scipy.fft.dct(envelopes, axis=0, norm="ortho")[1:]
    return modulation_filters(len(envelopes), frame_rate, *centres.tolist()) @ amplitudes**2


@lru_cache(maxsize=16)
def modulation_filters(frames: int, frame_rate: float, *centres: float) -> Array:
    hz = np.arange(1, frames) * frame_rate / (2 * frames)
    steps = np.log(hz / np.array(centres)[:, None]) / np.log(centres[1] / centres[0])
    return (np.exp(-2 * np.minimum(steps**2, 20)) / frames).astype(np.float32)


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
    variance = time_mean(squares) + TINY
    kurtosis = time_mean(squares * squares) / variance**2
    skewness = time_mean(squares * steps) / variance**1.5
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
