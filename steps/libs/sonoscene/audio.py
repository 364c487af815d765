"""The one module that reads audio: files, `wav.scp` pipes and arrays, a block at a time."""

import io
import os
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from sonoscene import containers, layouts
from sonoscene.arrays import Array
from sonoscene.errors import InputError, naming, require

SUFFIXES = {".aif", ".aifc", ".aiff", ".amb", ".au", ".bwf", ".caf", ".flac", ".mp3", ".oga"}
SUFFIXES |= {".ogg", ".opus", ".rf64", ".w64", ".wav", ".wave"}
# These are audio too, so they are refused by name rather than passed over as notes.
UNREADABLE_SUFFIXES = {".aac", ".m4a", ".wma", ".wv"}
SAMPLE_RATES = range(4000, 768_001)
MAX_CHANNELS = 64
MAX_SECONDS = 14 * 24 * 3600
MAX_SAMPLE = 1e8
END_TOLERANCE = 0.011  # seconds: `segments` files round their times
BLOCK_SAMPLES = 2**16
RUN_UP_SAMPLES = 2**15
JOINED = "is several files joined end to end; convert it with: ffmpeg -i IN OUT.flac"
PLAIN_FORMATS = ("WAV", "WAVEX", "RF64", "W64")
PLAIN_WIDTHS = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}


class Source(ABC):
    """Audio of a known layout, as floats with a full scale of 1."""

    name: str
    rate: int
    channels: int
    length: int  # in samples
    layout: str

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    def check_limits(self) -> None:
        require(self.length > 0, "holds no samples")
        require(self.rate in SAMPLE_RATES, f"its rate, {self.rate} Hz, is outside 4 to 768 kHz")
        require(self.channels <= MAX_CHANNELS, f"has more than {MAX_CHANNELS} channels")
        require(self.seconds <= MAX_SECONDS, "is longer than the limit of 14 days")

    def span(self, start: float = 0, end: float | None = None) -> range:
        """The samples between two times in seconds."""
        end = self.seconds if end is None else end
        require(
            end <= self.seconds + END_TOLERANCE and start < self.seconds,
            f"{self.name}: the segment {start:g}-{end:g} s is past its end at {self.seconds:.3f} s",
        )
        first = min(round(start * self.rate), self.length - 1)
        return range(first, min(max(round(end * self.rate), first + 1), self.length))

    @abstractmethod
    def decode(self, start: int, count: int, channels: int) -> Array: ...

    def read(self, span: range, channels: int) -> Array:
        """The first `channels` channels, (channels, samples), in float32."""
        with naming(self.name, soundfile.SoundFileError):
            samples = self.decode(span.start, len(span), channels)
            end = (span.start + samples.shape[1]) / self.rate
            require(samples.shape[1] == len(span), f"is truncated or damaged at {end:.2f} s")
        return samples

    def blocks(self, span: range, channels: int) -> Iterator[Array]:
        for start in range(0, len(span), BLOCK_SAMPLES):
            yield self.read(span[start : start + BLOCK_SAMPLES], channels)

    def checked(self, samples: Array, start: int) -> Array:
        """Floating-point samples, once they are known to be numbers."""
        if samples.size and not (samples.min() >= -MAX_SAMPLE and samples.max() <= MAX_SAMPLE):
            seconds = (start + (abs(samples) <= MAX_SAMPLE).all(axis=0).argmin()) / self.rate
            raise InputError(f"has a NaN, infinite or absurdly large sample at {seconds:.3f} s")
        return samples


