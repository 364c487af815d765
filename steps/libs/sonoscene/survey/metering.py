"""The levels and the direction of each window, and of each second in it."""

from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.audio import faults, layouts
from sonoscene.audio.sources import Source
from sonoscene.survey import levels
from sonoscene.survey.third_octaves import THIRD_OCTAVES, SpectrumMeter

CLIPPED = 0.9999  # the largest 16-bit sample is above this
NEARLY_CLIPPED = 0.97  # and the largest mu-law one above this
WINDOW_READINGS, KEPT_READINGS = 100, 20  # of the Fast level, in a second
BATCH_SAMPLES = 2**19  # that are filtered and transformed together

# What is kept of each second, or of the part of one that lies in a window. Levels are in dB.
SECOND = np.dtype(
    [
        ("start", "f4"),  # seconds into its window
        ("length", "f4"),
        ("measured", "f4"),  # the seconds that are no dropout
        *[(name, "f4") for name in ("laeq", "lceq", "lzeq", "lafmax")],
        ("bands", "f2", len(THIRD_OCTAVES)),
        ("fast", "f2", KEPT_READINGS),  # NaN past the measured time
    ]
)


class Levels(NamedTuple):
    """dB relative to a full-scale sine, without dropouts or a dead channel."""

    laeq: float = np.nan
    la10: float = np.nan
    la90: float = np.nan
    lafmax: float = np.nan
    measured_seconds: float = 0
    azimuth: float = np.nan
    elevation: float = np.nan
    diffuseness: float = np.nan


class Reading(NamedTuple):
    """The mean squares of up to a second, with a row for each pressure channel."""

    span: range
    measured: int  # samples
    a: Array
    spectral: Array
    fast: Array


