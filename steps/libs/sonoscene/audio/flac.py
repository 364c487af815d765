"""FLAC as it is found: between ID3 tags, and with a length that is missing or too short."""

import io
import os
import re
from contextlib import suppress
from typing import Any, BinaryIO

from sonoscene.audio import containers
from sonoscene.audio.sndfile import Decoder, SndfileSource
from sonoscene.errors import InputError, require

LENGTH_FIELD = slice(18, 26)  # of the stream's header; the length is its last 36 bits
LENGTH_BITS = 36
MAX_TAG_BYTES = 2**24


def is_flac(file: BinaryIO) -> bool:
    file.seek(containers.id3_size(file, 0))
    return file.read(4) == b"fLaC"


def end_of_audio(file: BinaryIO, search: int) -> int:
    """Where the tags after the audio begin. An ID3v2 tag is sought in the last `search` bytes."""
    end = file.seek(0, os.SEEK_END)
    file.seek(max(end - 128, 0))
    if file.read(3) == b"TAG":
        end -= 128
    file.seek(max(end - 32, 0))
    footer = file.read(32)
    if footer.startswith(b"APETAGEX"):
        has_header = footer[23] >> 7
        end -= int.from_bytes(footer[12:16], "little") + 32 * has_header
    start = file.seek(max(end - search, 1))
    for tag in re.finditer(rb"ID3[\2-\4]\0", file.read(search)):
        if start + tag.start() + containers.id3_size(file, start + tag.start()) == end:
            return start + tag.start()
    return end


class BareStream(io.RawIOBase):
    """Some bytes of a file, with another header in place of their first ones."""

    def __init__(self, file: BinaryIO, extent: range, header: bytes) -> None:
        self.file, self.extent, self.header, self.position = file, extent, header, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, len(self.extent))[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        wanted = self.extent[self.position : self.position + len(buffer)]
        content = os.pread(self.file.fileno(), len(wanted), wanted.start)
        header = self.header[self.position : self.position + len(content)]
        buffer[: len(content)] = header + content[len(header) :]
        self.position += len(content)
        return len(content)


class FlacSource(SndfileSource):
    def __init__(self, name: str, file: io.BufferedReader, piped: bool) -> None:
        self.whole = range(file.seek(0, os.SEEK_END))
        self.extent = range(containers.id3_size(file, 0), end_of_audio(file, 0))
        file.seek(self.extent.start)
        self.header = file.read(LENGTH_FIELD.stop)
        self.declared = int.from_bytes(self.header[LENGTH_FIELD], "big") % 2**LENGTH_BITS
        self.claimed = self.declared  # the length that the decoder is told
        super().__init__(name, file, piped)

    def open_decoder(self) -> Decoder:
        if self.extent == self.whole and self.claimed == self.declared:
            return super().open_decoder()
        field = int.from_bytes(self.header[LENGTH_FIELD], "big") - self.declared + self.claimed
        header = self.header[: LENGTH_FIELD.start] + (field % 2**64).to_bytes(8, "big")
        return Decoder(BareStream(self.file, self.extent, header))

    def claim(self, length: int) -> None:
        self.claimed = length
        self.reopen()

    def count_samples(self, piped: bool) -> int:
        """libsndfile stops at the length that it is told, so it is told a longer one."""
        found = 0
        if self.declared:
            self.claim(self.declared + 1)
            with suppress(InputError):
                found = self.decode_to_end(max(self.declared - self.rate, 0))
        if not found or found != self.declared:
            self.extent = range(self.extent.start, end_of_audio(self.file, MAX_TAG_BYTES))
            self.claim(0)  # unknown
            found = self.decode_to_end(0)
            require(found >= self.declared, "is truncated")
        self.claim(found)
        return found
