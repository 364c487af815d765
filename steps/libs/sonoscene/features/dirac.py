"""Directional Audio Coding: azimuth, elevation and diffuseness by band (Green and Murphy, 2017).

Only sums of products over a hop are needed, not the filtered signals at their full rate. So each
block takes one forward FFT, and each band a short inverse FFT of its own bins.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
import scipy  # its modules load on first use
from numpy.lib.stride_tricks import sliding_window_view

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.features import dsp
from sonoscene.features.base import FilterBank, Framed, Framing

BLOCK_HOPS = 64
BLOCKS_PER_BATCH = 4
MIN_POINTS_PER_HOP = 16  # with fewer, the ends of a frame are placed too coarsely
MIN_ANALYTIC_CYCLES = 20  # a frame needs this many of a band's lowest frequency to average them out
SILENCE = 1e-13  # energy this far below its neighbours' is the resampler's rounding


class Band(NamedTuple):
    bins: slice
    response: Array
    points_per_hop: int
    real: bool


@dataclass(frozen=True)
class Dirac(Framed):
    frame_length: Annotated[int, "samples in a rectangular frame"]
    hop_length: Annotated[int, "samples between frames, which are centred"]
    num_bands: Annotated[int, "overlapping bands on the Slaney mel scale"]
    filter_taps: Annotated[int, "the length of each band's Hamming FIR filter"]

    channels = "first_order"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.frame_length % self.hop_length == 0, "a frame must be a whole number of hops")
        require(1 <= self.num_bands <= 128, "--num-bands must be 1 to 128")
        require(
            self.filter_taps % 2 and 3 <= self.filter_taps <= 32 * self.hop_length + 1,
            "--filter-taps must be odd, and span at most 32 hops",
        )

    @property
    def dim(self) -> int:
        return 3 * self.num_bands

    @property
    def block_length(self) -> int:
        return BLOCK_HOPS * self.hop_length

    @property
    def margin_hops(self) -> int:
        return -(-(self.filter_taps // 2) // max(self.hop_length, 1))

    @property
    def framing(self) -> Framing:
        hops = BLOCKS_PER_BATCH * (BLOCK_HOPS - 2 * self.margin_hops)
        return Framing(
            self.frame_length,
            self.hop_length,
            pad=self.frame_length // 2,
            margin=self.margin_hops * self.hop_length,
            batch=hops + 1 - self.frame_length // max(self.hop_length, 1),
        )

    @cached_property
    def edges(self) -> Array:
        """Band i runs from edge i to edge i + 2, in Hz."""
        points = dsp.slaney_points(self.num_bands + 2, 0, self.sample_rate / 2)
        return np.clip(points, 1, self.sample_rate / 2 - 1)

    @cached_property
    def bands(self) -> list[Band]:
        size = self.block_length
        lags = np.arange(self.filter_taps) - self.filter_taps // 2
        skirt = 3 / self.filter_taps  # a Hamming filter is in its stop band by then
        bands = []
        for low, high in zip(self.edges / self.sample_rate, self.edges[2:] / self.sample_rate):
            taps = np.zeros(size)
            taps[lags] = high * np.sinc(2 * high * lags) - low * np.sinc(2 * low * lags)
            taps[lags] *= np.hamming(self.filter_taps)
            real = low * self.frame_length < MIN_ANALYTIC_CYCLES
            first = 0 if real else max(int((low - skirt) * size), 0)
            bins = np.arange(first, min(int((high + skirt) * size), size // 2) + 1)
            points = max(-(-len(bins) * (4 if real else 1) // BLOCK_HOPS), MIN_POINTS_PER_HOP)
            points = scipy.fft.next_fast_len(points, real=True)
            # Each point stands for several samples: move it to their middle.
            shift = np.exp(1j * np.pi * bins / size * (self.hop_length / points - 1))
            response = scipy.fft.rfft(taps)[bins] * shift * np.where(bins == 0, 0.5, 1) / size
            bands.append(Band(slice(first, bins[-1] + 1), response.astype("c8"), points, real))
        return bands

    def filter_bank(self) -> FilterBank:
        hz = np.fft.rfftfreq(self.block_length, 1 / self.sample_rate)
        responses = [(hz[band.bins][1:], np.abs(band.response)[1:]) for band in self.bands]
        return FilterBank("The DirAC filter bank", "frequency, Hz", responses)

    def block_sums(self, block: Array) -> Array:
        """Sums of WW, WY, WZ, WX and the total energy, (5, bands, hops), for one block."""
        spectra = scipy.fft.rfft(block, self.block_length)
        sums = np.empty((5, self.num_bands, BLOCK_HOPS), np.float32)
        for index, band in enumerate(self.bands):
            own = np.zeros((4, BLOCK_HOPS * band.points_per_hop), np.complex64)
            np.multiply(spectra[:, band.bins], band.response, out=own[:, : len(band.response)])
            signals = scipy.fft.ifft(own, norm="forward", overwrite_x=True)
            if band.real:
                signals.imag = 0
            hops = signals.view(np.float32).reshape(4, BLOCK_HOPS, -1)
            np.vecdot(hops[0], hops, out=sums[:4, index])
            np.vecdot(hops[1:], hops[1:]).sum(axis=0, out=sums[4, index])
        sums[4] += sums[0]
        return sums[..., self.margin_hops : BLOCK_HOPS - self.margin_hops]

    def analyse(self, samples: Array) -> Array:
        """Azimuths and elevations in degrees, then diffuseness, from W, Y, Z and X."""
        hop, margin = self.hop_length, 2 * self.margin_hops
        frame_hops, hops = self.frame_length // hop, samples.shape[1] // hop - margin
        starts = range(0, hops * hop, (BLOCK_HOPS - margin) * hop)
        by_hop = np.concatenate(
            [self.block_sums(samples[:, start : start + self.block_length]) for start in starts], -1
        )
        frames = hops + 1 - frame_hops
        by_frame = np.sum([by_hop[..., lag : lag + frames] for lag in range(frame_hops)], axis=0)

        pressure = samples[0].reshape(-1, hop)
        heard = sliding_window_view(np.vecdot(pressure, pressure), frame_hops + margin).sum(axis=1)
        _, y, z, x, energy = np.where(heard > SILENCE * heard.max(), by_frame, 0)
        y, z, x = 2 * np.stack([y, z, x]) / np.where(energy > 0, energy, 1)
        flat = np.sqrt(x * x + y * y)
        diffuseness = np.clip(1 - np.sqrt(flat * flat + z * z), 0, 1)
        angles = np.degrees([np.arctan2(y, x), np.arctan2(z, flat)])
        return np.vstack([*angles, diffuseness]).T


TYPE = Dirac
