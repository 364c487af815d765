"""The methods of docs/methods.md written out directly, to check the fast ones against.

The benchmark runs them in float32 as peers.
"""

import numpy as np
import scipy
import soxr
from numpy.lib.stride_tricks import sliding_window_view

MODULATION_FILTERS = [(0, 8.25), (5.5, 5.5), (10.15, 6.13), (15.91, 8.27), (27.03, 19.52)]


def resampled(samples, rate, wanted):
    return samples if rate == wanted else soxr.resample(samples, rate, wanted)


def mfcc(samples, rate):
    import librosa

    return librosa.feature.mfcc(y=resampled(samples, rate, 24_000), sr=24_000).T


def mfcc_baseline(samples, rate):
    import librosa

    options = {"n_fft": 2048, "hop_length": 882, "window": "hamming", "n_mels": 40}
    static = librosa.feature.mfcc(
        y=resampled(samples, rate, 44_100), sr=44_100, n_mfcc=20, **options
    )
    deltas = [librosa.feature.delta(static, width=9, order=order) for order in (1, 2)]
    return np.vstack([static, *deltas]).T


def dirac_filters():
    import librosa

    points = librosa.mel_frequencies(22, fmin=0, fmax=12_000)
    points[[0, -1]] += 1, -1
    bands = zip(points, points[2:])
    return [scipy.signal.firwin(2049, band, pass_zero=False, fs=24_000) for band in bands]


def dirac(ambix, rate, filters=None):
    wxyz = np.ascontiguousarray(resampled(ambix[:, [0, 3, 1, 2]], rate, 24_000).T)
    frames, columns = wxyz.shape[1] // 512 + 1, []
    for taps in filters or dirac_filters():
        band = scipy.signal.oaconvolve(wxyz, taps[None].astype(wxyz.dtype), "same", axes=1)
        products = np.vstack([band[0] * band[1:], np.sum(band**2, axis=0) / 2])
        padded = np.pad(products, ((0, 0), (1024, (frames + 1) * 512 - wxyz.shape[1])))
        hops = padded.reshape(4, -1, 512).sum(axis=2)
        x, y, z, energy = sliding_window_view(hops, 4, axis=1).sum(axis=2)
        angles = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
        columns.append([*angles, 1 - np.sqrt(x**2 + y**2 + z**2) / energy])
    return np.transpose(columns, (2, 1, 0)).reshape(frames, 60)


def modulation_filter(centre, bandwidth):
    length = 9.06 / (2 * np.pi * bandwidth * 0.01)
    lags = np.array([lag for lag in range(-50, 51) if abs(lag) < length / 2])
    return np.exp(-2j * np.pi * centre * lags * 0.01) * (
        0.5 + 0.5 * np.cos(2 * np.pi * lags / length)
    )


def amfb(samples, rate):
    import librosa

    # librosa centres the 400-sample window in its 512-sample frame.
    padded = np.pad(resampled(samples, rate, 16_000), 56)
    spectrum = np.abs(librosa.stft(padded, n_fft=512, hop_length=160, win_length=400, center=False))
    mel = librosa.filters.mel(sr=16_000, n_fft=512, n_mels=40, htk=True, norm=None)
    cepstra = scipy.fft.dct(np.log(np.maximum(mel @ spectrum, 1e-10)), axis=0)[:13] / 2
    rows = []
    for centre, bandwidth in MODULATION_FILTERS:
        taps = modulation_filter(centre, bandwidth).astype(np.result_type(cepstra, np.complex64))
        repeated = np.pad(cepstra, ((0, 0), (len(taps) // 2,) * 2), mode="edge")
        output = scipy.signal.convolve(repeated, taps[None], "valid")
        rows += [output.real, output.imag] if centre else [output.real]
    centroid = np.arange(1, 258, dtype=spectrum.dtype) @ spectrum / spectrum.sum(axis=0)
    flux = np.sum(np.diff(spectrum, prepend=spectrum[:, :1]) ** 2, axis=0)
    power = spectrum**2
    entropy = -np.sum(power * np.log2(power + 1e-38), axis=0)
    return np.vstack([*rows, centroid, flux, entropy]).T
