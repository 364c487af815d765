"""Cutting audio into the short frames that framed feature types analyse."""

from collections.abc import Iterator

import numpy as np
import soxr

from sonoscene.arrays import Array
from sonoscene.audio import layouts
from sonoscene.audio.faults import zero_runs
from sonoscene.audio.sources import Source
from sonoscene.errors import require
from sonoscene.features.base import Framed
from sonoscene.pipeline.spool import Spool

Frames = tuple[Iterator[Array], Array]  # blocks of features, and which frames are not silent


class FramedTracks:
    """Takes blocks of audio, resamples them, and passes each track on to be framed."""

    def __init__(self, feature: Framed, source: Source) -> None:
        mixes = layouts.mixes(feature.channels, source.layout, source.channels)
        # A lone track is mixed before resampling, and several after it: whichever is less work.
        self.matrix = mixes[""] if "" in mixes else np.eye(source.channels, dtype=np.float32)
        self.mixes = {"": np.eye(len(self.matrix))} if "" in mixes else mixes
        self.channels = self.matrix.shape[1]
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

    def close(self) -> dict[str, Frames]:
        self.push(np.zeros((self.channels, 0), np.float32), last=True)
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
            rows = self.feature.analyse(self.pending[:, : span + (count - 1) * hop])
            require(
                rows.ndim == 2 and len(rows) == count,
                f"{type(self.feature).__name__}.analyse gave the shape {rows.shape} for {count} "
                "frames, and must give a row for each",
            )
            self.rows.append(rows)
            self.pending = self.pending[:, count * hop :]

    def close(self) -> Frames:
        length, _, pad, margin, _ = self.framing
        # Audio shorter than a frame is padded to one.
        lacking = 0 if len(self.rows) else length + 2 * margin - self.pending.shape[1]
        self.pending = np.pad(self.pending, ((0, 0), (0, max(pad + margin, lacking))))
        self.analyse(at_least=1)
        return self.feature.finish(self.rows), self.live_frames()

    def live_frames(self) -> Array:
        length, hop, pad, _, _ = self.framing
        live, ratio = np.ones(len(self.rows), bool), self.feature.sample_rate / self.rate
        for start, end in self.silences:
            first = int(np.ceil((start * ratio + pad) / hop)) if start else 0
            last = int((end * ratio + pad - length) // hop) if end < self.received else len(live)
            live[first : max(last + 1, 0)] = False
        return live
