"""Array types, and walking through matrices that need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MAX_COLUMNS = 100_000
SHARED_ROWS = 256  # enough for a matrix product to run at full speed


class Rows(Protocol):
    """A matrix that gives its rows a slice at a time: an array, or a stand-in for one on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


class ChosenRows:
    """The rows at some rising indices."""

    def __init__(self, rows: Rows, indices: Array) -> None:
        self.rows, self.indices = rows, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, wanted: slice) -> Array:
        indices = self.indices[wanted]
        runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
        return np.concatenate([self.rows[run[0] : run[-1] + 1] for run in runs])


def without_silence(rows: Rows, live: Array) -> Rows:
    return rows if live.all() else ChosenRows(rows, np.flatnonzero(live).astype(np.int32))


def side_by_side(
    matrices: Sequence[tuple[Rows, Sequence[int] | Array]], size: int = 4096
) -> Iterator[Array]:
    """Yield blocks of the chosen columns of equally long matrices."""
    for start in range(0, len(matrices[0][0]), size):
        yield np.hstack([rows[start : start + size].take(kept, axis=1) for rows, kept in matrices])


def blocks(rows: Rows, size: int, before: int = 0, after: int = 0) -> Iterator[Array]:
    """Yield `size` rows at a time, each block with its context. Edge rows are repeated."""
    for start in range(0, len(rows), size):
        first, last = start - before, min(start + size, len(rows)) + after
        block = rows[max(first, 0) : last]
        missing = (max(-first, 0), max(last - len(rows), 0))
        yield np.pad(block, (missing, (0, 0)), mode="edge") if any(missing) else block


def utterance_means(
    function: Callable[[Array], Array],
    utterances: Sequence[Iterable[Rows]],
    size: int,
    context: tuple[int, int],
) -> list[Array | None]:
    """The mean of a function's rows over each utterance's tracks, or None where it has no frames.

    Short utterances share a call, unless the function looks at its frames' neighbours.
    """
    totals, counts = [np.zeros(1)] * len(utterances), [0] * len(utterances)
    waiting: list[tuple[int, Array]] = []

    def add_waiting() -> None:
        numbers, own = zip(*waiting)
        results = function(np.vstack(own) if own[1:] else own[0])
        for number, part in zip(numbers, np.split(results, np.cumsum(list(map(len, own[:-1]))))):
            totals[number] = totals[number] + part.sum(axis=0, dtype=float)
            counts[number] += len(part)
        waiting.clear()

    for number, tracks in enumerate(utterances):
        for block in (block for rows in tracks for block in blocks(rows, size, *context)):
            waiting.append((number, block))
            if any(context) or len(block) * len(waiting) >= min(size, SHARED_ROWS):
                add_waiting()
    if waiting:
        add_waiting()
    return [total / count if count else None for total, count in zip(totals, counts)]


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
