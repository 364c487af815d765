"""Simulated scenes for the demos: a few modulated noise sources in a diffuse background.

Scenes differ in spectrum, modulation and where their sources are. Locations vary all of those a
little, and differ in level, colouring and the microphone's heading.
"""

import argparse
import logging
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft
import soundfile

from sonoscene import cli
from sonoscene.arrays import Array
from sonoscene.corpus import SIMULATED, SIMULATED_NOTE
from sonoscene.corpus.download import require_space
from sonoscene.errors import error_context, require
from sonoscene.ownership import claim
from sonoscene.progress import in_threads
from sonoscene.text import read_json
from sonoscene.writing import atomic_write, write_json, write_text

SOURCES = 3
BLOCK_SECONDS = 10
CONTROL_RATE = 300  # of envelopes and directions; it divides 44.1 and 48 kHz
EAR_DELAY_SECONDS = 0.0006

log = logging.getLogger("sonoscene.simulate")


class Clip(NamedTuple):
    scene: int
    location: int
    part: int  # clips of one location differ in their noise alone
    seconds: int


class Place:
    """One location's sources. Each array has a value per source."""

    def __init__(self, scene: int, location: int) -> None:
        kind, own = np.random.default_rng([1, scene]), np.random.default_rng([2, scene, location])

        def draw(low: float, high: float, variation: float, count: int = SOURCES) -> Array:
            return kind.uniform(low, high, count) + own.normal(0, variation, count)

        self.octave = draw(-2.5, 2.5, 0.3)  # above 1 kHz
        self.width = 2 ** draw(-1, 0.5, 0.15)
        self.gain = 10 ** (draw(-5, 5, 2) / 20)
        self.modulation_hz = 2 ** draw(-1, 4, 0.15)
        self.depth = draw(0.2, 1.2, 0.1)
        self.elevation = draw(-0.5, 0.9, 0.15)
        self.azimuth = draw(-np.pi, np.pi, 0.2) + own.normal(0, 1)
        self.turning = draw(-0.5, 0.5, 0.03) * (kind.random(SOURCES) < 0.4)
        self.slope, self.coherence = draw(-0.9, -0.4, 0.05, 1), draw(0.2, 0.8, 0.05, 1)
        self.level = 10 ** (own.uniform(-46, -34) / 20)
        self.colouring = own.normal(0, 0.15, 10)

    def spectra(self, hz: Array) -> Array:
        """The magnitudes of the sources, then of the background, each of unit power."""
        octaves = np.log2(np.maximum(hz, 40) / 1000)
        bands = 1 / (1 + ((octaves - self.octave[:, None]) / self.width[:, None]) ** 4)
        shapes = np.vstack([bands, 2 ** (self.slope * octaves)])
        shapes /= np.sqrt(np.mean(shapes**2, axis=1, keepdims=True))
        colouring = np.exp(np.interp(octaves, np.arange(-5, 5), self.colouring))
        return (shapes * colouring * self.level).astype(np.float32)


@lru_cache(maxsize=4)
def place_and_spectra(
    scene: int, location: int, size: int, rate: int, channels: int
) -> tuple[Place, Array]:
    """A spectrum for each source, then for each channel's background."""
    place = Place(scene, location)
    spectra = place.spectra(np.fft.rfftfreq(size, 1 / rate))
    return place, spectra[[*range(SOURCES)] + [SOURCES] * channels]


def blocks(clip: Clip, rate: int, channels: int) -> Iterator[Array]:
    """Yield (samples, channels): binaural for two channels, AmbiX for four, and W for one."""
    rng = np.random.default_rng([3, *clip[:3]])
    size = min(BLOCK_SECONDS, clip.seconds) * rate
    place, shapes = place_and_spectra(clip.scene, clip.location, size, rate, channels)
    for start in range(0, clip.seconds * rate, size):
        white = rng.random((len(shapes), 2 * shapes.shape[1]), np.float32) - 0.5
        noise = scipy.fft.irfft(white.view(np.complex64) * shapes, size) * (6 * size) ** 0.5
        sources, background = noise[:SOURCES], noise[SOURCES:]
        time = (start + np.arange(0, size, rate // CONTROL_RATE))[:, None] / rate
        wander = np.cumsum(rng.normal(0, 0.03, (len(time), SOURCES)), axis=0)
        swing = np.sin(2 * np.pi * place.modulation_hz * time + wander + rng.uniform(0, 7, SOURCES))
        envelope = place.gain * np.exp(place.depth * (swing - 0.5))
        azimuth = place.azimuth + place.turning * time
        left, front = np.cos(place.elevation) * np.array([np.sin(azimuth), np.cos(azimuth)])
        if channels != 2:
            gains = np.stack(np.broadcast_arrays(1.0, left, np.sin(place.elevation), front))
            background[1:] /= 3**0.5
            heard = [sources] * channels
        else:
            gains = np.stack([1 + 0.5 * left, 1 - 0.5 * left])
            background[1] = (
                place.coherence * background[0] + (1 - place.coherence**2) ** 0.5 * background[1]
            )
            delays = np.round(EAR_DELAY_SECONDS * rate * left.mean(axis=0)).astype(int)
            heard = [sources, np.array([np.roll(*pair) for pair in zip(sources, delays)])]
        for channel, own, gain in zip(background, heard, (gains * envelope).astype(np.float32)):
            channel += (gain[:, None] @ own.reshape(SOURCES, len(time), -1).swapaxes(0, 1)).ravel()
        yield np.clip(background.T[: clip.seconds * rate - start], -1, 1)


def add_options(parser: argparse.ArgumentParser, locations: int, seconds: int) -> None:
    parser.add_argument("--nj", **cli.SHARED["nj"])
    parser.add_argument(
        "--locations", type=cli.number(int, 4, 99), default=locations, help="per scene"
    )
    parser.add_argument(
        "--seconds", type=cli.number(int, 1, 3600), default=seconds, help="per location"
    )
    parser.add_argument("corpus", type=Path, metavar="CORPUS")


def write_corpus(
    root: Path,
    clips: Mapping[str, Clip],
    lists: Mapping[str, str],
    rate: int,
    channels: int,
    nj: int,
) -> None:
    """Write the 24-bit clips that `root` lacks, and the corpus's lists."""
    record = root / ".clips.json"

    def write(name: str) -> None:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        kind = Path(name).suffix[1:]
        with (
            atomic_write(root / name) as file,
            soundfile.SoundFile(
                file.fileno(), "w", rate, channels, "PCM_24", format=kind, closefd=False
            ) as sound,
        ):
            for block in blocks(clips[name], rate, channels):
                sound.write(block)

    with claim(root, {Path(name).parts[0] for name in [*clips, *lists]}):
        earlier = read_json(record) if record.exists() else {}
        present = [name for name in clips if (root / name).exists()]
        require(set(present) <= set(earlier), f"{root}: holds audio that was not simulated")
        write_text(root / SIMULATED, f"{SIMULATED_NOTE}\n")
        for name, clip in earlier.items():
            if list(clips.get(name, ())) != clip:
                (root / name).unlink(missing_ok=True)
        write_json(record, clips)
        missing = [name for name in clips if not (root / name).exists()]
        require_space([(root, sum(clips[name].seconds for name in missing) * rate * channels * 3)])
        log.info("simulating %d of %d files in %s", len(missing), len(clips), root)
        with error_context(root, soundfile.SoundFileError):
            in_threads(write, missing, nj, "simulating")
        for name, text in lists.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            write_text(root / name, text)
