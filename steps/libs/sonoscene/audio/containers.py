"""What libsndfile keeps quiet about: whether a file is whole, and its other chunks."""

import mmap
import os
import re
import struct
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from sonoscene.errors import require

MAX_CHUNKS = 10_000
MAX_METADATA_BYTES = 2**16
MAX_TRAILER_BYTES = 2**26
# A tool that writes to a pipe cannot go back to the header, so it puts about 2 or 4 GiB there.
PLACEHOLDERS = (range(2**31 - 2**24 - 512, 2**31 + 1), range(2**32 - 2**12, 2**32))
AUDIOMOTH_MARKER_END = b"\xff\xff" * 8 + bytes(448)


class Dialect(NamedTuple):
    start: int  # of the first chunk
    header: str  # a chunk's name and size, for `struct`
    alignment: int
    samples: bytes  # the name of the chunk that holds them
    counts_header: bool = False


DIALECTS = {
    b"RIFF": Dialect(12, "<4sI", 2, b"data"),
    b"RIFX": Dialect(12, ">4sI", 2, b"data"),
    b"RF64": Dialect(12, "<4sI", 2, b"data"),
    b"riff": Dialect(40, "<4s12xQ", 8, b"data", counts_header=True),
    b"FORM": Dialect(12, ">4sI", 2, b"SSND"),
    b"caff": Dialect(8, ">4sQ", 1, b"data"),
}


@dataclass
class Chunks:
    samples: range = range(0)  # the bytes that hold them
    others: dict[bytes, bytes] = field(default_factory=dict)


def read_chunks(file: BinaryIO, piped: bool = False) -> Chunks:
    """Walk a WAV, RF64, W64, AIFF or CAF file. Other formats give no chunks."""
    size, chunks = file.seek(0, os.SEEK_END), Chunks()
    file.seek(0)
    magic = file.read(4)
    if magic not in DIALECTS:
        return chunks
    dialect = DIALECTS[magic]
    position, header = dialect.start, struct.Struct(dialect.header)
    for _ in range(MAX_CHUNKS):
        if position + header.size > size:
            break
        file.seek(position)
        name, length = header.unpack(file.read(header.size))
        if dialect.counts_header:
            length = max(length - header.size, 0)
        start = position + header.size
        if name == dialect.samples and not chunks.samples:
            if magic == b"RF64":
                length = int.from_bytes(chunks.others.get(b"ds64", b"")[8:16], "little")
            require(
                piped or size <= 2**32 + 7 or magic not in (b"RIFF", b"RIFX", b"FORM"),
                "is larger than the 4 GiB that its header can describe; convert it to RF64, W64 "
                "or FLAC, for example with: sox --ignore-length IN.wav OUT.w64",
            )
            length = true_length(file, start, length, size, piped)
            chunks.samples = range(start, start + length)
        else:
            content = file.read(min(length, MAX_METADATA_BYTES))
            chunks.others[name] = (chunks.others.get(name, b"") + content)[:MAX_METADATA_BYTES]
        position = start + length + -length % dialect.alignment
    return chunks


def true_length(file: BinaryIO, start: int, declared: int, size: int, piped: bool) -> int:
    """The bytes of samples, given what the header declares and the file's size."""
    present = size - start
    file.seek(min(start + declared, size))
    tail = file.read(16)
    unknown = declared >= 2**62 or any(declared in sizes for sizes in PLACEHOLDERS)
    # After the samples come other chunks, a tag or padding. Anything else is more samples.
    tagged = re.match(rb"\0{0,7}(ID3|TAG|[A-Za-z_][\w ]{3})", tail) or len(tail) < 16
    padded = declared and not piped and not any(tail)
    # A recorder that splits takes at 2 GiB gives a file a placeholder's size, and means it.
    if (
        0 <= present - declared <= MAX_TRAILER_BYTES
        and (tagged or padded)
        and not (piped and unknown)
    ):
        return declared
    if piped or unknown:
        return present
    require(
        declared <= present,
        f"is truncated: its header declares {declared} bytes of samples, but {present} are there",
    )
    require(
        present - declared < 4096 and declared,
        f"its header declares {declared} bytes of samples, but {present} are there; the recording "
        "was not closed properly. Fix it with: sox --ignore-length IN.wav OUT.wav",
    )
    return declared


def id3_size(file: BinaryIO, start: int) -> int:
    """The bytes of the ID3v2 tag at `start`, or 0 if there is none."""
    file.seek(start)
    header = file.read(10)
    if len(header) < 10 or header[:3] != b"ID3":
        return 0
    body = sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:])))
    footer = 10 if header[5] & 0x10 else 0
    return len(header) + body + footer


def has_mp3_index(file: BinaryIO) -> bool:
    """Whether the first frame states the length. Otherwise the decoder guesses it."""
    file.seek(id3_size(file, 0))
    return bool(re.search(rb"Xing|Info", file.read(200)))


def is_one_ogg_stream(file: BinaryIO) -> bool:
    """Whether the first and last pages have one serial number. libsndfile reads just one stream."""
    file.seek(14)
    serial = file.read(4)
    file.seek(max(file.seek(0, os.SEEK_END) - 2**16, 0))
    return re.findall(rb"(?s)OggS\0.{9}(.{4})", file.read())[-1:] == [serial]


def has_audiomoth_marker(file: BinaryIO) -> bool:
    """A marker is 32 samples of ±1 that count the blocks left out, lowest bit first, then zeros."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(AUDIOMOTH_MARKER_END) >= 0
