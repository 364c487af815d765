"""The one module that touches ark files, and the one that imports kaldiio.

Only matrices and vectors are read: kaldiio's own readers would unpickle entries and run pipes.
Plain float matrices are read and written a block at a time, which kaldiio cannot do.
"""

import io
import logging
import os
import re
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sonoscene.arrays import MAX_COLUMNS, Array
from sonoscene.errors import InputError, error_context, require

MAX_DECODED_VALUES = 2**26  # for compressed and text entries, which are decoded whole
MAX_VALUE = 1e30
MAX_ROWS_OVER = 3  # by which a range may pass the end, as in Kaldi
ENTRY = re.compile(
    r"(?P<path>.+?)(?::(?P<offset>\d{1,18}))?"
    r"(?:\[(?P<rows>\d{1,10}:\d{1,10}|:)?(?:,(?P<columns>\d{1,10}:\d{1,10}|:))?\])?",
    re.ASCII,
)
WRITTEN_ENTRY = re.compile(  # a vector has no columns
    rb"(?P<key>[^ ]+) \x00BF(?:(?P<matrix>M)|V) \x04(?P<rows>.{4})(?(matrix)\x04(?P<columns>.{4}))",
    re.DOTALL,
)
HEAD_BYTES = 4096  # hold the longest key, and the sizes after it
# token -> the header's format, and the type of a value
HEADERS = {
    b"FM": ("<xixi", "<f4"),
    b"DM": ("<xixi", "<f8"),
    b"FV": ("<xi", "<f4"),
    b"DV": ("<xi", "<f8"),
    b"CM": ("<8xii", "u1"),
    b"CM2": ("<8xii", "<u2"),
    b"CM3": ("<8xii", "u1"),
}

log = logging.getLogger(__name__)


