"""The features of some audio that a model has not stored, and what is wrong with that audio."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array, Rows, side_by_side, without_silence
from sonoscene.audio import faults, layouts
from sonoscene.audio.sources import Source
from sonoscene.errors import require
from sonoscene.features.base import Feature
from sonoscene.pipeline import streaming
from sonoscene.pipeline.columns import Part
from sonoscene.pipeline.pooling import Describer
from sonoscene.pipeline.spool import Spool


class Heard(NamedTuple):
    tracks: list[Rows]  # without digital silence; none if the input is dead
    faults: list[faults.StereoFault]
    seconds: float  # of sound; 0 if the input is dead
    further: list[Array]  # the rows of any further pooled types


class SoundCounter:
    """Counts the samples that are not digital silence, and notices a dead input."""

    def __init__(self, source: Source) -> None:
        self.channels, self.rate = layouts.pressure_channels(source.layout), source.rate
        self.samples, self.dead = 0, True

    def push(self, block: Array) -> None:
        pressure = block[: self.channels]
        self.samples += block.shape[1] - np.diff(faults.zero_runs(pressure, self.rate)).sum()
        self.dead = self.dead and faults.is_dead_input(pressure)


def hear(
    parts: Sequence[Part],
    source: Source,
    span: range,
    device: str,
    further: Sequence[Feature] = (),
    others: Sequence[streaming.BlockConsumer] = (),
) -> Heard:
    """The parts side by side. `further` types share the work, and `others` the read."""
    features, counter = [part.feature for part in parts], SoundCounter(source)
    made, found = streaming.extract(
        [*features, *further], source, span, Describer(device), [counter, *others], find_faults=True
    )
    own = {feature: made[feature] for feature in features}
    names = own[features[0]] if features and not counter.dead else ()
    tracks = [paste_track(parts, own, name, source.name) for name in names]
    rows = [np.vstack(list(made[feature][""].blocks)) for feature in further]
    return Heard(tracks, found, 0 if counter.dead else counter.samples / source.rate, rows)


def paste_track(
    parts: Sequence[Part], made: dict[Feature, dict[str, streaming.Track]], name: str, audio: str
) -> Rows:
    require(
        all(name in own for own in made.values()),
        f"{audio}: the model's feature types give different tracks of stereo audio",
    )
    rows = {feature: Spool(own[name].blocks) for feature, own in made.items()}
    require(
        len(set(map(len, rows.values()))) == 1,
        f"{audio}: the model's feature types give unequal numbers of frames",
    )
    pasted = Spool(side_by_side([(rows[part.feature], part.columns) for part in parts]))
    return without_silence(pasted, np.all([own[name].live for own in made.values()], axis=0))
