"""Opening audio: files, file objects and the pipes of `wav.scp`."""

import io
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any

from sonoscene.audio.flac import FlacSource, is_flac
from sonoscene.audio.sndfile import SndfileSource
from sonoscene.audio.sources import ChannelNumbers, Source, with_layout
from sonoscene.errors import error_context, require

# FFmpeg is told the format, since some that it would recognise are lists of other files and URLs.
DEMUXERS = {
    rb"....(ftyp|moov|mdat|wide)": "mp4",
    rb"\x1a\x45\xdf\xa3": "matroska",
    rb"\xff[\xf0\xf1\xf8\xf9]": "aac",
    rb"\x30\x26\xb2\x75": "asf",
    rb"wvpk": "wv",
}


def decoder_for(name: str, file: io.BufferedReader, piped: bool) -> Any:
    start = file.read(16)
    for signature, demuxer in DEMUXERS.items():
        if re.match(signature, start, re.DOTALL):
            from sonoscene.audio.media import MediaSource  # PyAV is slow to import

            return MediaSource(name, file, demuxer)
    return (FlacSource if is_flac(file) else SndfileSource)(name, file, piped)


@contextmanager
def open_raw(path: Path, name: str | None = None, piped: bool = False) -> Iterator[Source]:
    """All the channels of a file, whatever their layout."""
    name = name or str(path)
    with ExitStack() as stack:
        with error_context(name, OSError):
            require(not path.is_dir(), "is a folder without audio files")
            require(path.is_file(), "no such file")
            require(path.stat().st_size, "is empty")
            file = stack.enter_context(path.open("rb"))
            source = stack.enter_context(closing(decoder_for(name, file, piped)))
            source.validate()
        yield source


@contextmanager
def open_file(
    file: str | Path | IO[bytes],
    layout: str | None = None,
    channels: ChannelNumbers | None = None,
    *,
    strict: bool = True,
) -> Iterator[Source]:
    """Open a path, or the rest of a binary file object. The options are `with_layout`'s."""
    with ExitStack() as stack:
        if isinstance(file, str | Path):
            raw = open_raw(Path(file))
        else:
            name = str(getattr(file, "name", "the file object"))
            raw = open_raw(stack.enter_context(temporary_copy(file)), name)
        yield with_layout([stack.enter_context(raw)], layout, channels, strict)


@contextmanager
def temporary_copy(stream: IO[bytes]) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="sonoscene-") as copy:
        shutil.copyfileobj(stream, copy, 2**20)
        copy.flush()
        yield Path(copy.name)


def is_pipe(entry: str) -> bool:
    return entry.endswith("|")


@contextmanager
def open_entry(
    entry: str, layout: str | None = None, channels: ChannelNumbers | None = None
) -> Iterator[Source]:
    """Open what `wav.scp` holds. A pipe runs once, into a temporary file that segments share."""
    with ExitStack() as stack:
        if is_pipe(entry):
            command = ["bash", "-o", "pipefail", "-c", entry[:-1]]
            tool = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            with tool:
                assert tool.stdout is not None
                output = stack.enter_context(temporary_copy(tool.stdout))
            status = tool.returncode
            require(status == 0, f"{entry}: the command failed with status {status}")
            raw = open_raw(output, entry, piped=True)
        else:
            raw = open_raw(Path(entry))
        yield with_layout([stack.enter_context(raw)], layout, channels)
