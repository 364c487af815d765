"""The formats that libsndfile decodes: WAV and its kin, FLAC, Ogg and MP3."""

import io
import os
from pathlib import Path

import numpy as np
import soundfile

from sonoscene.arrays import Array
from sonoscene.audio import containers, metadata
from sonoscene.audio.sources import BLOCK_SAMPLES, Source
from sonoscene.errors import InputError, require

RUN_UP_SAMPLES = 2**15
JOINED = "is several files joined end to end; convert it with: ffmpeg -i IN OUT.flac"
PLAIN_FORMATS = ("WAV", "WAVEX", "RF64", "W64")
PLAIN_WIDTHS = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}


class Decoder(soundfile.SoundFile):
    def __init__(self, file: int | io.RawIOBase) -> None:
        """Never by name, so that the content decides the format."""
        try:
            super().__init__(file)
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise InputError(f"is not readable audio ({cause}); use WAV or FLAC") from None

    def seekable(self) -> bool:
        """Stops soundfile from seeking after every read, which makes codecs start again."""
        return False


class SndfileSource(Source):
    def __init__(self, name: str, file: io.BufferedReader, piped: bool) -> None:
        self.name, self.file = name, file
        self.decoder, self.position = self.open_decoder(), 0
        decoder = self.decoder
        self.rate, self.channels = decoder.samplerate, decoder.channels
        self.floating = decoder.subtype in ("FLOAT", "DOUBLE")
        self.lossy = decoder.format in ("OGG", "MP3")
        self.chunks = containers.read_chunks(file, piped)
        self.tags = f"{decoder.comment} {decoder.title}"
        self.metadata = metadata.read_metadata(self.chunks.others, self.tags, self.rate)
        file.seek(0)
        plain = decoder.format in PLAIN_FORMATS and file.read(4) != b"RIFX" and self.chunks.samples
        self.width = PLAIN_WIDTHS.get(decoder.subtype, 0) if plain else 0
        self.length = self.count_samples(piped)
        if self.width == 2 and metadata.may_be_triggered(Path(name).stem, self.tags):
            require(
                not containers.has_audiomoth_marker(file),
                "is a triggered AudioMoth recording, in which markers stand for the quiet "
                "stretches; expand it with the AudioMoth Configuration App",
            )

    def open_decoder(self) -> Decoder:
        return Decoder(os.open(self.file.name, os.O_RDONLY))

    def reopen(self) -> None:
        self.decoder.close()
        self.decoder, self.position = self.open_decoder(), 0

    def close(self) -> None:
        self.decoder.close()

    def stated_layout(self) -> str | None:
        require(
            self.decoder.format != "OGG" and not self.decoder.subtype.startswith("ALAC"),
            f"{self.decoder.subtype} encoders reorder and mix more than two channels; use the "
            "original recording, as WAV or FLAC",
        )
        return metadata.stated_layout(self.chunks.others, Path(self.name).suffix.lower(), self.tags)

    def count_samples(self, piped: bool) -> int:
        if self.width:
            return len(self.chunks.samples) // (self.width * self.channels)
        declared, kind, remarks = self.decoder.frames, self.decoder.format, self.decoder.extra_info
        require("lacks an end-of-stream" not in remarks, "is truncated")
        require(kind != "OGG" or containers.is_one_ogg_stream(self.file), JOINED)
        if kind == "MP3" and declared:
            return self.count_mp3_samples(declared)
        require(piped or self.chunks.samples or "(should be" not in remarks, "is truncated")
        return declared

    def count_mp3_samples(self, declared: int) -> int:
        found = self.decode_to_end(max(declared - self.rate, 0))
        size = self.file.seek(0, os.SEEK_END)
        unread = size - os.lseek(self.decoder.name, 0, os.SEEK_CUR)
        if containers.has_mp3_index(self.file):
            require(found == declared, "is truncated")
            require(unread < 4096 + size / 10, JOINED)  # tags may follow the audio
        else:
            require(
                found > declared - self.rate and unread < 4096,
                "does not state its length; fix it with: ffmpeg -i IN.mp3 -c copy OUT.mp3",
            )
        return found

    def decode_to_end(self, start: int) -> int:
        while count := self.decode(start, BLOCK_SAMPLES, 1).shape[1]:
            start += count
        return start

    def decode(self, start: int, count: int, channels: int) -> Array:
        if self.width:
            samples = self.unpack(start, count, channels)
        else:
            samples = np.ascontiguousarray(self.decode_frames(start, count).T[:channels])
        return self.require_finite(samples, start) if self.floating else samples

    def decode_frames(self, start: int, count: int) -> Array:
        try:
            if start != self.position and not self.seek(start):
                return np.zeros((0, self.channels), np.float32)
            frames = self.decoder.read(count, "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            self.reopen()  # a decoder that has failed stays lost
            cause = error.error_string.removeprefix("Error : ").rstrip(".")
            raise InputError(
                f"is truncated or damaged after {start / self.rate:.2f} s ({cause})"
            ) from None
        self.position = start + len(frames)
        return frames

    def seek(self, start: int) -> bool:
        """libsndfile finds the right sample of Ogg or MP3 only when new, and with a run-up."""
        run_up = min(start, RUN_UP_SAMPLES) if self.decoder.format in ("OGG", "MP3") else 0
        if self.decoder.format == "OGG":
            self.reopen()
        landed = self.decoder.seek(start - run_up)
        return landed + len(self.decoder.read(run_up, "float32")) == start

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
        samples = np.ascontiguousarray(np.ndarray(shape, dtype, raw, 0, (self.width, frame)))
        if self.floating:
            return samples
        if early:
            samples &= -256
        floats = samples.astype(np.float32)
        floats *= 2.0 ** (1 - 8 * dtype.itemsize)
        return floats
