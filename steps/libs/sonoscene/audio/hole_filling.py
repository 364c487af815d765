"""Filling a codec's spectral holes with noise, as later codecs do themselves."""

import numpy as np
import scipy  # its modules load on first use, and `signal` would take half a second

from sonoscene.arrays import Array
from sonoscene.features import banded
from sonoscene.features.dsp import periodic_window

FRAME_SECONDS = 0.024
NEAR_BINS, NEAR_FRAMES, WIDE_BINS = 5, 61, 31
HOLE, FILLING = 0.1, 0.5  # shares of the power that a cell's surroundings lead one to expect
MAX_GAIN = 1.5


def fill_holes(signal: Array, rate: int) -> Array:
    """Holes come and go from frame to frame, which measures of modulation take for the scene's."""
    size = 2 * round(FRAME_SECONDS * rate / 2)
    if len(signal) < size:
        return signal
    smooth = scipy.ndimage.uniform_filter
    spectra = stft(signal, size)
    powers = smooth(np.abs(spectra) ** 2, (3, 1))
    usual = np.abs(smooth(powers, (NEAR_BINS, NEAR_FRAMES)))
    # A frame that is quiet in all bands has no hole.
    gain = np.abs(smooth(powers / (usual + 1e-30), (WIDE_BINS, 1)))
    expected = usual * np.minimum(gain, MAX_GAIN)
    amplitudes = np.sqrt(np.where(powers < HOLE * expected, FILLING * expected, 0))
    noise = np.random.default_rng(0).standard_normal((*spectra.shape, 2), np.float32)
    filled = spectra + amplitudes * noise.view(np.complex64)[..., 0]
    return inverse_stft(filled)[: len(signal)]


def stft(signal: Array, size: int) -> Array:
    """(bins, frames) of Hann frames that overlap by half. The first is centred on the start."""
    hop = size // 2
    padded = np.pad(signal, (hop, hop + -len(signal) % hop))
    return banded.stft(padded, size, hop).T / hop


def inverse_stft(spectra: Array) -> Array:
    hop = len(spectra) - 1
    window = periodic_window("hann", 2 * hop)
    frames = scipy.fft.irfft(spectra.T * hop) * window
    overlapped = frames[:-1, hop:] + frames[1:, :hop]
    return (overlapped / (window[hop:] ** 2 + window[:hop] ** 2)).ravel()