class WindowMeter:
    """Takes a window's blocks as they are read for its features."""

    def __init__(self, source: Source, phase: int = 0) -> None:
        """`phase` is the sample of its stretch at which the source begins."""
        self.rate, self.layout, self.phase = source.rate, source.layout, phase
        spatial = layouts.mixes("first_order", source.layout, source.channels)
        self.matrix: Array = spatial.get("", np.eye(source.channels))
        self.channels = len(self.matrix)
        self.pressure_channels = layouts.pressure_channels(source.layout)
        self.meter = levels.LevelMeter(source.rate, self.pressure_channels)
        self.spectrum = SpectrumMeter(source.rate)
        self.waiting: dict[range, Array] = {}  # each second's samples, less its dropouts
        self.begin(range(0))

    def begin(self, window: range) -> None:
        self.measure_waiting()
        self.window, self.position, self.clipped = window, window.start, False
        self.pending = np.zeros((self.channels, 0), np.float32)
        self.products = np.zeros((self.channels, self.channels))
        self.readings: list[Reading] = []
        self.dropouts: list[range] = []  # of the source's samples
        self.one_sided_dropouts: list[range] = []

    def push(self, block: Array) -> None:
        self.clipped = self.clipped or clips(block[: self.channels])
        self.pending = np.hstack([self.pending, layouts.mix(self.matrix, block)])
        while self.position < self.window.stop:
            to_next_second = self.rate - (self.phase + self.position) % self.rate
            count = min(to_next_second, self.window.stop - self.position)
            if count > self.pending.shape[1]:
                break
            self.take(self.pending[:, :count])
            self.pending, self.position = self.pending[:, count:], self.position + count

    def take(self, samples: Array) -> None:
        span = range(self.position, self.position + samples.shape[1])
        runs = faults.dropout_runs(samples[: self.pressure_channels], self.rate)
        self.dropouts += [range(*run) for run in (runs + self.position).tolist()]
        # Cut out, and not just skipped, so that the Fast level never decays into them.
        live = np.hstack(faults.between(runs, samples)) if len(runs) else samples
        if not live.size:
            return
        if self.layout == "stereo":
            self.fill_from_other_side(live)
        self.waiting[span] = live
        if len(self.waiting) * self.rate >= BATCH_SAMPLES:
            self.measure_waiting()

    def measure_waiting(self) -> None:
        if not self.waiting:
            return
        waiting, self.waiting = self.waiting, {}
        seconds = list(waiting.values())
        spectra = self.spectrum.energies([live[: self.pressure_channels] for live in seconds])
        ends = np.cumsum([live.shape[1] for live in seconds])
        a_weighted = np.hsplit(self.meter.weigh(np.hstack(seconds)), ends[:-1])
        for span, weighted, spectral in zip(waiting, a_weighted, spectra):
            products = np.vecdot(weighted[:, None], weighted).astype(float)
            self.products += products
            count, fast = weighted.shape[1], self.meter.fast(weighted)
            a = products.diagonal()[: self.pressure_channels] / count
            self.readings.append(Reading(span, count, a, spectral, fast))

    def fill_from_other_side(self, pair: Array) -> None:
        for side in (0, 1):
            for first, last in faults.zero_runs(pair[side, None], self.rate).tolist():
                pair[side, first:last] = pair[1 - side, first:last]
                self.one_sided_dropouts.append(range(self.position + first, self.position + last))

    @property
    def dead_channel(self) -> int | None:
        return faults.dead_channel(self.products.diagonal()[: self.pressure_channels])

    def results(self) -> tuple[Levels, Array]:
        """The window's levels, and a SECOND for each of its seconds that has sound."""
        self.measure_waiting()
        seconds = np.zeros(len(self.readings), SECOND)
        if not self.readings:
            return Levels(), seconds
        shares = (np.arange(self.pressure_channels) != self.dead_channel).astype(float)
        shares /= shares.sum()
        spans, counts = zip(*(reading[:2] for reading in self.readings))
        a = np.array([reading.a for reading in self.readings]) @ shares
        spectral = levels.decibels(shares @ [reading.spectral for reading in self.readings] + 1e-30)
        fast = [shares @ reading.fast for reading in self.readings]
        seconds["start"] = [(span.start - self.window.start) / self.rate for span in spans]
        seconds["length"] = [len(span) / self.rate for span in spans]
        seconds["measured"] = np.array(counts) / self.rate
        seconds["laeq"] = levels.decibels(a)
        seconds["lceq"], seconds["lzeq"] = spectral.T[:2]
        seconds["bands"] = spectral[:, 2:]
        seconds["lafmax"] = levels.decibels(np.array([own.max() for own in fast]))
        seconds["fast"] = np.nan
        for kept, own in zip(seconds["fast"], fast):
            readings = self.thinned(own, KEPT_READINGS)
            kept[: len(readings)] = levels.decibels(readings)
        often = np.concatenate([self.thinned(own, WINDOW_READINGS) for own in fast])
        mean_squares = [np.average(a, weights=counts), *np.percentile(often, [90, 10])]
        laeq, la10, la90 = levels.decibels(np.array(mean_squares)).tolist()
        broadband = laeq, la10, la90, float(seconds["lafmax"].max()), sum(counts) / self.rate
        if self.channels == 4:
            return Levels(*broadband, *levels.direction(self.products)), seconds
        return Levels(*broadband), seconds

    def thinned(self, fast: Array, per_second: int) -> Array:
        """Each reading is from the middle of the time that it stands for."""
        count = max(round(len(fast) * self.meter.step * per_second / self.rate), 1)
        return fast[((np.arange(min(count, per_second)) + 0.5) * len(fast) / count).astype(int)]


def clips(samples: Array) -> bool:
    """Whether samples reach full scale or have a flat peak near it. Floats may pass it unharmed."""
    peak = max(samples.max(), -samples.min())
    if peak < NEARLY_CLIPPED or CLIPPED <= peak <= 1:
        return bool(peak >= CLIPPED)
    at_peak = np.abs(samples) == peak
    return bool((at_peak[:, 2:] & at_peak[:, 1:-1] & at_peak[:, :-2]).any())
