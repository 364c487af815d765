"""Amplitude modulation filter bank features. Equations are those of Moritz and others, 2016."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from sonoscene.arrays import Array, Rows, blocks
from sonoscene.errors import InputError, require
from sonoscene.features import dsp
from sonoscene.features.base import FilterBank, Framed, Framing

TINY = np.finfo(np.float32).tiny
RESPONSE_POINTS = 2**14


@dataclass(frozen=True)
class Amfb(Framed):
    frame_length: Annotated[int, "samples in a periodic Hann frame"]
    hop_length: Annotated[int, "samples between frames"]
    fft_size: Annotated[int, "frames are padded to this length"]
    num_bands: Annotated[int, "HTK mel bands up to half the sample rate"]
    log_floor: Annotated[float, "the least magnitude in a band"]
    num_ceps: Annotated[int, "cepstral coefficients kept, c0 included"]
    centres: Annotated[str, "centres of the modulation filters in Hz, with commas between"]
    bandwidths: Annotated[str, "their -3 dB bandwidths in Hz"]

    channels = "tracks"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.frame_length <= self.fft_size <= 16384, "need frame <= FFT size <= 16384")
        require(1 <= self.num_ceps <= self.num_bands <= 512, "need 1 <= ceps <= bands <= 512")
        require(self.log_floor > TINY, "--log-floor must be positive")
        require(
            len(self.bands) <= 64
            and all(0 <= hz < 1e4 and 0.1 <= bw < 1e4 for hz, bw in self.bands),
            "need at most 64 filters, with centres from 0 Hz and bandwidths from 0.1 Hz",
        )

    @property
    def bands(self) -> list[tuple[float, float]]:
        """The centre and bandwidth of each modulation filter."""
        pairs = zip(self.centres.split(","), self.bandwidths.split(","), strict=True)
        try:
            return [(float(centre), float(bandwidth)) for centre, bandwidth in pairs]
        except ValueError:
            raise InputError("--centres and --bandwidths must list as many numbers") from None

    @property
    def dim(self) -> int:
        return len(self.real_filters) * self.num_ceps + 3

    @property
    def long_tailed_columns(self) -> list[int]:
        """Flux and entropy, which reach tens of standard deviations."""
        return [self.dim - 2, self.dim - 1]

    def filter_bank(self) -> FilterBank:
        hz = np.fft.fftshift(np.fft.fftfreq(RESPONSE_POINTS, self.hop_length / self.sample_rate))
        gains = np.abs(np.fft.fftshift(np.fft.fft(self.filters.conj(), RESPONSE_POINTS), axes=1))
        chain = (
            f"Audio at {self.sample_rate} Hz → magnitude spectrum ({self.frame_length} samples "
            f"every {self.hop_length}) → {self.num_bands} mel bands → logarithm → DCT "
            f"({self.num_ceps}) → these filters, real and imaginary → with centroid, flux and "
            f"entropy: {self.dim} columns."
        )
        title, responses = "The amplitude modulation filter bank", [(hz, gain) for gain in gains]
        return FilterBank(title, "modulation frequency, Hz", responses, chain, self.bands)

    @property
    def framing(self) -> Framing:
        # The margin holds the frame before, which flux needs.
        return Framing(self.frame_length, self.hop_length, pad=0, margin=self.hop_length, batch=510)

    @cached_property
    def filters(self) -> Array:
        """Complex impulse responses, (filters, taps), centred: equations 5 to 7."""
        period = self.hop_length / self.sample_rate
        centres, bandwidths = np.array(self.bands).T[..., None]
        lengths = 9.06 / (2 * np.pi * bandwidths * period)
        reach = int(np.ceil(lengths.max() / 2)) - 1
        lags = np.arange(-reach, reach + 1)
        envelopes = (0.5 + 0.5 * np.cos(2 * np.pi * lags / lengths)) * (abs(lags) < lengths / 2)
        return np.exp(-2j * np.pi * centres * lags * period) * envelopes

    @cached_property
    def real_filters(self) -> Array:
        """Real and imaginary parts in column order, reversed so that sliding them convolves."""
        parts = [part for taps in self.filters for part in (taps.real, taps.imag) if part.any()]
        return np.ascontiguousarray(np.array(parts, np.float32)[:, ::-1])

    @cached_property
    def bin_weights(self) -> Array:
        """The mel filters, then the weights above and below the line in equation 9."""
        points = dsp.htk_points(self.num_bands + 2, 0, self.sample_rate / 2)
        mel = dsp.triangles(points, self.sample_rate, self.fft_size)
        return np.column_stack([mel, np.arange(len(mel)) + 1, np.ones(len(mel))]).astype(np.float32)

    @cached_property
    def dct(self) -> Array:
        return dsp.dct_matrix(self.num_bands, self.num_ceps)

    def analyse(self, samples: Array) -> Array:
        """The cepstrum (equations 1 to 4), then centroid, flux and entropy (9 to 11)."""
        window = dsp.periodic_window("hann", self.frame_length)
        batches = dsp.spectra(samples[0], window, self.hop_length, self.fft_size)
        with_margin = np.concatenate([np.abs(spectra) for spectra in batches])
        magnitudes = with_margin[1:-1]
        sums = magnitudes @ self.bin_weights
        log_mel = np.log(np.maximum(sums[:, :-2], self.log_floor))
        cepstra = log_mel @ self.dct
        centroid = sums[:, -2] / np.maximum(sums[:, -1], TINY)
        change = magnitudes - with_margin[:-2]
        flux = np.vecdot(change, change)
        powers = np.square(magnitudes, out=magnitudes)
        entropy = -np.vecdot(powers, np.log2(np.add(powers, TINY, out=change), out=change))
        return np.column_stack([cepstra, centroid, flux, entropy])

    def finish(self, rows: Rows) -> Iterator[Array]:
        """Equation 8."""
        reach = self.filters.shape[1] // 2
        for index, block in enumerate(blocks(rows, 1024, reach, reach)):
            modulations = dsp.filter_rows(block[:, :-3], self.real_filters)
            features = np.hstack([modulations, block[reach : len(block) - reach, -3:]])
            if index == 0:
                features[0, -2] = 0  # no frame comes before the first, so it has no flux
            yield features


TYPE = Amfb
