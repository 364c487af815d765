"""Features of an utterance of any length: one read of the audio feeds every feature type."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import soxr

from sonoscene import layouts
from sonoscene.arrays import Array, blocks
from sonoscene.audio import Source
from sonoscene.errors import require
from sonoscene.features.base import Feature, Framed, Pooled
from sonoscene.spool import Spool

MIN_SILENCE_SECONDS = 0.01  # quiet 16-bit audio has shorter runs of zeros


class Extracted(NamedTuple):
    blocks: Iterable[Array]  # the features, to be read once
    live: Array  # for each row, False if it is digital silence


class Listener(Protocol):
    matrix: Array  # makes the channels that it needs from the audio's first ones

    def push(self, block: Array) -> None: ...


def zero_runs(samples: Array, rate: int) -> Array:
    """The starts and ends, (runs, 2), of digital silence in (channels, samples)."""
    least = min(round(MIN_SILENCE_SECONDS * rate), samples.shape[1] or 1)
    if samples[0, ::least].all():
        return np.zeros((0, 2), int)
    silent = (samples == 0).all(axis=0)
    runs = np.flatnonzero(np.diff(silent, prepend=False, append=False)).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= least]


class FramedTracks:
    """Takes blocks of audio, resamples them, and passes each track on to be framed."""

    def __init__(self, feature: Framed, source: Source, mixes: dict[str, Array]) -> None:
        # A lone track is mixed before resampling, and several after it: whichever is less work.
        self.matrix = mixes[""] if "" in mixes else np.eye(source.channels, dtype=np.float32)
        self.mixes = {"": np.eye(len(self.matrix))} if "" in mixes else mixes
        self.framers = {
            name: Framer(feature, source.rate, len(m)) for name, m in self.mixes.items()
        }
        self.resamplers = [
            soxr.ResampleStream(source.rate, feature.sample_rate, 1, quality="HQ")
            for _ in self.matrix
            if source.rate != feature.sample_rate
        ]

    def push(self, block: Array, last: bool = False) -> None:
        samples = resampled = layouts.mix(self.matrix, block)
        if self.resamplers:
            pairs = zip(self.resamplers, samples)
            resampled = np.array([resampler.resample_chunk(row, last) for resampler, row in pairs])
        for framer, matrix in zip(self.framers.values(), self.mixes.values()):
            framer.push(layouts.mix(matrix, samples), layouts.mix(matrix, resampled))

    def close(self) -> dict[str, Extracted]:
        self.push(np.zeros((self.matrix.shape[1], 0), np.float32), last=True)
        return {name: framer.close() for name, framer in self.framers.items()}


class Framer:
    """Analyses each batch of one track's frames once it is whole."""

    def __init__(self, feature: Framed, source_rate: int, channels: int) -> None:
        self.feature, self.framing, self.rate = feature, feature.framing, source_rate
        self.pending = np.zeros((channels, self.framing.pad + self.framing.margin), np.float32)
        self.rows = Spool()
        self.received = 0
        self.silences: list[list[float]] = []

    def push(self, original: Array, resampled: Array) -> None:
        """Silence is found in the original, as resampling does not keep zeros exact."""
        for start, end in zero_runs(original, self.rate) + self.received:
            if self.silences and self.silences[-1][1] == start:
                start = self.silences.pop()[0]
            self.silences.append([start, end])
        self.received += original.shape[1]
        self.pending = np.concatenate([self.pending, resampled], axis=1)
        self.analyse(at_least=self.framing.batch)

    def analyse(self, at_least: int) -> None:
        length, hop, _, margin, batch = self.framing
        span = length + 2 * margin
        while (count := min((self.pending.shape[1] - span) // hop + 1, batch)) >= at_least:
            self.rows.append(self.feature.analyse(self.pending[:, : span + (count - 1) * hop]))
            self.pending = self.pending[:, count * hop :]

    def close(self) -> Extracted:
        length, _, pad, margin, _ = self.framing
        # Audio shorter than a frame is padded to one.
        lacking = 0 if len(self.rows) else length + 2 * margin - self.pending.shape[1]
        self.pending = np.pad(self.pending, ((0, 0), (0, max(pad + margin, lacking))))
        self.analyse(at_least=1)
        return Extracted(self.feature.finish(self.rows), self.live_frames())

    def live_frames(self) -> Array:
        length, hop, pad, _, _ = self.framing
        live, ratio = np.ones(len(self.rows), bool), self.feature.sample_rate / self.rate
        for start, end in self.silences:
            first = int(np.ceil((start * ratio + pad) / hop)) if start else 0
            last = int((end * ratio + pad - length) // hop) if end < self.received else len(live)
            live[first : max(last + 1, 0)] = False
        return live


class PooledTrack:
    """Takes blocks of audio, cuts out digital silence, and describes each piece once it is whole.

    Pieces are cut before resampling, so that all pooled types give the same rows.
    """

    def __init__(self, feature: Pooled, source: Source, matrix: Array | None) -> None:
        self.feature, self.rate = feature, source.rate
        self.pressure_channels = layouts.pressure_channels(source.layout)
        # Without its channels a type still gives a row for each piece, with no tier filled.
        self.matrix = (
            np.zeros((0, self.pressure_channels), np.float32) if matrix is None else matrix
        )
        self.piece = max(round(feature.piece_seconds * source.rate), 1)
        self.pending: list[Array] = []
        self.rows = Spool()

    def push(self, block: Array) -> None:
        edges = zero_runs(block[: self.pressure_channels], self.rate).ravel()
        self.pending += np.split(layouts.mix(self.matrix, block), edges, axis=1)[::2]
        # The last piece takes in a remainder of under half a piece.
        while sum(part.shape[1] for part in self.pending) >= 1.5 * self.piece:
            ready = np.hstack(self.pending)
            self.pending = [ready[:, self.piece :].copy()]
            self.describe(ready[:, : self.piece])

    def describe(self, samples: Array) -> None:
        tiers = []
        if samples.size:
            rate = self.feature.sample_rate
            long_enough = np.pad(
                samples, ((0, 0), (0, max(self.rate // 2000 - samples.shape[1], 0)))
            )
            resampled = np.array([soxr.resample(row, self.rate, rate, "HQ") for row in long_enough])
            tiers = self.feature.describe(resampled, self.rate / 2)
        filled = np.concatenate([[], *(np.append(1, tier) for tier in tiers)])
        self.rows.append(np.pad(filled, (0, self.feature.dim - len(filled)))[None])

    def close(self) -> dict[str, Extracted]:
        rest = np.hstack(self.pending)
        self.pending = []
        self.describe(rest)
        return {"": Extracted(blocks(self.rows, 256), np.full(len(self.rows), rest.shape[1] > 0))}


class SignOfLife:
    """Notices whether audio is more than a dead input's offset, or the dither of 16-bit silence."""

    def __init__(self, source: Source) -> None:
        self.matrix: Array = np.eye(layouts.pressure_channels(source.layout))
        self.found = False

    def push(self, block: Array) -> None:
        pressure = block[: len(self.matrix)]
        if not self.found and (pressure != pressure[:, :1]).any():
            self.found = bool(((pressure != 0) & (np.abs(pressure) != 2**-15)).any())


def check_usable(feature: Feature, source: Source) -> None:
    require(
        isinstance(feature, Pooled)
        or layouts.mixes(feature.channels, source.layout, source.channels),
        f"{source.name}: is {source.layout}, but {type(feature).__name__} features need "
        + ("stereo" if feature.channels == "stereo" else "Ambisonic audio"),
    )


def tracks_of(feature: Feature, source: Source) -> FramedTracks | PooledTrack:
    check_usable(feature, source)
    mixes = layouts.mixes(feature.channels, source.layout, source.channels)
    if isinstance(feature, Framed):
        return FramedTracks(feature, source, mixes)
    assert isinstance(feature, Pooled)
    return PooledTrack(feature, source, mixes.get(""))


def extract(
    features: Sequence[Feature], source: Source, span: range, others: Sequence[Listener] = ()
) -> list[dict[str, Extracted]]:
    """For each feature type, the features of each of its tracks. `others` share the read."""
    tracks = [tracks_of(feature, source) for feature in features]
    listeners: list[Listener] = [*others, *tracks]
    for block in source.blocks(span, max(listener.matrix.shape[1] for listener in listeners)):
        for listener in listeners:
            listener.push(block)
    return [own.close() for own in tracks]
