"""Cutting a corpus of any size into shuffled minibatches of chunks."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from sonoscene.arrays import Array
from sonoscene.models.base import Examples
from sonoscene.models.tdnn.options import TdnnOptions, context_of

NO_TARGET = -100  # the label that torch's cross-entropy ignores
Item = TypeVar("Item")


class Chunk(NamedTuple):
    frames: Tensor  # (time with its context, dim)
    targets: Tensor  # (time,)


def shuffled(items: Iterator[Item], capacity: int, rng: np.random.Generator) -> Iterator[Item]:
    """Yield the items in a random order, holding only `capacity` of them at a time."""
    held = list(islice(items, capacity))
    for item in items:
        slot = rng.integers(capacity)
        yield held[slot]
        held[slot] = item
    yield from (held[slot] for slot in rng.permutation(len(held)))


def evenly_mixed(counts: Array, rng: np.random.Generator) -> Array:
    """A random sequence in which each i comes `counts[i]` times, at nearly equal intervals."""
    places = [(np.arange(count) + rng.random(count)) / count for count in counts]
    return np.repeat(np.arange(len(counts)), counts)[np.argsort(np.concatenate(places))]


class Minibatches:
    """Chunks take every `stride`-th frame, as frames of different phases never meet.

    The phases are nearly alike, so a corpus too large for one epoch gives one of each utterance.
    """

    def __init__(
        self, options: TdnnOptions, examples: Examples, transform: Callable[[Array], Tensor]
    ) -> None:
        self.options, self.examples, self.transform = options, examples, transform
        self.stride = math.gcd(*(step for offsets in options.offsets for step in offsets)) or 1
        self.splices = [[step // self.stride for step in offsets] for offsets in options.offsets]
        self.width = min(options.chunk_frames, math.ceil(max(examples.lengths) / self.stride))
        self.phases = self.stride
        if 0 < options.max_steps < self.count_chunks().sum() // options.minibatch_chunks:
            self.phases = 1
        self.scene_chunks = self.count_chunks()
        self.num_chunks = int(self.scene_chunks.sum())
        self.num_targets = sum(len(span) for n in examples.lengths for span in self.spans(int(n)))

    def __len__(self) -> int:
        return max(self.num_chunks // self.options.minibatch_chunks, 1)

    def count_chunks(self) -> Array:
        """Of each scene."""
        counts = [sum(1 for _ in self.spans(int(length))) for length in self.examples.lengths]
        return np.bincount(self.examples.labels, counts).astype(int)

    def spans(self, length: int) -> Iterator[range]:
        """The target frames of each chunk of an utterance."""
        for phase in range(min(self.phases, length)):
            times = range(phase, length, self.stride)
            yield from (times[at : at + self.width] for at in range(0, len(times), self.width))

    def chunks(self, index: int) -> Iterator[Chunk]:
        frames = self.transform(self.examples[index])
        before, after = context_of(self.splices)
        window = torch.arange(-before, self.width + after) * self.stride
        for span in self.spans(len(frames)):
            # A short last chunk starts early: padding would skew the batch norm's statistics.
            lead = min(self.width - len(span), span.start // self.stride)
            times = (window + span.start - lead * self.stride).clamp_(0, len(frames) - 1)
            targets = torch.full((self.width,), NO_TARGET)
            targets[lead : lead + len(span)] = int(self.examples.labels[index])
            yield Chunk(frames.index_select(0, times), targets)

    def scene_stream(self, scene: int, rng: np.random.Generator) -> Iterator[Chunk]:
        """One scene's chunks, through its share of the shuffle buffer."""
        order = rng.permutation(np.flatnonzero(self.examples.labels == scene)).tolist()
        chunks = (chunk for index in order for chunk in self.chunks(index))
        share = self.scene_chunks[scene] / self.num_chunks
        return shuffled(chunks, math.ceil(share * self.options.buffer_chunks), rng)

    def epoch(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield frames (time with its context, chunks, dim) and targets (time, chunks)."""
        # A batch norm over a few long chunks is steady only if each has the same mix of scenes.
        scenes = [self.scene_stream(scene, rng) for scene in range(len(self.scene_chunks))]
        stream = (next(scenes[scene]) for scene in evenly_mixed(self.scene_chunks, rng))
        # The remainder is shared out, since a batch norm needs several chunks.
        size, remainder = divmod(self.num_chunks, len(self))
        for number in range(len(self)):
            frames, targets = zip(*islice(stream, size + (number < remainder)))
            stacked = torch.stack(frames, 1)
            if self.options.shift_stddev:
                stacked += self.shifts(len(frames), rng).to(stacked.dtype)
            yield stacked, torch.stack(targets, 1)

    @cached_property
    def spread(self) -> Array:
        """A square root of the covariance of utterances' means within their scenes."""
        examples = self.examples
        means = (self.transform(examples[i]).float().mean(0) for i in range(len(examples)))
        deviations = torch.stack(list(means)).numpy()
        for scene in np.unique(examples.labels):
            own = examples.labels == scene
            deviations[own] -= deviations[own].mean(axis=0)
        return np.linalg.qr(deviations, mode="r") / len(deviations) ** 0.5

    def shifts(self, count: int, rng: np.random.Generator) -> Tensor:
        """Offsets that make each chunk seem to be from another place of its scene."""
        draws = rng.standard_normal((count, len(self.spread)), np.float32)
        return torch.from_numpy(self.options.shift_stddev * draws @ self.spread)
