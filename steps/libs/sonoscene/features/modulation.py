"""Statistics of how envelopes move. Envelopes are (frames, bands) throughout."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.features.banded import TINY

MAX_GAP_HELP = "slow changes are thinned out to this many for each of their lengths; 0 keeps all"


def merge_bands(values: Array, groups: int) -> Array:
    """Average the last axis in `groups` equal runs."""
    return values @ averaging(values.shape[-1], groups)


@cache
def averaging(size: int, groups: int) -> Array:
    return np.repeat(np.eye(groups, dtype=np.float32) / (size // groups), size // groups, axis=0)


def time_mean(values: Array) -> Array:
    """Along the first axis. As a product, it is many times faster than `mean` for few bands."""
    return even_weights(len(values)) @ values


@lru_cache(maxsize=64)
def even_weights(count: int) -> Array:
    return np.full(count, 1 / count, np.float32)


def repeat_edges(values: Array, width: int) -> Array:
    """`width` more rows, half at each end, and an odd one before."""
    padded = np.empty_like(values, shape=(len(values) + width, *values.shape[1:]))
    start, stop = (width + 1) // 2, len(padded) - width // 2
    padded[:start], padded[start:stop], padded[stop:] = values[0], values, values[-1]
    return padded


def changes(envelopes: Array, octaves: int, max_gap: int = 0) -> Iterator[Array]:
    """The Haar transform: differences of adjacent means of 1, 2, 4, ... frames.

    Once two such means lie `max_gap` rows apart, each octave has half the rows of the last.
    """
    means, gap = envelopes, 1
    for _ in range(octaves):
        padded = repeat_edges(means, gap)
        earlier, later = padded[:-gap], padded[gap:]
        yield later - earlier
        step = 2 if gap == max_gap else 1
        means, gap = earlier[::step] + later[::step], 2 * gap // step
        means *= 0.5


def check_max_gap(max_gap: int) -> None:
    require(max_gap in (0, 2, 4, 8), "--max-gap must be 0, 2, 4 or 8")


def sum_to(weights: Array, rows: int) -> Array:
    """The frames' weights, summed for the fewer rows of an octave of `changes`."""
    step = 2 ** ((len(weights) - 1) // rows).bit_length()
    return np.add.reduceat(weights, np.arange(0, len(weights), step)) if step > 1 else weights


@cache
def ripple_filters(bands: int, scales: int) -> Array:
    """(bands, scales * bands): detail 1, 2, 4, ... bands wide, and last all that is broader."""
    distance = np.subtract.outer(np.arange(bands), np.arange(bands))
    bells = [np.exp(-0.5 * (distance / 2**scale) ** 2) for scale in range(scales - 1)]
    blurs = [np.eye(bands), *(bell / bell.sum(axis=0) for bell in bells), 0]
    return np.hstack([sharp - soft for sharp, soft in pairwise(blurs)], dtype=np.float32)


def ripple_magnitudes(octaves: Iterable[Array], scales: int) -> Iterator[Array]:
    """Spectro-temporal modulation in each octave of `changes`, (rows, scales * bands)."""
    for change in octaves:
        ripples = change @ ripple_filters(change.shape[1], scales)
        yield np.abs(ripples, out=ripples)


def ripple_motion(octaves: Iterable[Array], weights: Array, scales: int, regions: int) -> Array:
    """Its mean under the frames' weights, (octaves, scales, regions)."""
    means = [sum_to(weights, len(one)) @ one for one in ripple_magnitudes(octaves, scales)]
    return merge_bands(np.array(means), scales * regions).reshape(-1, scales, regions)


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
    """Along the first axis, with edge rows repeated, from sums of 1, 2, 4, ... rows."""
    sums, total = repeat_edges(values, width - 1), np.zeros_like(values)
    for bit in range(width.bit_length()):
        size = 2**bit
        if width & size:
            total += sums[width % size :][: len(values)]
        if 2 * size <= width:
            sums = sums[size:] + sums[:-size]
    total /= width
    return total


def raised(values: Array, exponent: float) -> Array:
    """Of positive values. It is twice as fast as `**`."""
    return np.exp(exponent * np.log(values))


def emphasis(powers: Array) -> Array:
    """A weight for each frame that follows its amplitude, so that events count more than pauses."""
    amplitude = np.sqrt(powers.sum(axis=1))
    return amplitude / amplitude.sum()
