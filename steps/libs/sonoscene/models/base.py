"""What a classifier is: a frozen dataclass of options that can train and score.

Weights are plain named arrays, so that they are stored without a pickle.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from sonoscene.arrays import Array
from sonoscene.registry import Configurable, Kind

Weights = dict[str, Array]
Tiers = dict[str, dict[str, slice]]  # pooled type -> tier -> its columns


class Examples(Protocol):
    """Training utterances, read on demand: they need not fit in memory together.

    Frames of digital silence are left out. None is empty, and long ones come in pieces.
    """

    labels: Array  # the scene of each, counted from 0; every scene is there
    locations: Array  # the location of each, counted from 0
    lengths: Array  # the frames in each
    dim: int
    tiers: Tiers  # empty unless the features are pooled; a row that lacks a tier has zeros there
    long_tailed: list[int]  # the columns that their feature types say have outliers
    activity: list[int]  # the columns that are 0 for a plain noise, hum or tone

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Array: ...


@dataclass(frozen=True)
class Run:
    """The circumstances of one training. Only the seed and the device affect the weights."""

    seed: int = 0
    device: str = "auto"
    workers: int = 1
    checkpoint: Weights | None = None  # what `save_checkpoint` last got in an interrupted run
    save_checkpoint: Callable[[Weights], None] = lambda state: None


class Trained(NamedTuple):
    weights: Weights
    curves: dict[str, list[float]]  # for the report: a name with its unit -> a value per pass
    notes: list[str]  # sentences for the user about what was trained
    calibrated: bool = False  # whether its scores were fitted as log-odds for unseen locations


@dataclass
class Scorer(ABC):
    context: tuple[int, int] = field(default=(0, 0), init=False)  # frames before and after

    @abstractmethod
    def evidence(self, frames: Array) -> Array:
        """Turn frames, with their context, into (frames without the context, scenes)."""

    def scores(self, mean_evidence: Array) -> Array:
        """An utterance's log-odds, up to a temperature, from the mean over its frames."""
        return mean_evidence

    def familiarity(self, frames: Array) -> Array:
        """For each frame, (frames, 1): under 0 on average if the sound is of no known scene."""
        return np.ones((len(frames) - sum(self.context), 1))

    def assess(self, frames: Array) -> Array:
        """`evidence` and `familiarity` side by side. Override it where they share work."""
        return np.hstack([self.evidence(frames), self.familiarity(frames)])

    def embeddings(self, frames: Array) -> Array:
        """Turn frames, with their context, into the vectors that the decision is made from."""
        before, after = self.context
        return frames[before : len(frames) - after]


@dataclass(frozen=True)
class Classifier(Configurable, ABC):
    kind: ClassVar[Kind] = "classifier"
    # Otherwise a recipe fits a temperature to the scores of its folds.
    calibrates_itself: ClassVar[bool] = False
    # Otherwise it gets zeros for the tiers that only some training files have.
    handles_tiers: ClassVar[bool] = False

    @abstractmethod
    def train(self, examples: Examples, run: Run) -> Trained: ...

    @abstractmethod
    def scorer(self, weights: Weights, device: str = "auto") -> Scorer: ...


def mean_and_scale(utterances: Iterator[Array]) -> tuple[Array, Array]:
    """Each column's mean and standard deviation. A constant column gets a scale of 1."""
    count, total, squares = 0, np.zeros(1), np.zeros(1)
    origin = np.zeros(1, np.float32)
    for frames in utterances:
        # Sums about the first frame keep their precision in float32.
        origin = origin if count else frames[0].copy()
        centred = frames - origin
        count += len(frames)
        total = total + np.ones(len(frames), np.float32) @ centred
        squares = squares + np.einsum("nd,nd->d", centred, centred)
    offset = total / count
    mean, deviation = origin + offset, np.sqrt(np.maximum(squares / count - offset**2, 0))
    scale = np.where(deviation > 1e-6 * np.abs(mean) + 1e-12, deviation, 1)
    return mean.astype(np.float32), scale.astype(np.float32)
