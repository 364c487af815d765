"""A sound level meter on arrays: A, C and Fast weighting, after IEC 61672-1."""

from functools import cache

import numpy as np

from sonoscene.arrays import Array
from sonoscene.survey.recursion import HighPassFilter, Sections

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
def a_filter(rate: int) -> Sections:
    """Sections that follow the A weighting up to half the sample rate.

    The bilinear transform would lose 6 dB at 16 kHz at a rate of 48 kHz, and more at lower rates.
    So the poles are mapped directly, and two zeros are fitted to what remains.
    """
    *low_poles, high_pole = np.exp(-2 * np.pi * np.append(LOW_POLES_HZ, HIGH_POLE_HZ) / rate)
    hz = np.append(1000, np.geomspace(100, rate / 2, 200))
    z = np.exp(2j * np.pi * hz / rate)
    so_far = np.abs((z - 1) ** 4 / np.prod(z[:, None] - [*low_poles, high_pole, high_pole], axis=1))
    # The power gain of two zeros is a + 2b cos(w) + 2c cos(2w). Fit it by relative error.
    terms = np.cos(np.outer(2 * np.pi * hz / rate, range(3))) * [1, 2, 2]
    relative = terms * (so_far / a_weighting(hz))[:, None] ** 2
    a, b, c = np.linalg.lstsq(relative, np.ones(len(hz)))[0]
    numerator = np.poly(sorted(np.roots([c, b, a, b, c]), key=abs)[:2]).real
    numerator /= so_far[0] * np.abs(np.polyval(numerator, z[0]))
    # In sections of first order, the poles near 0 Hz do not amplify rounding errors.
    high_passes = ((1, -1, 0, 1, -pole, 0) for pole in low_poles)
    return *high_passes, (*numerator, *np.poly([high_pole] * 2))


def decibels(energy: Array | float) -> Array:
    """The level of a mean square relative to a full-scale sine. No energy gives -inf."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.asarray(energy) / FULL_SCALE_SINE)


class LevelMeter:
    """Measures unbroken audio of which the first `pressure_channels` are sound pressure."""

    def __init__(self, rate: int, pressure_channels: int) -> None:
        self.rate, self.pressure_channels = rate, pressure_channels
        self.step, self.decay = rate // STEPS_PER_SECOND, np.exp(-1 / (FAST_SECONDS * rate))
        ages = (1 - self.decay) * self.decay ** np.arange(self.step)[::-1]
        self.ages = ages.astype(np.float32)
        self.decays = self.decay ** np.arange(0, rate, self.step)  # over each number of steps
        self.filter: HighPassFilter | None = None
        self.last_fast: Array | None = None

    def weigh(self, samples: Array) -> Array:
        """The A-weighted (channels, samples)."""
        self.filter = self.filter or HighPassFilter(a_filter(self.rate), samples[:, 0])
        return self.filter.filter(samples)

    def fast(self, weighted: Array) -> Array:
        """Each pressure channel's Fast mean square after each step of up to a second.

        The first step takes the remainder. It starts as if the sound had been there before.
        """
        energy = np.square(weighted[: self.pressure_channels])
        if self.last_fast is None:
            self.last_fast = energy[:, : self.rate // 8].mean(axis=1, dtype=float)
        first = (energy.shape[1] - 1) % self.step + 1
        steps = energy[:, first:].reshape(len(energy), -1, self.step) @ self.ages
        start = self.last_fast * self.decay**first + energy[:, :first] @ self.ages[-first:]
        decays = self.decays[: 1 + steps.shape[1]]
        fast = np.cumsum(np.column_stack([start, steps]) / decays, axis=1) * decays
        self.last_fast = fast[:, -1]
        return fast


def direction(products: Array) -> tuple[float, float, float]:
    """Azimuth and elevation in degrees, and diffuseness, from sums of products of W, Y, Z, X."""
    y, z, x = 2 * products[0, 1:] / np.trace(products)
    azimuth, elevation = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return azimuth, elevation, max(1 - float(np.linalg.norm([x, y, z])), 0)
