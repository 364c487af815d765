"""The audio of M4A, MP4, WebM and other media files, through PyAV."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import av
import numpy as np

from sonoscene.arrays import Array
from sonoscene.audio.sources import Source
from sonoscene.errors import InputError, require

RUN_UP_SECONDS = 1  # codecs need some frames to settle after a seek
COUNTED_SECONDS = 60  # this much is decoded rather than skipped
TIME_SLACK_SECONDS = 0.003  # WebM gives its times in whole milliseconds
LENGTH_SLACK_SECONDS = 0.25  # a stated length may include the encoder's padding
LOSSLESS = ("pcm_", "flac", "wavpack")


@contextmanager
def ffmpeg_errors(cause: str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"{cause} ({error.strerror})") from None


class MediaSource(Source):
    """The first audio stream."""

    def __init__(self, name: str, file: io.BufferedReader, demuxer: str) -> None:
        self.name, self.file, self.demuxer = name, file, demuxer
        self.opened = ExitStack()
        with ffmpeg_errors("is not readable audio, or is truncated"):
            self.open()
            first = next(self.container.decode(self.stream), None)
            if first is None:
                raise InputError("holds no samples")
            self.rate, self.channels = first.sample_rate, len(first.layout.channels)
            self.lossy = not self.stream.codec_context.name.startswith((*LOSSLESS, "alac"))
            self.first_time = first.time or 0
            self.length = self.count_samples()
            self.seek(0)

    def open(self) -> None:
        self.close()
        self.file.seek(0)
        container = av.open(self.file, "r", self.demuxer, metadata_errors="replace")
        self.container: Any = self.opened.enter_context(container)
        require(self.container.streams.audio, "has no audio track")
        self.stream = self.container.streams.audio[0]

    def close(self) -> None:
        self.opened.close()

    def stated_layout(self) -> str | None:
        codec = self.stream.codec_context.name
        require(
            codec.startswith(LOSSLESS),
            f"{codec} encoders reorder and mix more than two channels; pick one or two with "
            "--channels, or use the original recording, as WAV or FLAC",
        )
        return None

    def stated_seconds(self) -> float:
        """0 where the file does not state it. Raw AAC only has a guess from its bit rate."""
        if self.stream.duration and self.demuxer != "aac":
            return float(self.stream.duration * self.stream.time_base)
        if self.demuxer == "matroska" and len(self.container.streams) == 1:
            return (self.container.duration or 0) / av.time_base - self.first_time
        return 0

    def count_samples(self) -> int:
        stated = self.stated_seconds()
        self.seek(round(max(stated - COUNTED_SECONDS, 0) * self.rate))
        length = self.position + sum(block.shape[1] for block in self.upcoming)
        require(length / self.rate > stated - LENGTH_SLACK_SECONDS, "is truncated")
        if self.demuxer == "mp4" and stated:  # the last frame is padded
            return min(length, round(stated * self.rate))
        return length

    def seek(self, start: int) -> None:
        """Restart decoding at or before a sample."""
        self.open()
        seconds = start / self.rate - RUN_UP_SECONDS
        if seconds > 0:
            offset = int((self.first_time + seconds) / self.stream.time_base)
            self.container.seek(offset, stream=self.stream)
        frames = self.container.decode(self.stream)
        first = next(frames, None)
        if first is None:
            raise InputError(f"is truncated before {start / self.rate:.2f} s")
        self.position = round(((first.time or 0) - self.first_time) * self.rate)
        self.pending = np.zeros((self.channels, 0), np.float32)
        self.upcoming = self.as_floats(chain([first], frames))

    def as_floats(self, frames: Iterator[Any]) -> Iterator[Array]:
        # Packed, since PyAV cannot give eight or more planes.
        converter = av.AudioResampler("flt")
        for frame in frames:
            require(
                (frame.sample_rate, len(frame.layout.channels)) == (self.rate, self.channels),
                "changes its sample rate or its channels part of the way through",
            )
            for converted in converter.resample(frame):
                yield converted.to_ndarray().reshape(-1, self.channels).T

    def decode(self, start: int, count: int, channels: int) -> Array:
        with ffmpeg_errors(f"is truncated or damaged after {start / self.rate:.2f} s"):
            if not 0 <= start - self.position <= COUNTED_SECONDS * self.rate:
                self.seek(start)
            blocks, end = [self.pending], self.position + self.pending.shape[1]
            while end < start + count and (block := next(self.upcoming, None)) is not None:
                blocks.append(block)
                end += block.shape[1]
        decoded = np.hstack(blocks)[:, start - self.position :]
        self.position, self.pending = min(start + count, end), decoded[:, count:]
        samples = np.ascontiguousarray(decoded[:channels, :count])
        lacking = count - samples.shape[1]
        if 0 < lacking <= TIME_SLACK_SECONDS * self.rate:
            samples = np.pad(samples, ((0, 0), (0, lacking)))
        return self.require_finite(samples, start)
