"""Measuring a chunk: its levels, and what a model and YAMNet make of each window."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sonoscene import config, registry
from sonoscene.arrays import Array
from sonoscene.audio.faults import StereoFault
from sonoscene.data.datadir import UNKNOWN
from sonoscene.errors import InputError
from sonoscene.pipeline.columns import Part
from sonoscene.pipeline.hearing import Heard, hear
from sonoscene.pipeline.model import Model
from sonoscene.survey.chunks import Chunk, Measured
from sonoscene.survey.metering import SECOND, Levels, WindowMeter
from sonoscene.survey.stretches import Stretch
from sonoscene.text import read_json

VERSION = 2  # raised when the same audio gives other numbers
GROUPED_BY = ("bands", "texture")
DROPOUT, ONE_SIDED_DROPOUT = "digital dropout", "dropout in one channel"


class Listener:
    def __init__(self, model: Model | None, sources: bool) -> None:
        self.model, self.sources = model, sources
        names = (*(() if model else GROUPED_BY), *["sources"] * sources)
        self.features = list(map(config.load_feature, names))
        self.scenes = model.scenes if model else []

    @property
    def identity(self) -> object:
        """All that decides the numbers, given the audio. Also fetches any weights."""
        further = [Part.current(feature).identity for feature in self.features]
        if self.model is None:
            return VERSION, further
        parts = [Part.current(part.feature, part.columns).identity for part in self.model.parts]
        version = registry.entry_of(self.model.classifier).version
        stored = {name: self.model.description.get(name) for name in ("sha256", "classifier")}
        return VERSION, further, parts, version, stored, self.model.temperature, self.scenes

    def measure(self, chunk: Chunk) -> Measured:
        """Damage ends the chunk, and goes in its notes with the number of its take."""
        rows: list[tuple[Any, ...]] = []
        notes: dict[str, Any] = {"faults": [], "dropouts": [], "damage": None}
        stretch = chunk.audio()
        meter = WindowMeter(stretch, chunk.phase)
        with stretch.stack:
            try:
                meter.begin(run_up := range(*chunk.edges[:2]))
                for block in stretch.blocks(run_up, meter.channels):
                    meter.push(block)
                for start, stop in pairwise(chunk.edges[1:]):
                    rows.append(self.measure_window(stretch, range(start, stop), meter, notes))
            except InputError as error:
                notes["damage"] = stretch.last_read, str(error)
        levels, clipped, known, probabilities, features, seconds = zip(*rows) if rows else [()] * 6
        return Measured(
            np.array(levels, float),
            np.array(clipped, bool),
            np.array(known, bool),
            np.array(probabilities, float),
            np.array(features, np.float16),
            np.array(list(map(len, seconds)), int),
            np.concatenate([np.zeros(0, SECOND), *seconds]),
            notes,
        )

    def measure_window(
        self, stretch: Stretch, span: range, meter: WindowMeter, notes: dict[str, Any]
    ) -> tuple[Any, ...]:
        meter.begin(span)
        parts, device = (self.model.parts, self.model.device) if self.model else ([], "cpu")
        heard = hear(parts, stretch, span, device, self.features, [meter])
        levels, seconds = meter.results() if heard.seconds else (Levels(), np.zeros(0, SECOND))
        faults = list(heard.faults)
        if heard.seconds and meter.dead_channel is not None:
            faults.append(StereoFault(meter.dead_channel))
        notes["faults"] += [(span.start, self.describe(fault)) for fault in faults]
        runs = {DROPOUT: meter.dropouts if heard.seconds else [span]}
        runs[ONE_SIDED_DROPOUT] = [] if faults else meter.one_sided_dropouts
        notes["dropouts"] += [(run.start, len(run), kind) for kind in runs for run in runs[kind]]
        features = np.concatenate([[], *(rows.mean(axis=0) for rows in heard.further)])
        return levels, meter.clipped, *self.judge(heard), features, seconds

    def judge(self, heard: Heard) -> tuple[bool, Array]:
        """Whether the sound is a known one, and each scene's probability."""
        if self.model is None:
            return bool(heard.further[0][:, 0].any()), np.zeros(0)
        scene, _, probabilities = self.model.predict(heard)
        return scene != UNKNOWN, np.array([probabilities.get(name, 0) for name in self.scenes])

    def describe(self, fault: StereoFault) -> str:
        return self.model.describe_fault(fault) if self.model else f"{fault}, which is made up for"


def run_plan(path: Path) -> None:
    """The work of one job."""
    plan = read_json(path)
    model = Model(Path(plan["model"]), plan["device"]) if plan["model"] else None
    listener = Listener(model, plan["sources"])
    for output, fields in plan["chunks"].items():
        listener.measure(Chunk(*fields)).write(Path(output))
