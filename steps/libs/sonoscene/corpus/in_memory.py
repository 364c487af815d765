"""Labelled audio in memory, written out as a corpus so that jobs can read it."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import scipy  # its io module loads on first use

from sonoscene.arrays import Array
from sonoscene.audio.sources import ArraySource
from sonoscene.errors import require
from sonoscene.ownership import claim
from sonoscene.text import csv_text
from sonoscene.writing import atomic_write, write_text

FOLDER, TABLE = "clips", "labels.csv"


class Clip(NamedTuple):
    samples: Array  # floats, (samples,) or (samples, channels)
    sample_rate: int
    scene: str
    location: str | None = None  # by default, a location of its own


def write_clips(clips: Iterable[Clip], work: Path) -> Path:
    """Write them under a work directory, and return their label table."""
    folder, rows = work / FOLDER, [("file", "scene", "location")]
    with claim(work, [FOLDER]):
        folder.mkdir(exist_ok=True)
        for number, fields in enumerate(clips):
            is_clip = isinstance(fields, tuple | list) and len(fields) in (3, 4)
            require(is_clip, "expected a folder, a table, or Clips of samples, rate and scene")
            clip = Clip(*fields)
            source = ArraySource(clip.samples, clip.sample_rate, f"clip {number}")
            samples = source.read(source.span(), source.channels)
            with atomic_write(folder / f"clip{number}.wav") as file:
                scipy.io.wavfile.write(file, source.rate, samples.T)
            location = f"clip{number}" if clip.location is None else clip.location
            rows.append((f"clip{number}.wav", clip.scene, location))
        require(rows[1:], "there are no clips to learn from")
        write_text(folder / TABLE, csv_text(rows))
    return folder / TABLE
