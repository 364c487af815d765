"""The scene, the levels and the direction of each window of a survey."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoscene import layouts
from sonoscene.arrays import Array
from sonoscene.features import dsp
from sonoscene.model import Model
from sonoscene.survey import levels
from sonoscene.survey.stretches import Stretch

CLIPPED = 0.9999  # the largest 16-bit sample is above this
NEARLY_CLIPPED = 0.97  # and the largest mu-law one above this
SPECTROGRAM_COLUMNS = 1200
SPECTROGRAM_HZ = np.geomspace(60, 20_000, 66)


@dataclass
class Window:
    start: float  # seconds into the survey
    end: float
    file: Path
    scene: str
    probability: float
    laeq: float  # dB relative to a full-scale sine
    la10: float
    la90: float
    clipped: bool
    direction: tuple[float, float, float] | None
    smoothed_scene: str = ""
    uncertain: bool = False


class Spectrogram:
    """Mean band energies in a fixed number of columns, however long the survey is."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        count = int(np.clip(seconds * 2, 1, SPECTROGRAM_COLUMNS))
        self.sums, self.counts = np.zeros((count, len(SPECTROGRAM_HZ) - 2)), np.zeros(count)
        self.filters: dict[int, Array] = {}

    def add(self, samples: Array, rate: int, start: float) -> None:
        size = 1 << round(np.log2(rate / 6))
        if samples.shape[1] < size:
            return
        if rate not in self.filters:
            # The mean of a band's bins, times its width: narrow bands then show no stripes.
            bands = dsp.triangles(SPECTROGRAM_HZ, rate, size)
            widths = SPECTROGRAM_HZ[2:] - SPECTROGRAM_HZ[:-2]
            self.filters[rate] = bands / (bands.sum(axis=0) + 1e-9) * widths * 8 / 3 / size / rate
        batches = dsp.spectra(samples, dsp.periodic_window("hann", size), size, size)
        powers = np.vstack([np.mean(np.abs(batch) ** 2, axis=0) for batch in batches])
        times = start + (np.arange(len(powers)) + 0.5) * size / rate
        columns = (times / self.seconds * len(self.counts)).astype(int)
        np.add.at(self.sums, columns, powers @ self.filters[rate])
        np.add.at(self.counts, columns, 1)

    def levels(self) -> Array:
        """dB relative to a full-scale sine, (columns, bands). NaN in gaps."""
        with np.errstate(invalid="ignore"):
            return levels.decibels(self.sums / self.counts[:, None] + 1e-20)


class Listener:
    """Measures the blocks of a stretch as they are read for the model."""

    def __init__(self, stretch: Stretch, spectrogram: Spectrogram) -> None:
        self.stretch, self.spectrogram = stretch, spectrogram
        spatial = layouts.mixes("first_order", stretch.layout, stretch.channels)
        self.matrix: Array = spatial.get("", np.eye(stretch.channels))
        self.pressure_channels = layouts.pressure_channels(stretch.layout)
        self.meter = levels.LevelMeter(stretch.rate, self.pressure_channels)
        self.position = 0
        self.reset()

    def reset(self) -> None:
        self.products = np.zeros((len(self.matrix),) * 2)
        self.readings: list[Array] = []
        self.heard = self.clipped = False

    def push(self, block: Array) -> None:
        samples = layouts.mix(self.matrix, block)
        pressure, rate = samples[: self.pressure_channels], self.stretch.rate
        weighted, readings = self.meter.weigh(samples)
        self.products += weighted @ weighted.T
        self.readings.append(readings)
        self.heard = self.heard or bool(pressure.any())
        self.clipped = self.clipped or clips(block[: len(self.matrix)])
        self.spectrogram.add(pressure, rate, self.stretch.start + self.position / rate)
        self.position += block.shape[1]

    def window(self, model: Model, span: range) -> tuple[Window, list[float]]:
        """One window, and each scene's probability in it."""
        self.reset()
        stretch, prediction = self.stretch, model.predict(self.stretch, span, [self])
        energy = self.products.diagonal()[: self.pressure_channels].mean() / len(span)
        energies = np.append(energy, np.percentile(np.concatenate(self.readings), [90, 10]))
        laeq, la10, la90 = levels.decibels(energies * self.heard).tolist()
        window = Window(
            stretch.start + span.start / stretch.rate,
            stretch.start + span.stop / stretch.rate,
            stretch.paths[stretch.number_at(span.start)],
            prediction.scene,
            prediction.probability,
            laeq,
            la10,
            la90,
            self.clipped,
            levels.direction(self.products) if self.heard and len(self.matrix) == 4 else None,
        )
        return window, [prediction.probabilities.get(scene, 0) for scene in model.scenes]


def clips(samples: Array) -> bool:
    """Whether samples reach full scale or have a flat peak near it. Floats may pass it unharmed."""
    peak = max(samples.max(), -samples.min())
    if peak < NEARLY_CLIPPED or CLIPPED <= peak <= 1:
        return bool(peak >= CLIPPED)
    at_peak = np.abs(samples) == peak
    return bool((at_peak[:, 2:] & at_peak[:, 1:-1] & at_peak[:, :-2]).any())


def smooth(
    windows: list[Window], probabilities: Array, scenes: list[str], span: int, sure: float
) -> None:
    """Give each window of a stretch the likeliest scene of the `span` windows around it.

    It is uncertain if that scene's probability is under `sure`, both there and in the window.
    """
    # Mirrored ends leave the first and last windows their own say.
    padded = np.pad(probabilities, ((span // 2,) * 2, (0, 0)), mode="symmetric")
    sums = dsp.filter_rows(padded, np.ones((1, span)))
    for window, own, around in zip(windows, probabilities, sums):
        best = around.argmax()
        window.smoothed_scene = scenes[best] if own.any() else window.scene
        window.uncertain = own.any() and max(own[best], around[best] / around.sum()) < sure
