"""Every system's decision on every utterance of a set, and the accuracies that follow."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from sonoscene.arrays import Array, softmax
from sonoscene.data.datadir import DataDir
from sonoscene.errors import require
from sonoscene.models.calibration import calibration_error
from sonoscene.pipeline.decoding import Decoded
from sonoscene.pipeline.experiment import DEVELOPMENT, EVALUATION, Experiment
from sonoscene.reports.statistics import Estimate, difference_interval, mean_interval


class Outcomes:
    """Arrays have a row per utterance and, where it applies, a column per system."""

    def __init__(self, data: DataDir, decoded: Mapping[str, Decoded]) -> None:
        self.data, self.decoded, self.systems = data, decoded, list(decoded)
        self.keys = sorted(decoded[self.systems[0]].predictions)
        self.listed = [data.first_tracks[key] for key in self.keys]
        self.labels = np.array([data["utt2scene"][key] for key in self.listed])
        self.locations = np.array([data["utt2spk"][key] for key in self.listed])
        self.folds = np.array([data.get("utt2fold").get(key, EVALUATION) for key in self.listed])
        names, self.truth = np.unique(self.labels, return_inverse=True)
        self.scenes: list[str] = names.tolist()
        self.fold_names = sorted(set(self.folds.tolist()), key=lambda fold: (len(fold), fold))
        self.predicted = np.array([[d.predictions[k] for d in decoded.values()] for k in self.keys])
        self.correct = self.predicted == self.labels[:, None]
        self.num_locations = len(set(self.locations))

    def accuracy_on(self, chosen: Array) -> list[Estimate]:
        """Each system's accuracy on some of the utterances."""
        return [mean_interval(hits, self.locations[chosen]) for hits in self.correct[chosen].T]

    @cached_property
    def accuracy(self) -> list[Estimate]:
        return self.accuracy_on(np.ones(len(self.keys), bool))

    @cached_property
    def balanced_accuracy(self) -> list[Estimate]:
        weights = 1 / np.bincount(self.truth)[self.truth]
        return [mean_interval(hits, self.locations, weights) for hits in self.correct.T]

    @cached_property
    def scene_accuracy(self) -> list[list[Estimate]]:
        return [self.accuracy_on(self.labels == scene) for scene in self.scenes]

    @cached_property
    def fold_accuracy(self) -> list[list[Estimate]]:
        return [self.accuracy_on(self.folds == fold) for fold in self.fold_names]

    def difference(self, one: int, other: int) -> Estimate:
        return difference_interval(self.correct[:, one], self.correct[:, other], self.locations)

    def confidences(self, system: str, temperature: float = 1) -> Array:
        scores = np.array([self.decoded[system].scores[key] for key in self.keys], float)
        return softmax(scores / temperature).max(axis=1)

    def calibration_error(self, system: str) -> float | None:
        """None unless every fold's model calibrated itself."""
        if not self.decoded[system].calibrated:
            return None
        correct = self.correct[:, self.systems.index(system)]
        return calibration_error(self.confidences(system), correct)

    def confusion(self, system: int) -> tuple[list[str], Array]:
        """The answers given, and the share of each scene that got each answer."""
        predicted = self.predicted[:, system].tolist()
        answers = self.scenes + sorted(set(predicted) - set(self.scenes))
        counts = np.zeros((len(self.scenes), len(answers)))
        for scene, answer in zip(self.truth, predicted):
            counts[scene, answers.index(answer)] += 1
        return answers, counts / counts.sum(axis=1, keepdims=True)


def read_outcomes(experiment: Experiment) -> list[Outcomes]:
    """Those of the folds, then those of any evaluation set that has labels."""
    development = experiment.sets[DEVELOPMENT]
    require(development.folds, f"{development.path}: has no utt2fold, so nothing was tested")
    experiment.require_finished()
    return [
        Outcomes(
            data, {s.name: experiment.decoded(s, name == EVALUATION) for s in experiment.systems}
        )
        for name, data in experiment.sets.items()
        if "utt2scene" in data.tables
    ]