class ArraySource(Source):
    """Samples in memory: (samples,) or (samples, channels), as soundfile gives them."""

    def __init__(self, samples: Array, rate: int, layout: str | None = None) -> None:
        self.name, self.rate, samples = "the array", int(rate), np.asarray(samples)
        with naming(self.name):
            require(samples.ndim in (1, 2), "must be (samples,) or (samples, channels)")
            require(samples.dtype.kind == "f", "must hold floats with a full scale of 1")
            self.samples = np.atleast_2d(samples.T)
            self.channels, self.length = self.samples.shape
            require(self.channels <= MAX_CHANNELS, "must be (samples, channels): transpose it")
            self.check_limits()
            self.layout = layouts.settle(self.channels, None, layout)

    def decode(self, start: int, count: int, channels: int) -> Array:
        samples = self.checked(self.samples[:channels, start : start + count], start)
        return np.ascontiguousarray(samples, np.float32)


class Decoder(soundfile.SoundFile):
    @classmethod
    def of(cls, path: str | Path) -> Self:
        """By descriptor, so that the content decides the format, and the name does not."""
        try:
            return cls(os.open(path, os.O_RDONLY))
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise InputError(f"is not readable audio ({cause}); use WAV or FLAC") from None

    def seekable(self) -> bool:
        """Stops soundfile from seeking after every read, which makes codecs start again."""
        return False


