"""What audio really holds, whatever its format says: its bandwidth, and whether it is stereo."""

from typing import NamedTuple

import numpy as np
import scipy  # its modules load on first use
from numpy.lib.stride_tricks import sliding_window_view

from sonoscene.arrays import Array
from sonoscene.audio.faults import DITHER

FRAME_SECONDS, MAX_FRAMES = 0.02, 200
BAND_BINS = 4  # 200 Hz
LOWEST_EDGE_HZ = 2000
BELOW = (0.6, 0.88)  # of a frequency: the bands that it is compared with, clear of a filter's slope
QUIET_DB = 40  # frames this far under the loudest are passed over
CLIFF_DB, MAX_RIPPLE_DB = 20, 15
HOLE_DB, HOLE_SHARE = 25, 0.1
MONO_RESIDUAL, DITHERED_RESIDUAL = 1e-4, 0.03  # of a channel's power


class Content(NamedTuple):
    top: float  # Hz, up to which the sound is intact
    has_holes: bool  # whether a codec has emptied bands for a part of the time


def band_levels(signal: Array, rate: int) -> Array:
    """dB under the peak in equal bands, (frames, bands), with a window that hardly leaks."""
    size = round(FRAME_SECONDS * rate)
    padded = np.pad(signal, (0, size - len(signal))) if len(signal) < size else signal
    frames = sliding_window_view(padded, size)
    some = frames[:: max(size // 2, len(frames) // MAX_FRAMES)]
    some = some / (max(signal.max(), -signal.min()) or 1)
    some *= np.hanning(size).astype(np.float32) ** 2
    powers = np.abs(scipy.fft.rfft(some)) ** 2
    count = powers.shape[1] // BAND_BINS
    bands = sum(powers[:, n : count * BAND_BINS : BAND_BINS] for n in range(BAND_BINS)) / BAND_BINS
    return 10 * np.log10(bands + 1e-20)


def possible_edges(levels: Array, pairs: Array, mean: Array, lowest: int) -> list[int]:
    """The bands that lie far under the nearest one that they are compared with. Most have none."""
    bands = np.arange(lowest, pairs.shape[1])
    nearest = (bands * BELOW[1]).astype(int) - 1
    holes = (pairs[:, bands] < levels[:, nearest] - HOLE_DB).mean(axis=0) > HOLE_SHARE
    return bands[holes | (mean[bands] < mean[nearest] - CLIFF_DB)].tolist()


def inspect(signal: Array, rate: int) -> Content:
    """Upsampling leaves a cliff in the spectrum, and a codec leaves holes before its own cliff.

    Nature's slopes are gentler, and its peaks have a floor on both sides.
    """
    levels = band_levels(signal, rate)
    peaks = levels.max(axis=1)
    levels = levels[peaks > peaks.max() - QUIET_DB]
    mean = 10 * np.log10(np.mean(10 ** (levels / 10), axis=0))
    pairs = np.maximum(levels[:, :-1], levels[:, 1:])
    width = BAND_BINS / FRAME_SECONDS
    for band in possible_edges(levels, pairs, mean, round(LOWEST_EDGE_HZ / width)):
        below = slice(int(band * BELOW[0]), int(band * BELOW[1]))
        least = levels[:, below].min(axis=1)
        empty = pairs[:, band] < least - HOLE_DB
        if empty.mean() > HOLE_SHARE:
            empty &= pairs[:, band] < np.median(least) - HOLE_DB
            if empty.mean() > HOLE_SHARE:
                return Content(band * width, bool(empty.mean() < 1 - HOLE_SHARE))
        beneath_peak = np.percentile(mean[: below.stop], 25)
        floor = min(mean[below].min(), beneath_peak) - CLIFF_DB
        falls = mean[band : band + 2].max() < floor and np.percentile(mean[band:], 90) < floor
        if falls and np.ptp(mean[below]) < MAX_RIPPLE_DB:
            return Content(band * width, False)
    return Content(rate / 2, False)


def is_mono(pair: Array) -> bool:
    """Whether one channel of (2, samples) is the other at some gain, but for dither."""
    centred = pair - pair.mean(axis=1, keepdims=True)
    (left, cross), (_, right) = np.vecdot(centred[:, None], centred).astype(float) / pair.shape[1]
    residual = right - cross**2 / (left or 1)
    dithered = residual < 2 * DITHER**2 and residual < DITHERED_RESIDUAL * right
    return bool(dithered or residual <= MONO_RESIDUAL * right)
