"""A survey's spectrogram, in a fixed number of columns however long the survey is."""

import numpy as np

from sonoscene.arrays import Array
from sonoscene.features import dsp
from sonoscene.survey.levels import decibels

MAX_COLUMNS = 1200
BAND_EDGES_HZ = np.geomspace(60, 20_000, 66)
HANN_POWER = 3 / 8


class Spectrogram:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        count = int(np.clip(seconds * 2, 1, MAX_COLUMNS))
        self.sums, self.counts = np.zeros((count, len(BAND_EDGES_HZ) - 2)), np.zeros(count)
        self.filters: dict[int, Array] = {}

    def add(self, samples: Array, rate: int, start: float) -> None:
        size = 1 << round(np.log2(rate / 6))
        if samples.shape[1] < size:
            return
        if rate not in self.filters:
            # The mean of a band's bins, times its width: narrow bands then show no stripes.
            bands = dsp.triangles(BAND_EDGES_HZ, rate, size)
            widths = BAND_EDGES_HZ[2:] - BAND_EDGES_HZ[:-2]
            means = bands / (bands.sum(axis=0) + 1e-9)
            self.filters[rate] = means * widths / (HANN_POWER * size * rate)
        batches = dsp.spectra(samples, dsp.periodic_window("hann", size), size, size)
        powers = np.vstack([np.mean(np.abs(batch) ** 2, axis=0) for batch in batches])
        times = start + (np.arange(len(powers)) + 0.5) * size / rate
        columns = (times / self.seconds * len(self.counts)).astype(int)
        np.add.at(self.sums, columns, powers @ self.filters[rate])
        np.add.at(self.counts, columns, 1)

    def levels(self) -> Array:
        """dB relative to a full-scale sine, (columns, bands). NaN in gaps."""
        with np.errstate(invalid="ignore"):
            return decibels(self.sums / self.counts[:, None] + 1e-20)