class Matrix:
    """The matrix that a line of an scp file points to, read on demand. A vector is one column."""

    def __init__(self, entry: str) -> None:
        match = ENTRY.fullmatch(entry)
        if not match or entry.endswith("|") or "\0" in entry:
            raise InputError(f"{entry!r} is not FILE:OFFSET; commands run only in wav.scp")
        self.entry, self.path, self.offset = entry, Path(match["path"]), int(match["offset"] or 0)
        require(
            os.path.isfile(self.path),
            f"{self.path}: no such archive. If the directory was moved, run the recipe or "
            "steps/make_feats.py again, or fix the paths with utils/fix_data_dir.py",
        )
        with error_context(entry), self.path.open("rb") as file:
            self.read_header(file)
            self.rows = parse_range(match["rows"], self.stored[0], MAX_ROWS_OVER)
            self.columns = parse_range(match["columns"], self.stored[1])

    def read_header(self, file: BinaryIO) -> None:
        size = file.seek(0, os.SEEK_END)
        file.seek(min(self.offset, size))
        head = file.read(32)
        token = head[2:].partition(b" ")[0]
        self.start, self.end, self.plain = self.offset, size, False
        if head[:2] == b"\0B" and token in HEADERS:
            header, self.dtype = struct.Struct(HEADERS[token][0]), np.dtype(HEADERS[token][1])
            sizes = header.unpack_from(head.ljust(32, b"\xff"), len(token) + 3)
            rows, columns = sizes if len(sizes) == 2 else (sizes[0], 1)
            self.start += len(token) + 3 + header.size
            if token == b"CM":
                self.start += 8 * columns  # each column has a header of its own
            self.end = self.start + rows * columns * self.dtype.itemsize
            self.stored, self.plain = (rows, columns), self.dtype.kind == "f"
            require(min(rows, columns) >= 0, "the matrix's header is damaged")
            require(columns <= MAX_COLUMNS, f"{columns} columns is over the limit of {MAX_COLUMNS}")
            require(self.end <= size, f"the archive ends inside a {rows} x {columns} matrix")
            require(
                self.plain or rows * columns <= MAX_DECODED_VALUES,
                f"a compressed matrix may hold at most {MAX_DECODED_VALUES} values",
            )
        else:
            require(head.lstrip()[:1] == b"[", "there is no Kaldi matrix or vector at that offset")
            file.seek(self.offset)
            while b"]" not in (line := file.readline(2**22)):
                require(line and file.tell() - self.offset < 2**28, "a text matrix does not end")
            self.end = file.tell()
            self.stored = self.decoded().shape

    @property
    def dim(self) -> int:
        return len(self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def decoded(self) -> Array:
        return decode(self.path, self.offset, self.end, self.path.stat().st_mtime_ns)

    def __getitem__(self, wanted: slice) -> Array:
        rows, width = self.rows[wanted], self.stored[1]
        if self.plain:
            block = np.empty((len(rows), width), self.dtype)
            with self.path.open("rb", buffering=0) as file:
                file.seek(self.start + rows.start * width * self.dtype.itemsize)
                whole = not block.size or file.readinto(block.data) == block.nbytes
                require(whole, f"{self.entry}: the archive was cut short while in use")
        else:
            block = self.decoded()[rows.start : rows.stop].copy()
        block = block[:, self.columns.start : self.columns.stop]
        require(
            not block.size or (block.min() > -MAX_VALUE and block.max() < MAX_VALUE),
            f"{self.entry}: holds a NaN or an infinite value",
        )
        return np.ascontiguousarray(block, np.float32)


def path_of(entry: str) -> str:
    path, _, offset = entry.rpartition(":")
    if path and offset.isdecimal():  # as nearly all are
        return path
    match = ENTRY.fullmatch(entry)
    return match["path"] if match else entry


def parse_range(text: str | None, size: int, overshoot: int = 0) -> range:
    """The rows or columns of a Kaldi range, which includes its end."""
    if text in (None, ":"):
        return range(size)
    first, last = map(int, str(text).split(":"))
    fits = first <= last < size + overshoot and first < size
    require(fits, f"the range {text} is outside a size of {size}")
    if last >= size:
        log.warning("cutting the range %s to the %d rows that there are", text, size)
    return range(first, min(last + 1, size))


@lru_cache(maxsize=1)
def decode(path: Path, start: int, end: int, modified: int) -> Array:
    """A compressed or text entry. `modified` keeps the cache from outliving the file."""
    from kaldiio import matio

    with path.open("rb") as file:
        file.seek(start)
        content = file.read(end - start)
    try:
        with np.errstate(all="ignore"):
            if content[:2] == b"\0B":
                return matio.read_matrix_or_vector(io.BytesIO(content))
            # Not kaldiio's text reader, which takes a matrix that starts with "0" for integers.
            body = content[content.index(b"[") + 1 : content.index(b"]")]
            values = np.array([line.split() for line in body.splitlines() if line.strip()], "f4")
    except ValueError as error:
        raise InputError(f"the matrix is damaged: {error}") from None
    return values if b"\n" in body and values.size else values.reshape(-1, 1)


def write_matrix(file: BinaryIO, key: str, shape: tuple[int, ...], blocks: Iterable[Array]) -> None:
    """Append a float32 matrix, or a vector if `shape` has one number."""
    file.write(key.encode() + (b" \0BFM " if len(shape) == 2 else b" \0BFV "))
    file.write(b"".join(struct.pack("<bi", 4, size) for size in shape))
    written = sum(file.write(np.ascontiguousarray(block, "<f4").data) for block in blocks)
    if written != 4 * np.prod(shape):
        raise RuntimeError(f"{key}: {written // 4} values were given for the shape {shape}")


def write_vector(file: BinaryIO, key: str, values: Array) -> None:
    write_matrix(file, key, values.shape, [values])


def index(path: Path) -> Iterator[tuple[str, str]]:
    """The scp lines of an archive that `write_matrix` wrote."""
    name, position = str(path.absolute()), 0
    with path.open("rb", buffering=0) as file:
        while head := os.pread(file.fileno(), HEAD_BYTES, position):
            found = WRITTEN_ENTRY.match(head)
            if not found:
                raise InputError(f"{name}:{position}: the archive is damaged")
            yield found["key"].decode(), f"{name}:{position + found.end('key') + 1}"
            sizes = found["rows"], found["columns"] or b"\1"
            rows, columns = (int.from_bytes(size, "little") for size in sizes)
            position += found.end() + 4 * rows * columns
        require(position == os.fstat(file.fileno()).st_size, f"{name}: the archive is cut short")
