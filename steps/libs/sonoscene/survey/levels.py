"""A sound level meter on arrays: A, C and Fast weighting, after IEC 61672-1."""

from functools import cache

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array

LOW_POLES_HZ = np.array([20.598997, 20.598997, 107.65265, 737.86223])
HIGH_POLE_HZ = 12194.217
FAST_SECONDS = 0.125
STEPS_PER_SECOND = 1000  # of the Fast level
FULL_SCALE_SINE = 0.5  # its mean square


def a_weighting(hz: Array) -> Array:
    """The standard's gain, which is 1 at 1 kHz."""

    def gain(f: Array) -> Array:
        high_pass = np.prod(f[:, None] / np.hypot(f[:, None], LOW_POLES_HZ), axis=1)
        return high_pass / (f**2 + HIGH_POLE_HZ**2)

    return gain(hz) / gain(np.array([1000.0]))


def c_weighting(hz: Array) -> Array:
    def gain(f: Array | float) -> Array | float:
        return f**2 / (f**2 + LOW_POLES_HZ[0] ** 2) / (f**2 + HIGH_POLE_HZ**2)

    return np.asarray(gain(hz) / gain(1000.0))


@cache
def a_filter(rate: int) -> Array:
    """Second-order sections that follow the A weighting up to half the sample rate.

    The bilinear transform would lose 6 dB at 16 kHz at a rate of 48 kHz, and more at lower rates.
    So the poles are mapped directly, and two zeros are fitted to what remains.
    """
    poles = np.exp(-2 * np.pi * np.append(LOW_POLES_HZ, [HIGH_POLE_HZ] * 2) / rate)
    hz = np.append(1000, np.geomspace(100, rate / 2, 200))
    so_far = np.abs(scipy.signal.freqz_zpk([1] * 4, poles, 1, hz, fs=rate)[1])
    # The power gain of two zeros is a + 2b cos(w) + 2c cos(2w). Fit it by relative error.
    terms = np.cos(np.outer(2 * np.pi * hz / rate, range(3))) * [1, 2, 2]
    relative = terms * (so_far / a_weighting(hz))[:, None] ** 2
    a, b, c = np.linalg.lstsq(relative, np.ones(len(hz)))[0]
    zeros = [1] * 4 + sorted(np.roots([c, b, a, b, c]), key=abs)[:2]
    at_1_khz = np.abs(scipy.signal.freqz_zpk(zeros, poles, 1, [1000], fs=rate)[1][0])
    return scipy.signal.zpk2sos(zeros, poles, 1 / at_1_khz)


def decibels(energy: Array | float) -> Array:
    """The level of a mean square relative to a full-scale sine. No energy gives -inf."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.asarray(energy) / FULL_SCALE_SINE)


class LevelMeter:
    """Measures unbroken audio of which the first `pressure_channels` are sound pressure."""

    def __init__(self, rate: int, pressure_channels: int) -> None:
        self.rate, self.pressure_channels = rate, pressure_channels
        self.sections, self.decay = a_filter(rate), np.exp(-1 / (FAST_SECONDS * rate))
        self.steady = scipy.signal.sosfilt_zi(self.sections)[:, None]
        self.step = rate // STEPS_PER_SECOND
        self.ages = (1 - self.decay) * self.decay ** np.arange(self.step)[::-1]
        self.states: tuple[Array, Array] | None = None

    def weigh(self, samples: Array) -> tuple[Array, Array]:
        """The A-weighted (channels, samples), and each pressure channel's Fast mean squares."""
        # Both filters start as if the sound had been there before.
        a_state = self.states[0] if self.states else self.steady * samples[:, :1]
        weighted, a_state = scipy.signal.sosfilt(self.sections, samples, zi=a_state)
        energy = np.square(weighted[: self.pressure_channels])
        before = self.states[1] if self.states else energy[:, : self.rate // 8].mean(axis=1)
        fast = self.fast(energy, before)
        self.states = a_state, fast[:, -1]
        return weighted, fast

    def fast(self, energy: Array, before: Array) -> Array:
        """The exponential average at the end of each step. The first step takes the remainder."""
        first = (energy.shape[1] - 1) % self.step + 1
        steps = energy[:, first:].reshape(len(energy), -1, self.step) @ self.ages
        start = before * self.decay**first + energy[:, :first] @ self.ages[-first:]
        added = np.column_stack([start, steps])
        return scipy.signal.lfilter([1], [1, -(self.decay**self.step)], added)


def direction(products: Array) -> tuple[float, float, float]:
    """Azimuth and elevation in degrees, and diffuseness, from sums of products of W, Y, Z, X."""
    y, z, x = 2 * products[0, 1:] / np.trace(products)
    azimuth, elevation = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return azimuth, elevation, max(1 - float(np.linalg.norm([x, y, z])), 0)
