"""A survey's third-octave levels over time, in whole dB, for its page."""

from array import array

import numpy as np

from sonoscene.arrays import Array
from sonoscene.survey.periods import energy_mean

MAX_FINE_SECONDS = 20_000  # up to which each second is kept, besides each window
RANGE_DB = (-154, 100)  # relative to a full-scale sine


class Spectrogram:
    def __init__(self, seconds: float, offset_db: float) -> None:
        self.is_fine = seconds <= MAX_FINE_SECONDS
        self.floor_db = RANGE_DB[0] - 1 + offset_db
        self.starts, self.lengths = array("d"), array("f")  # of the seconds
        self.of_windows, self.of_seconds = bytearray(), bytearray()

    def add(self, start: float, seconds: Array) -> None:
        self.of_windows += as_bytes(
            energy_mean(seconds["bands"], seconds["measured"].astype(float))
        )
        if self.is_fine:
            self.starts.extend((start + seconds["start"].astype(float)).tolist())
            self.lengths.extend(seconds["length"].tolist())
            self.of_seconds += as_bytes(seconds["bands"])


def as_bytes(levels: Array) -> bytes:
    """dB above the floor, and 0 where there is no level."""
    steps = np.rint(levels.clip(*RANGE_DB)) - (RANGE_DB[0] - 1)
    return np.fmax(steps, 0).astype(np.uint8).tobytes()
