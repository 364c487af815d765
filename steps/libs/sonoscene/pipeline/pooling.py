"""Cutting audio into pieces of some seconds, which pooled feature types describe."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from sonoscene.arrays import Array, blocks
from sonoscene.audio import content, faults, layouts
from sonoscene.audio.faults import StereoFault
from sonoscene.audio.hole_filling import fill_holes
from sonoscene.audio.sources import Source
from sonoscene.errors import require
from sonoscene.features.base import Pooled
from sonoscene.features.piece import Piece
from sonoscene.pipeline.spool import Spool

PASSBAND = 0.9  # of half a sample rate: what resamplers leave intact
LEAST_BANDWIDTH = 4000  # audio that has less is still judged by the first tiers
HIGHEST_FILLED_HZ = 9000  # holes that begin higher spare the tiers below them


class Describer:
    """Holds pieces, of any utterances, until their type has a batch of them."""

    def __init__(self, device: str = "auto") -> None:
        self.device = device
        self.waiting: dict[Pooled, list[tuple[Piece | None, Spool]]] = defaultdict(list)

    def add(self, feature: Pooled, piece: Piece | None, rows: Spool) -> None:
        """`rows` will get the piece's row. Without a piece, that has no tier filled."""
        self.waiting[feature].append((piece, rows))
        if len(self.waiting[feature]) >= feature.batch_size(self.device):
            self.describe_waiting(feature)

    def describe_waiting(self, feature: Pooled) -> None:
        waiting = self.waiting.pop(feature, [])
        pieces = [piece for piece, _ in waiting if piece]
        described = iter(feature.describe_pieces(pieces, self.device) if pieces else [])
        for piece, rows in waiting:
            rows.append(as_row(feature, next(described) if piece else []))


class Pooler:
    """Takes blocks of audio, cuts out digital silence, and describes each piece once it is whole.

    A dead or inverted stereo channel is made up for. Pieces are cut before resampling, so that all
    types give the same rows.
    """

    def __init__(
        self, features: Sequence[Pooled], source: Source, piece_seconds: float, describer: Describer
    ) -> None:
        self.rate, self.layout, self.describer = source.rate, source.layout, describer
        self.pressure_channels = layouts.pressure_channels(source.layout)
        # Without its channels a type still gives a row for each piece, with no tier filled.
        self.mixes = {
            feature: layouts.mixes(feature.channels, source.layout, source.channels).get("")
            for feature in features
        }
        needs = [matrix.shape[1] for matrix in self.mixes.values() if matrix is not None]
        self.channels = max([self.pressure_channels, *needs])
        self.piece = max(round(piece_seconds * source.rate), 1)
        self.pending: list[Array] = []
        self.rows = {feature: Spool() for feature in features}
        self.faults: list[StereoFault] = []
        self.count = 0  # of the pieces
        self.seconds = 0.0  # of anything but digital silence

    def push(self, block: Array) -> None:
        silences = faults.zero_runs(block[: self.pressure_channels], self.rate)
        self.pending += faults.between(silences, block[: self.channels])
        # The last piece takes in a remainder of under half a piece.
        while sum(part.shape[1] for part in self.pending) >= 1.5 * self.piece:
            self.describe(self.take_piece())

    def take_piece(self) -> Array:
        parts, lacking = [], self.piece
        while lacking > self.pending[0].shape[1]:
            parts.append(self.pending.pop(0))
            lacking -= parts[-1].shape[1]
        last, self.pending[0] = np.hsplit(self.pending[0], [lacking])
        return np.hstack([*parts, last])

    def close(self) -> None:
        rest, self.pending = np.hstack(self.pending), []
        self.describe(rest)

    def describe(self, piece: Array) -> None:
        if self.layout == "stereo" and (fault := faults.find_stereo_fault(piece, self.rate)):
            self.faults.append(fault)
            piece = fault.repair(piece)
        sound = Sound(piece, self.rate)
        for feature, matrix in self.mixes.items():
            own = sound.piece_for(feature, matrix) if matrix is not None and piece.size else None
            self.describer.add(feature, own, self.rows[feature])
        self.count += 1
        self.seconds += piece.shape[1] / self.rate

    def blocks(self, feature: Pooled) -> Iterator[Array]:
        """Its last pieces may wait for a fuller batch until this is read."""
        self.describer.describe_waiting(feature)
        yield from blocks(self.rows[feature], 256)


class Sound:
    """All the channels of a piece, from which each feature type gets its own."""

    def __init__(self, samples: Array, rate: int) -> None:
        self.samples, self.rate = samples, rate
        self.pieces: dict[tuple[str, bool], Piece | None] = {}

    @cached_property
    def content(self) -> content.Content:
        return content.inspect(self.samples[0], self.rate)

    def piece_for(self, feature: Pooled, matrix: Array) -> Piece | None:
        key = feature.channels, feature.judge_content
        if key not in self.pieces:
            piece = Piece(layouts.mix(matrix, self.samples), self.rate, self.rate / 2)
            self.pieces[key] = self.judged(piece, key[0]) if feature.judge_content else piece
        return self.pieces[key]

    def judged(self, piece: Piece, channels: str) -> Piece | None:
        """With the bandwidth that it really has, and not at all if it only seems to be stereo."""
        if channels == "stereo" and content.is_mono(self.samples):
            return None
        top, has_holes = self.content
        piece.bandwidth = min(max(top / PASSBAND, LEAST_BANDWIDTH), piece.bandwidth)
        if channels == "mono" and has_holes and top < HIGHEST_FILLED_HZ:
            piece.repair = fill_holes
        return piece


def as_row(feature: Pooled, tiers: list[Array]) -> Array:
    """Each tier after a flag of 1, then zeros for those that are lacking: (1, dim)."""
    widths, stated = list(map(np.size, tiers)), list(feature.tiers.values())
    require(
        widths == stated[: len(widths)],
        f"{type(feature).__name__}.describe gave tiers of {widths} values, and states {stated}",
    )
    filled = np.concatenate([[], *(np.append(1, tier) for tier in tiers)])
    return np.append(filled, np.zeros(feature.dim - len(filled)))[None]
