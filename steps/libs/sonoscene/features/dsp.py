"""Windows, spectra and mel filters that several feature types share."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import scipy  # its modules load on first use
from numpy.lib.stride_tricks import sliding_window_view

from sonoscene.arrays import Array

WINDOW_PEDESTALS = {"hann": 0.5, "hamming": 0.54}
CACHE_SAMPLES = 2**16  # this many samples, with their spectra, stay in a core's own cache


@cache
def periodic_window(name: str, length: int) -> Array:
    pedestal = WINDOW_PEDESTALS[name]
    phase = 2 * np.pi * np.arange(length) / length
    return (pedestal - (1 - pedestal) * np.cos(phase)).astype(np.float32)


def fast_size(least: int) -> int:
    """Of the sizes that an FFT does quickly, those with many factors of 2 are much the quickest."""
    unit = 2 ** (least.bit_length() // 2)
    return unit * scipy.fft.next_fast_len(-(-least // unit), real=True)


def spectra(samples: Array, window: Array, hop: int, fft_size: int) -> Iterator[Array]:
    """Yield the spectra (..., frames, bins) of the whole frames of (..., samples), in batches."""
    frames = sliding_window_view(samples, len(window), axis=-1)[..., ::hop, :]
    batch = max(CACHE_SAMPLES // fft_size // 8, 1) * 8  # the FFT takes several frames in one step
    padded = np.zeros((*frames.shape[:-2], batch, fft_size), np.float32)
    for start in range(0, frames.shape[-2], batch):
        some = frames[..., start : start + batch, :]
        filled = padded[..., : some.shape[-2], :]
        np.multiply(some, window, out=filled[..., : len(window)])
        yield scipy.fft.rfft(filled)


def slaney_points(count: int, low: float, high: float) -> Array:
    """Frequencies in Hz, equally spaced on a scale that is linear to 1 kHz and then logarithmic."""
    step = np.log(6.4) / 27
    ends = [hz * 0.015 if hz < 1000 else 15 + np.log(hz / 1000) / step for hz in (low, high)]
    mel = np.linspace(ends[0], ends[1], count)
    return np.where(mel < 15, mel / 0.015, 1000 * np.exp(step * (mel - 15)))


def htk_points(count: int, low: float, high: float) -> Array:
    """Frequencies in Hz, equally spaced in log(1 + f / 700)."""
    return 700 * np.expm1(np.linspace(np.log1p(low / 700), np.log1p(high / 700), count))


def triangles(points: Array, sample_rate: int, fft_size: int) -> Array:
    """Filters of peak 1, (bins, len(points) - 2). Filter i runs from point i to point i + 2."""
    hz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    corners = sliding_window_view(points, 3)
    return np.stack([np.interp(hz, three, [0, 1, 0]) for three in corners], 1).astype(np.float32)


@cache
def dct_matrix(bands: int, coefficients: int) -> Array:
    """cos(pi / M * (m + 1/2) * c), (bands, coefficients), without normalisation."""
    angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(coefficients))
    return np.cos(angles).astype(np.float32)


def filter_rows(rows: Array, filters: Array) -> Array:
    """Slide (filters, taps) along (frames, columns): (frames - taps + 1, filters * columns)."""
    windows = sliding_window_view(rows, filters.shape[1], axis=0).swapaxes(1, 2)
    return (filters @ windows).reshape(len(windows), -1)
