"""What the pooled types share: tiers by bandwidth, and short-time spectra of a piece."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.features.base import Pooled
from sonoscene.features.dsp import htk_points, periodic_window, spectra, triangles

TINY = 1e-12  # keeps ratios finite; powers are of samples scaled to a peak of 1
HEADROOM = 1e6  # no channel's peak is scaled above this, so that powers fit in float32
MAX_FRAME = 16384

Measures = dict[str, Array]


class Span(NamedTuple):
    """The frequencies of one tier, in Hz, and the sample rate that a file needs to have them."""

    low: float
    high: float
    bands: int
    file_rate: int

    def __str__(self) -> str:
        return f"{self.low / 1000:.3g} to {self.high / 1000:.3g} kHz"

    def filters(self, sample_rate: int, fft_size: int) -> Array:
        """Mel triangles, (bins, bands), that end inside the span."""
        return mel_triangles(self, sample_rate, fft_size)

    def bins(self, sample_rate: int, fft_size: int) -> slice:
        """Those that its filters weigh."""
        return slice(*(int(hz * fft_size / sample_rate) + 1 for hz in (self.low, self.high)))

    def band_powers(self, bins: Array, sample_rate: int, fft_size: int) -> Array:
        """(frames, bands) from the powers of (frames, bins)."""
        own = self.bins(sample_rate, fft_size)
        return bins[:, own] @ self.filters(sample_rate, fft_size)[own]


@cache
def mel_triangles(span: Span, sample_rate: int, fft_size: int) -> Array:
    return triangles(htk_points(span.bands + 2, span.low, span.high), sample_rate, fft_size)


@dataclass(frozen=True)
class Banded(Pooled):
    """A type whose tiers are stretches of the spectrum, each analysed apart from higher ones."""

    file_rates: Annotated[str, "the lowest sample rate of a file that fills each tier, in Hz"]
    passband: Annotated[float, "a tier ends at this share of the Nyquist frequency of its rate"]
    low_freq: Annotated[float, "where the first tier starts, in Hz"]
    num_bands: Annotated[str, "mel bands in each tier"]
    frame_length: Annotated[int, "samples in a frame"]
    hop_length: Annotated[int, "samples between frames"]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_piece(self.piece_seconds)
        require(0 < self.passband <= 1, "--passband must be above 0 and at most 1")
        require(16 <= self.frame_length <= MAX_FRAME, f"--frame-length must be 16 to {MAX_FRAME}")
        require(
            self.frame_length <= 16 * self.hop_length <= 16 * self.frame_length,
            "--hop-length must be from 1/16 of --frame-length to all of it",
        )
        require(
            self.sample_rate <= 1000 * self.hop_length, "--hop-length must be at least 1 ms long"
        )
        require(
            all(0 <= span.low < span.high <= self.sample_rate / 2 for span in self.spans),
            "--file-rates must rise, and their tiers lie between --low-freq and half --sample-rate",
        )
        require(
            all(s.filters(self.sample_rate, self.frame_length).any(0).all() for s in self.spans),
            "--num-bands is too many for this --frame-length: a band is empty",
        )

    @cached_property
    def spans(self) -> list[Span]:
        rates = counts("file-rates", self.file_rates, 384_000)
        bands = counts("num-bands", self.num_bands, 256)
        require(len(rates) == len(bands), "--file-rates and --num-bands must list as many numbers")
        edges = [self.low_freq, *(self.passband * rate / 2 for rate in rates)]
        return [Span(*ends, *rest) for ends, *rest in zip(pairwise(edges), bands, rates)]

    def spans_within(self, bandwidth: float) -> list[Span]:
        return [span for span in self.spans if span.file_rate <= 2 * bandwidth]


def check_piece(seconds: float) -> None:
    require(0.1 <= seconds <= 600, "--piece-seconds must be 0.1 to 600")


@cache
def counts(option: str, text: str, most: int = 10_000) -> list[int]:
    require(
        re.fullmatch(r"[1-9]\d{0,8}(,[1-9]\d{0,8}){0,31}", text, re.ASCII)
        and max(map(int, text.split(","))) <= most,
        f"--{option} must be at most 32 whole numbers from 1 to {most}, with commas between them, "
        f"not {text!r}",
    )
    return [int(number) for number in text.split(",")]


def prepare(samples: Array, length: int, gain_channels: int = 2) -> Array:
    """(channels, samples) without offset, mirrored to at least `length` samples.

    The first `gain_channels` get a peak of 1, unless they are all but dead beside the others.
    """
    # Taking the first sample off first keeps a large offset out of the float32 sum.
    scaled = np.subtract(samples, samples[:, :1]).astype(np.float32, copy=False)
    scaled -= scaled.mean(axis=1, keepdims=True)
    peaks = np.maximum(scaled.max(axis=1), -scaled.min(axis=1))
    scaled /= max(peaks[:gain_channels].max(), peaks.max() / HEADROOM) or 1
    lacking = length - samples.shape[1]
    return np.pad(scaled, ((0, 0), (0, lacking)), mode="symmetric") if lacking > 0 else scaled


def stft(samples: Array, length: int, hop: int) -> Array:
    """(..., frames, bins), of whole frames only: a cut edge would spread over all frequencies."""
    return np.concatenate([*spectra(samples, periodic_window("hann", length), hop, length)], -2)


def power(spectrum: Array, out: Array | None = None) -> Array:
    magnitudes = np.abs(spectrum, out=out)
    return np.square(magnitudes, out=magnitudes)


def spectrogram(signal: Array, length: int, hop: int) -> Array:
    """The power of `stft`, (frames, bins)."""
    powers = np.empty(((len(signal) - length) // hop + 1, length // 2 + 1), np.float32)
    done = 0
    for batch in spectra(signal, periodic_window("hann", length), hop, length):
        done += len(power(batch, powers[done : done + len(batch)]))
    return powers


def block_means(frames: Array, size: int) -> Array:
    """Means over runs of about `size` frames: (..., frames, bins) to (..., blocks, bins)."""
    count = max(frames.shape[-2] // size, 1)
    short, longer = divmod(frames.shape[-2], count)
    parts = np.split(frames, [longer * (short + 1)], axis=-2)
    runs = (
        part.reshape(*part.shape[:-2], -1, length, part.shape[-1])
        for part, length in zip(parts, (short + 1, short))
        if part.size
    )
    return np.concatenate([run.mean(axis=-2) for run in runs], axis=-2)


def lagged(frames: Array, lag: int) -> tuple[Array, Array]:
    """Pairs of rows `lag` apart, or as far apart as there are."""
    lag = min(lag, len(frames) - 1)
    return frames[lag:], frames[: len(frames) - lag]


def flatten(measures: Measures) -> Array:
    return np.concatenate([np.ravel(values) for values in measures.values()], dtype=np.float32)
