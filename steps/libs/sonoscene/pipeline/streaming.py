"""Features of an utterance of any length: one read of the audio feeds every feature type."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from sonoscene.arrays import Array
from sonoscene.audio import layouts
from sonoscene.audio.faults import StereoFault
from sonoscene.audio.sources import Source
from sonoscene.errors import require
from sonoscene.features.base import Feature, Framed, Pooled
from sonoscene.pipeline.framing import FramedTracks
from sonoscene.pipeline.pooling import Describer, Pooler

FAULT_SECONDS = 10  # of stereo that is judged at a time, where no pooled type sets the length


class Track(NamedTuple):
    blocks: Iterable[Array]  # the features, to be read once
    live: Array  # for each row, False if it is digital silence


class Extracted(NamedTuple):
    tracks: dict[Feature, dict[str, Track]]  # a lone track has the name ""
    faults: list[StereoFault]  # one for each piece that has one


class BlockConsumer(Protocol):
    channels: int  # how many of the audio's first channels it needs

    def push(self, block: Array) -> None: ...


def require_channels(feature: Feature, source: Source) -> None:
    needed = "stereo" if feature.channels == "stereo" else "Ambisonic audio"
    require(
        isinstance(feature, Pooled)
        or layouts.mixes(feature.channels, source.layout, source.channels),
        f"{source.name}: is {source.layout}, but {type(feature).__name__} features need {needed}",
    )


def extract(
    features: Sequence[Feature],
    source: Source,
    span: range,
    describer: Describer | None = None,
    others: Sequence[BlockConsumer] = (),
    find_faults: bool = False,
) -> Extracted:
    """`others` share the read. Faults are always found where a type is pooled."""
    framers: dict[Feature, FramedTracks] = {}
    by_piece: dict[float, list[Pooled]] = {}
    for feature in dict.fromkeys(features):
        require_channels(feature, source)
        if isinstance(feature, Framed):
            framers[feature] = FramedTracks(feature, source)
        elif isinstance(feature, Pooled):
            by_piece.setdefault(feature.piece_seconds, []).append(feature)
    if find_faults and not by_piece and source.layout == "stereo":
        by_piece[FAULT_SECONDS] = []
    describer = describer or Describer()
    poolers = [Pooler(own, source, seconds, describer) for seconds, own in by_piece.items()]

    consumers: list[BlockConsumer] = [*others, *framers.values(), *poolers]
    for block in source.blocks(span, max(consumer.channels for consumer in consumers)):
        for consumer in consumers:
            consumer.push(block)

    tracks = {
        feature: {name: Track(*made) for name, made in framer.close().items()}
        for feature, framer in framers.items()
    }
    for pooler in poolers:
        pooler.close()
        live = np.full(pooler.count, pooler.seconds > 0)
        tracks |= {feature: {"": Track(pooler.blocks(feature), live)} for feature in pooler.rows}
    return Extracted(tracks, poolers[0].faults if poolers else [])
