"""Faults in the samples themselves: dropouts, a dead input, and a dead or inverted channel."""

from functools import cache
from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array

MIN_SILENCE_SECONDS = 0.01  # quiet 16-bit audio has shorter runs of zeros
MIN_STUCK_SECONDS = 0.1
DITHER = 2**-15
NEAR_FULL_SCALE = 0.9  # where samples that stay the same are clipped
DEAD_RATIO = 10 ** (-25 / 10)  # a head shades one ear by less
POLARITY_FRAME_SECONDS = 0.05
POLARITY_BINS = slice(2, 16)  # 40 to 300 Hz, where two microphones of a pair agree
POLARITY_FRAMES = 200
MIN_CORRELATION, STRONG_CORRELATION = 0.05, 0.5
SIDES = ("left", "right")


def zero_runs(samples: Array, rate: int) -> Array:
    """The starts and ends, (runs, 2), of digital silence in (channels, samples)."""
    least = min(round(MIN_SILENCE_SECONDS * rate), samples.shape[1] or 1)
    if samples[0, ::least].all():
        return np.zeros((0, 2), int)
    return long_runs((samples == 0).all(axis=0), least)


def long_runs(marked: Array, least: int) -> Array:
    runs = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= least]


def dropout_runs(samples: Array, rate: int) -> Array:
    """Digital silence, and longer runs in which the input is stuck or holds only dither."""
    least = round(MIN_STUCK_SECONDS * rate)
    probes = samples[0, :: least // 2]
    if not ((np.abs(probes) <= DITHER).any() or (np.diff(probes) == 0).any()):
        return zero_runs(samples, rate)
    sizes = np.abs(samples)
    stuck = (np.diff(samples, prepend=samples[:, :1]) == 0) & (sizes < NEAR_FULL_SCALE)
    dead = (stuck | (sizes == DITHER) | (sizes == 0)).all(axis=0)
    runs = long_runs(dead, round(MIN_SILENCE_SECONDS * rate))
    # A block's edge may have cut a long run short.
    is_long = (runs[:, 1] - runs[:, 0] >= least) | (runs[:, 0] == 0) | (runs[:, 1] == len(dead))
    marked = np.zeros(len(dead), bool)
    for start, end in (*runs[is_long], *zero_runs(samples, rate)):
        marked[start:end] = True
    return long_runs(marked, 1)


def between(runs: Array, samples: Array) -> list[Array]:
    """The stretches of (channels, samples) outside some runs."""
    return np.split(samples, runs.ravel(), axis=1)[::2]


def is_dead_input(samples: Array) -> bool:
    """Whether (channels, samples) is only an offset, or the dither of 16-bit silence."""
    if (samples == samples[:, :1]).all():
        return True
    return not ((samples != 0) & (np.abs(samples) != DITHER)).any()


class StereoFault(NamedTuple):
    dead: int | None = None  # the channel; None if one is inverted instead

    def __str__(self) -> str:
        if self.dead is None:
            return "one channel's polarity is inverted"
        return f"the {SIDES[self.dead]} channel is dead"

    def repair(self, pair: Array) -> Array:
        """The live channel on both sides, or the right one turned over."""
        if self.dead is None:
            return pair * np.array([[1], [-1]], pair.dtype)
        return pair[[1 - self.dead] * 2]


def dead_channel(energies: Array) -> int | None:
    """Which of two channels is all but silent beside the other."""
    return int(energies.argmin()) if energies.min() < DEAD_RATIO * energies.max() else None


def find_stereo_fault(pair: Array, rate: int) -> StereoFault | None:
    """Judge (2, samples), best some seconds of it."""
    size = round(POLARITY_FRAME_SECONDS * rate)
    count = pair.shape[1] // size
    if count == 0:
        return None
    frames = pair[:, : count * size].reshape(2, count, size)[:, :: -(-count // POLARITY_FRAMES)]
    # The steps between samples ignore an offset, and wind on one microphone.
    steps = np.diff(frames).reshape(2, -1)
    energies = np.vecdot(steps, steps).astype(float)
    if (dead := dead_channel(energies)) is not None:
        return StereoFault(dead)
    if not energies.all():
        return None
    bass = bass_correlation(frames)
    beyond_chance = max(MIN_CORRELATION, 4 / np.sqrt(frames.shape[1] * POLARITY_BINS.stop))
    if abs(bass) > beyond_chance:
        return StereoFault() if bass < 0 else None
    left, right = (frames - frames.mean(axis=2, keepdims=True)).reshape(2, -1)
    overall = float(left @ right) / np.sqrt(float(left @ left) * float(right @ right))
    return StereoFault() if overall < -STRONG_CORRELATION else None


def bass_correlation(frames: Array) -> float:
    """The mean over low bins of Re E[L R*] / sqrt(E|L|² E|R|²), from (2, frames, samples)."""
    left, right = (frames @ bass_basis(frames.shape[2])).astype(float).view(complex)
    cross = (left * right.conj()).real.sum(axis=0)
    scale = np.linalg.norm(left, axis=0) * np.linalg.norm(right, axis=0)
    return float(np.mean(cross / (scale + 1e-30)))


@cache
def bass_basis(size: int) -> Array:
    """A Hann window and a DFT of those few bins: (samples, real and imaginary part of each)."""
    turns = np.outer(np.arange(size), np.arange(size)[POLARITY_BINS]) / size
    basis = np.hanning(size)[:, None] * np.exp(-2j * np.pi * turns)
    return basis.astype(np.complex64).view(np.float32)
