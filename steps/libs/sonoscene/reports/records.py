"""An experiment's results as typed rows, for programs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sonoscene.pipeline.model import Model
from sonoscene.reports.outcomes import Outcomes


class Score(NamedTuple):
    """Shares from 0 to 1. `low` and `high` bound the accuracy's 95 % interval."""

    system: str
    accuracy: float
    low: float
    high: float
    balanced_accuracy: float
    calibration_error: float | None
    segments: int
    locations: int


class SegmentPrediction(NamedTuple):
    system: str
    utterance: str
    file: str
    start: float
    end: float | None  # None for the end of the file
    location: str
    fold: str
    scene: str
    answer: str
    probability: float


@dataclass(frozen=True)
class CrossValidation:
    scores: list[Score]
    predictions: list[SegmentPrediction]  # each by the fold's model that had not heard its location
    models: dict[str, Model]  # each system's final one, trained on everything
    warnings: list[str]  # reasons to distrust the scores


def scores_of(outcomes: Outcomes) -> Iterator[Score]:
    sizes = len(outcomes.keys), outcomes.num_locations
    estimates = zip(outcomes.systems, outcomes.accuracy, outcomes.balanced_accuracy)
    for system, accuracy, balanced in estimates:
        yield Score(system, *accuracy, balanced.value, outcomes.calibration_error(system), *sizes)


def predictions_of(
    outcomes: Outcomes, system: str, temperature: float
) -> Iterator[SegmentPrediction]:
    data, answers = outcomes.data, outcomes.decoded[system].predictions
    confidences = outcomes.confidences(system, temperature).tolist()
    for key, listed, fold, probability in zip(
        outcomes.keys, outcomes.listed, outcomes.folds.tolist(), confidences
    ):
        recording, start, end = data.segments[listed]
        file, location, scene = (
            data["wav.scp"][recording],
            data["utt2spk"][listed],
            data["utt2scene"][listed],
        )
        yield SegmentPrediction(
            system, key, file, start, end, location, fold, scene, answers[key], probability
        )