class FileSource(Source):
    def __init__(self, name: str, file: io.BufferedReader, piped: bool) -> None:
        self.name, self.file = name, file
        self.decoder = decoder = Decoder.of(file.name)
        self.rate, self.channels, self.position = decoder.samplerate, decoder.channels, 0
        self.floating = decoder.subtype in ("FLOAT", "DOUBLE")
        self.chunks = containers.read_chunks(file, piped)
        self.tags = f"{decoder.comment} {decoder.title}"
        self.start_time = containers.start_time(self.chunks, Path(name).stem, self.tags)
        file.seek(0)
        plain = decoder.format in PLAIN_FORMATS and file.read(4) != b"RIFX" and self.chunks.samples
        self.width = PLAIN_WIDTHS.get(decoder.subtype, 0) if plain else 0
        self.length = self.count_samples(piped)
        self.check_limits()

    def settle_layout(self, given: str | None) -> None:
        stated = None
        if self.channels > 2:
            require(
                self.decoder.format != "OGG" and not self.decoder.subtype.startswith("ALAC"),
                f"{self.decoder.subtype} encoders reorder and mix more than two channels; use the "
                "original recording, as WAV or FLAC",
            )
            stated = containers.stated_layout(
                self.chunks, Path(self.name).suffix.lower(), self.tags
            )
        self.layout = layouts.settle(self.channels, stated, given)

    def count_samples(self, piped: bool) -> int:
        declared = self.decoder.frames
        if self.width:
            return len(self.chunks.samples) // (self.width * self.channels)
        kind, remarks = self.decoder.format, self.decoder.extra_info
        require("lacks an end-of-stream" not in remarks, "is truncated")
        require(kind != "OGG" or containers.is_one_ogg_stream(self.file), JOINED)
        if declared == 0 or kind not in ("FLAC", "MP3"):
            require(piped or self.chunks.samples or "(should be" not in remarks, "is truncated")
            return declared
        if declared > 2**62:  # FLAC that was written to a pipe states no length
            return self.decode_to_end(0)
        found = self.decode_to_end(max(declared - self.rate, 0))
        size = self.file.seek(0, os.SEEK_END)
        unread = size - os.lseek(self.decoder.name, 0, os.SEEK_CUR) if kind == "MP3" else 0
        if kind == "FLAC" or containers.has_mp3_index(self.file):
            require(found == declared, "is truncated")
            require(unread < 4096 + size / 10, JOINED)  # tags may follow the audio
        else:
            require(
                found > declared - self.rate and unread < 4096,
                "does not state its length; mend it with: ffmpeg -i IN.mp3 -c copy OUT.mp3",
            )
        return found

    def decode_to_end(self, start: int) -> int:
        try:
            while count := self.decode(start, BLOCK_SAMPLES, 1).shape[1]:
                start += count
        except soundfile.SoundFileError as error:
            raise InputError(f"is truncated or damaged ({error})") from None
        return start

    def decode(self, start: int, count: int, channels: int) -> Array:
        if self.width:
            samples = self.unpack(start, count, channels)
        else:
            if start != self.position and not self.seek(start):
                return np.zeros((channels, 0), np.float32)
            frames = self.decoder.read(count, "float32", always_2d=True)
            samples, self.position = np.ascontiguousarray(frames.T[:channels]), start + len(frames)
        return self.checked(samples, start) if self.floating else samples

    def seek(self, start: int) -> bool:
        """libsndfile finds the right sample of Ogg or MP3 only when new, and with a run-up."""
        run_up = min(start, RUN_UP_SAMPLES) if self.decoder.format in ("OGG", "MP3") else 0
        if self.decoder.format == "OGG":
            self.decoder.close()
            self.decoder = Decoder.of(self.file.name)
        return (
            self.decoder.seek(start - run_up) + len(self.decoder.read(run_up, "float32")) == start
        )

    def unpack(self, start: int, count: int, channels: int) -> Array:
        """Plain WAV samples. Unlike libsndfile, this converts only the channels that are wanted,
        and reads past the false length in a pipe's header."""
        frame = self.width * self.channels
        # A 24-bit sample is read as the top of a 32-bit one that starts a byte earlier.
        early = int(self.width == 3)
        self.file.seek(self.chunks.samples.start + start * frame - early)
        raw = np.empty(count * frame + early, np.uint8)
        found = self.file.readinto(raw.data)
        dtype = np.dtype(f"<{'f' if self.floating else 'i'}{self.width + early}")
        shape = (channels, max(found - early, 0) // frame)
        samples = np.ndarray(shape, dtype, raw, strides=(self.width, frame)).copy()
        if self.floating:
            return samples
        if early:
            samples &= -256
        floats = samples.astype(np.float32)
        floats *= 2.0 ** (1 - 8 * dtype.itemsize)
        return floats


@contextmanager
def open_file(
    path: Path, layout: str | None = None, *, strict: bool = True, command: str | None = None
) -> Iterator[FileSource]:
    """Open a file. Unless `strict`, an Ambisonic `layout` does not apply to mono and stereo."""
    name = command or str(path)
    with ExitStack() as stack:
        with naming(name, soundfile.SoundFileError, OSError):
            require(not path.is_dir(), "is a folder without audio files")
            require(path.is_file(), "no such file")
            require(path.stat().st_size, "is empty")
            file = stack.enter_context(path.open("rb"))
            source = FileSource(name, file, piped=command is not None)
            stack.callback(lambda: source.decoder.close())
            source.settle_layout(
                layout if strict else layouts.where_needed(layout, source.channels)
            )
        yield source


def is_pipe(entry: str) -> bool:
    return entry.endswith("|")


@contextmanager
def open_entry(entry: str, layout: str | None) -> Iterator[FileSource]:
    """Open what `wav.scp` holds. A pipe runs once, into a temporary file that segments share."""
    if not is_pipe(entry):
        with open_file(Path(entry), layout) as source:
            yield source
        return
    command = ["bash", "-o", "pipefail", "-c", entry[:-1]]
    with tempfile.NamedTemporaryFile(prefix="sonoscene-") as output, ExitStack() as stack:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as tool:
            assert tool.stdout is not None
            shutil.copyfileobj(tool.stdout, output, 2**20)
        require(tool.returncode == 0, f"{entry}: the command failed with status {tool.returncode}")
        output.flush()
        yield stack.enter_context(open_file(Path(output.name), layout, command=entry))


def find_audio(folder: Path) -> list[Path]:
    """The audio files in and below a folder, sorted. Hidden files and notes are passed over."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=raise_error, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and Path(parent, name).resolve() not in seen
        )
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES | UNREADABLE_SUFFIXES)


def raise_error(error: OSError) -> None:
    raise error
