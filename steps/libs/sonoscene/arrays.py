"""Array types, and walking through matrices that need not fit in memory."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Rows(Protocol):
    """A matrix that gives its rows a slice at a time: an array, or a stand-in for one on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


def blocks(rows: Rows, size: int, before: int = 0, after: int = 0) -> Iterator[Array]:
    """Yield `size` rows at a time, each block with its context. Edge rows are repeated."""
    for start in range(0, len(rows), size):
        first, last = start - before, min(start + size, len(rows)) + after
        block = rows[max(first, 0) : last]
        missing = (max(-first, 0), max(last - len(rows), 0))
        yield np.pad(block, (missing, (0, 0)), mode="edge") if any(missing) else block


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
