"""A few minutes of a stretch: the unit in which a survey is measured, kept and shared out."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy

from sonoscene.arrays import Array
from sonoscene.audio.sources import ChannelNumbers
from sonoscene.digests import file_status
from sonoscene.survey.metering import SECOND
from sonoscene.survey.stretches import Stretch
from sonoscene.survey.takes import Take
from sonoscene.writing import atomic_write

CHUNK_SECONDS = 120
RUN_UP_SECONDS = 3  # in which the Fast level forgets 100 dB


class Chunk(NamedTuple):
    """Samples are counted from the start of its first take."""

    takes: list[list[str]]  # the files of each
    layout: str
    channels: ChannelNumbers | None
    edges: list[int]  # of the run-up, then of each window
    phase: int  # the samples that its first take begins after a whole second of the stretch

    @property
    def identity(self) -> object:
        """It changes with the files, but not when their folder is moved."""
        return [[file_status(Path(file)) for file in own] for own in self.takes], *self[1:]

    def audio(self) -> Stretch:
        takes = [Take.of(list(map(Path, own)), self.layout, self.channels) for own in self.takes]
        return Stretch(takes, 0)


def chunks_of(stretch: Stretch, window_seconds: float) -> Iterator[tuple[int, Chunk]]:
    """Each with the number of its first take."""
    windows = stretch.windows(window_seconds)
    while own := list(islice(windows, max(round(CHUNK_SECONDS / window_seconds), 1))):
        run_up = max(own[0].start - RUN_UP_SECONDS * stretch.rate, 0)
        first, last = stretch.number_at(run_up), stretch.number_at(own[-1].stop - 1)
        takes, offset = stretch.takes[first : last + 1], int(stretch.edges[first])
        edges = [edge - offset for edge in (run_up, own[0].start, *(span.stop for span in own))]
        files = [[str(path.absolute()) for path in take.paths] for take in takes]
        yield first, Chunk(files, stretch.layout, takes[0].picked, edges, offset % stretch.rate)


class Measured(NamedTuple):
    """What was found in a chunk. The first five have a row for each window."""

    levels: Array  # the fields of `Levels`
    clipped: Array
    known: Array  # whether the model knows the sound
    probabilities: Array  # zeros for silence, and no columns without a model
    features: Array  # by which windows are grouped, and their sources' scores
    counts: Array  # of each window's rows in `seconds`
    seconds: Array  # of the type SECOND
    notes: dict[str, Any]  # faults, dropouts, and any damage that ended it early

    def write(self, path: Path) -> None:
        arrays = self._asdict() | {
            "seconds": self.seconds.view(np.uint8),
            "notes": np.frombuffer(json.dumps(self.notes).encode(), np.uint8),
        }
        with atomic_write(path) as file:
            file.write(safetensors.numpy.save(arrays))

    @classmethod
    def read(cls, path: Path) -> Self:
        arrays: dict[str, Any] = safetensors.numpy.load(path.read_bytes())
        arrays["seconds"] = arrays["seconds"].view(SECOND)
        return cls(**arrays | {"notes": json.loads(arrays["notes"].tobytes())})


def read_field(path: Path, name: str) -> Array:
    """One array of a stored `Measured`, without reading the rest."""
    with safetensors.safe_open(path, "numpy") as file:
        return file.get_tensor(name)


def read_notes(path: Path) -> dict[str, Any]:
    return json.loads(read_field(path, "notes").tobytes())
