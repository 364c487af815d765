"""Audio that arrives in blocks, as from a sound card."""

from collections.abc import Iterable, Iterator

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import error_context, require


def cut_windows(blocks: Iterable[Array], size: int) -> Iterator[tuple[int, Array]]:
    """Each window's first sample and its samples, from blocks of (samples,) or (samples, channels).

    At the end, a remainder is a window if it is at least half of one, or all that there was.
    """
    require(size > 0, "the window must be longer than 0 seconds")
    pending: list[Array] = []
    start = held = 0
    for block in blocks:
        pending.append(np.array(block))  # a copy, since sound cards reuse their buffers
        held += len(block)
        while held >= size:
            samples = join(pending)
            yield start, samples[:size]
            pending, start, held = [samples[size:]], start + size, held - size
    if held >= size / 2 or (held and start == 0):
        yield start, join(pending)


def join(blocks: list[Array]) -> Array:
    with error_context("the stream's blocks must all have the same channels", ValueError):
        return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
