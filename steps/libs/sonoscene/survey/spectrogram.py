"""A survey's third-octave levels over time, in whole dB, for its page."""

from array import array

import numpy as np

from sonoscene.arrays import Array
from sonoscene.survey.periods import energy_mean

MAX_FINE_SECONDS = 20_000  # a longer survey has a column for each window, and not for each second
RANGE_DB = (-154, 100)  # relative to a full-scale sine


class Spectrogram:
    def __init__(self, seconds: float, offset_db: float) -> None:
        self.is_fine = seconds <= MAX_FINE_SECONDS
        self.floor_db = RANGE_DB[0] - 1 + offset_db
        self.starts, self.lengths = array("d"), array("f")
        self.levels = bytearray()  # dB above the floor, band by band; 0 where there is none

    def add(self, start: float, end: float, seconds: Array) -> None:
        if not len(seconds):
            return
        if self.is_fine:
            self.starts.extend((start + seconds["start"].astype(float)).tolist())
            self.lengths.extend(seconds["length"].tolist())
            levels = seconds["bands"].astype(float)
        else:
            self.starts.append(start)
            self.lengths.append(end - start)
            levels = energy_mean(seconds["bands"], seconds["measured"].astype(float))
        steps = np.round(np.clip(levels, *RANGE_DB)) - (RANGE_DB[0] - 1)
        self.levels += np.where(np.isnan(steps), 0, steps).astype(np.uint8).tobytes()
