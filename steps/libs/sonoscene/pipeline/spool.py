"""A growing matrix that moves to a temporary file, so that memory does not grow with it."""

import tempfile
from collections.abc import Iterable

import numpy as np

from sonoscene.arrays import Array

MEMORY_BYTES = 2**24


class Spool:
    def __init__(self, blocks: Iterable[Array] = ()) -> None:
        self.file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self.count = self.width = 0
        for block in blocks:
            self.append(block)

    def __del__(self) -> None:
        self.file.close()

    def append(self, rows: Array) -> None:
        self.width = rows.shape[1]
        self.file.seek(4 * self.count * self.width)
        self.file.write(np.ascontiguousarray(rows, np.float32).data)
        self.count += len(rows)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.count)
        block = np.empty((stop - start, self.width), np.float32)
        self.file.seek(4 * start * self.width)
        self.file.readinto(block.data)
        return block
