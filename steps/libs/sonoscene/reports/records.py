"""An experiment's results as typed rows, for programs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sonoscene.data.datadir import DataDir
from sonoscene.pipeline.decoding import Decoded
from sonoscene.pipeline.model import Model
from sonoscene.reports.findings import Findings
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.verdict import verdict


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
    log_loss: float


class SegmentPrediction(NamedTuple):
    system: str
    utterance: str
    file: str
    start: float
    end: float | None  # None for the end of a file of unknown length
    location: str
    fold: str
    scene: str
    answer: str
    probability: float


@dataclass(frozen=True)
class CrossValidation:
    scores: list[Score]  # on the test rows of a fixed split, or else on the folds
    predictions: list[SegmentPrediction]  # each by a model that had not heard its location
    models: dict[str, Model]  # each system's final one
    warnings: list[str]  # reasons to distrust the scores
    verdict: str  # what they mean, in plain words


def scores_of(outcomes: Outcomes) -> Iterator[Score]:
    for number, system in enumerate(outcomes.systems):
        yield Score(
            system,
            *outcomes.accuracy[number],
            outcomes.balanced_accuracy[number].value,
            outcomes.calibration_error(system),
            len(outcomes.keys),
            outcomes.num_locations,
            float(outcomes.losses[:, number].mean()),
        )


def prediction_of(
    data: DataDir, decoded: Decoded, system: str, key: str, probability: float
) -> SegmentPrediction:
    listed = data.first_tracks[key]
    recording, start, end = data.segments[listed]
    if end is None and recording in data.get("reco2dur"):
        end = float(data["reco2dur"][recording])
    return SegmentPrediction(
        system,
        key,
        data.get("wav.scp").get(recording, ""),
        start,
        end,
        data["utt2spk"][listed],
        decoded.fold_of(key),
        data.get("utt2scene").get(listed, ""),
        decoded.predictions[key],
        probability,
    )


def predictions_of(
    findings: Findings, system: str
) -> Iterator[tuple[SegmentPrediction, list[float]]]:
    """Each with the probability of every scene."""
    for data, decoded in findings.answers:
        keys = sorted(decoded[system].predictions)
        for key, probabilities in zip(keys, decoded[system].probabilities(keys).tolist()):
            yield (
                prediction_of(data, decoded[system], system, key, max(probabilities)),
                probabilities,
            )


def records_of(findings: Findings, models: dict[str, Model]) -> CrossValidation:
    scores = [score for outcomes in findings.by_weight[:1] for score in scores_of(outcomes)]
    predictions = [one for system in models for one, _ in predictions_of(findings, system)]
    words = "\n".join(map(" ".join, verdict(findings)))
    return CrossValidation(scores, predictions, models, findings.warnings, words)
