"""Finding the same audio under two names, even at another gain, rate or codec."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from sonoscene import audio, layouts
from sonoscene.arrays import Array

RATE = 4000
EXCERPT = 2048  # samples at that rate
SEARCH_SECONDS = 30  # for the first excerpt that is not digital silence
KEY_BINS = slice(64, 832, 4)
SAME_PHASES, SAME_WAVE = 0.5, 0.9


class Sample(NamedTuple):
    """What is kept of each recording to find candidates."""

    path: Path
    layout: str
    seconds: float
    key: Array


def excerpt(source: audio.Source, start: float) -> Array:
    """The spectrum of half a second of the first sound from `start` on."""
    matrix = layouts.mixes("mono", source.layout, source.channels)[""]
    for begin in np.arange(start, min(start + SEARCH_SECONDS, source.seconds), EXCERPT / RATE):
        span = source.span(begin, min(begin + EXCERPT / RATE, source.seconds))
        samples = layouts.mix(matrix, source.read(span, matrix.shape[1]))[0]
        if samples.any():
            wave = soxr.resample(samples, source.rate, RATE)[:EXCERPT]
            return np.fft.rfft(wave * np.hanning(len(wave)), EXCERPT)[10:900]
    return np.zeros(890, complex)


def unit(spectrum: Array) -> Array:
    return spectrum / max(np.linalg.norm(spectrum), 1e-30)


def phases(spectrum: Array) -> Array:
    """Without magnitudes, two recordings of the same hum or tone do not look alike."""
    return unit(np.exp(1j * np.angle(spectrum)) * (spectrum != 0))


def sample(source: audio.Source) -> Sample:
    key = phases(excerpt(source, 0)[KEY_BINS]).astype(np.complex64).view(np.float32)
    return Sample(Path(source.name), source.layout, source.seconds, key)


def sound_alike(one: Sample, other: Sample) -> bool:
    with audio.open_file(one.path, one.layout) as a, audio.open_file(other.path, other.layout) as b:
        starts = np.arange(3) * round(min(a.seconds, b.seconds) / 3, 1)
        pairs = [
            (excerpt(a, start), excerpt(b, start))
            for start in starts[starts < min(a.seconds, b.seconds)]
        ]
    return all(
        np.vdot(phases(x), phases(y)).real > SAME_PHASES
        and np.vdot(unit(x), unit(y)).real > SAME_WAVE
        for x, y in pairs
        if x.any() and y.any()
    )


def find(samples: Sequence[Sample], sides: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pairs of recordings on different sides that start together and sound the same."""
    keys, side_of = np.array([sample.key for sample in samples]), np.array(sides)
    for start in range(0, len(keys), 256):
        for row, column in np.argwhere(keys[start : start + 256] @ keys[start:].T > SAME_PHASES):
            one, other = start + row, start + column
            apart = one < other and side_of[one] != side_of[other]
            if apart and sound_alike(samples[one], samples[other]):
                yield one, other
