"""The levels and the direction of each window, measured as its blocks are read for the model."""

from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.audio import faults, layouts
from sonoscene.survey import levels
from sonoscene.survey.spectrogram import Spectrogram
from sonoscene.survey.stretches import Stretch

CLIPPED = 0.9999  # the largest 16-bit sample is above this
NEARLY_CLIPPED = 0.97  # and the largest mu-law one above this


class Levels(NamedTuple):
    """dB relative to a full-scale sine, without dropouts or a dead channel."""

    laeq: float = np.nan
    la10: float = np.nan
    la90: float = np.nan
    seconds: float = 0  # that they were measured in
    direction: tuple[float, float, float] | None = None
    dead_channel: int | None = None


class WindowMeter:
    def __init__(self, stretch: Stretch, spectrogram: Spectrogram) -> None:
        self.stretch, self.spectrogram = stretch, spectrogram
        spatial = layouts.mixes("first_order", stretch.layout, stretch.channels)
        self.matrix: Array = spatial.get("", np.eye(stretch.channels))
        self.channels = len(self.matrix)
        self.pressure_channels = layouts.pressure_channels(stretch.layout)
        self.meter = levels.LevelMeter(stretch.rate, self.pressure_channels)
        self.begin(0)

    def begin(self, position: int) -> None:
        """Start a window at a sample of the stretch."""
        self.position, self.measured, self.clipped = position, 0, False
        self.products = np.zeros((self.channels, self.channels))
        self.readings: list[Array] = []
        self.dropouts: list[range] = []  # of the stretch's samples
        self.one_sided_dropouts: list[range] = []

    def push(self, block: Array) -> None:
        rate, samples = self.stretch.rate, layouts.mix(self.matrix, block)
        self.clipped = self.clipped or clips(block[: self.channels])
        start = self.stretch.time_of(self.position)
        self.spectrogram.add(samples[: self.pressure_channels], rate, start)
        runs = faults.dropout_runs(samples[: self.pressure_channels], rate)
        self.dropouts += [range(*run) for run in (runs + self.position).tolist()]
        # Cut out, and not just skipped, so that the Fast level never decays into them.
        live = np.hstack(faults.between(runs, samples))
        if self.stretch.layout == "stereo":
            self.fill_from_other_side(live)
        if live.size:
            weighted, readings = self.meter.weigh(live)
            self.products += weighted @ weighted.T
            self.readings.append(readings)
        self.measured += live.shape[1]
        self.position += block.shape[1]

    def fill_from_other_side(self, pair: Array) -> None:
        for side in (0, 1):
            for first, last in faults.zero_runs(pair[side, None], self.stretch.rate).tolist():
                pair[side, first:last] = pair[1 - side, first:last]
                self.one_sided_dropouts.append(range(self.position + first, self.position + last))

    def levels(self) -> Levels:
        if not self.measured:
            return Levels()
        energies = self.products.diagonal()[: self.pressure_channels] / self.measured
        dead = faults.dead_channel(energies)
        live = [channel for channel in range(len(energies)) if channel != dead]
        fast = np.hstack(self.readings)[live].mean(axis=0)
        mean_squares = [energies[live].mean(), *np.percentile(fast, [90, 10])]
        laeq, la10, la90 = levels.decibels(np.array(mean_squares)).tolist()
        direction = levels.direction(self.products) if self.channels == 4 else None
        return Levels(laeq, la10, la90, self.measured / self.stretch.rate, direction, dead)


def clips(samples: Array) -> bool:
    """Whether samples reach full scale or have a flat peak near it. Floats may pass it unharmed."""
    peak = max(samples.max(), -samples.min())
    if peak < NEARLY_CLIPPED or CLIPPED <= peak <= 1:
        return bool(peak >= CLIPPED)
    at_peak = np.abs(samples) == peak
    return bool((at_peak[:, 2:] & at_peak[:, 1:-1] & at_peak[:, :-2]).any())
