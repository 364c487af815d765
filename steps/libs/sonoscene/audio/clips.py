"""Short clips for a page to play. They lie beside it, so that the page holds nobody's speech."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sonoscene.audio import layouts
from sonoscene.audio.sources import Source
from sonoscene.digests import digest
from sonoscene.writing import atomic_write

FOLDER = "clips"
OUR_FILE = re.compile(r"[0-9a-f]{24}\.flac")
RATE = 24_000
MAX_SECONDS = 15
PEAK, MAX_GAIN = 0.5, 100


def is_clip(path: Path) -> bool:
    return bool(OUR_FILE.fullmatch(path.name)) and path.parent.name == FOLDER


def address_of(*identity: object) -> str:
    """From the page, of the clip that these things decide."""
    return f"{FOLDER}/{digest(*identity)}.flac"


def write_clip(path: Path, source: Source, span: range) -> None:
    """The start of the span in mono, made loud enough to hear."""
    span = span[: MAX_SECONDS * source.rate]
    pressure = source.read(span, layouts.pressure_channels(source.layout))
    samples = soxr.resample(pressure[pressure.std(axis=1).argmax()], source.rate, RATE)
    samples = np.append(samples - samples.mean(), 0)
    samples *= PEAK / max(np.abs(samples).max(), PEAK / MAX_GAIN)
    path.parent.mkdir(exist_ok=True)
    with atomic_write(path) as file:
        soundfile.write(file, samples, RATE, "PCM_16", format="FLAC")


def remove_other_clips(folder: Path, kept: Iterable[str]) -> None:
    for name in {path.name for path in folder.glob("*.flac")} - set(kept):
        if OUR_FILE.fullmatch(name):
            (folder / name).unlink()
