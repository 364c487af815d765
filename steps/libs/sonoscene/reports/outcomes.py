"""Every system's decision on every utterance of a set, and the accuracies that follow."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from sonoscene import statistics
from sonoscene.arrays import Array, softmax
from sonoscene.datadir import DataDir
from sonoscene.decoding import Decoded
from sonoscene.statistics import Estimate


class Outcomes:
    """Arrays have a row per utterance and, where it applies, a column per system."""

    def __init__(self, data: DataDir, decoded: Mapping[str, Decoded]) -> None:
        self.data, self.decoded, self.systems = data, decoded, list(decoded)
        self.keys = sorted(decoded[self.systems[0]].predictions)
        origins = {origin: track for track, origin in data.get("utt2uniq").items()}
        self.listed = [origins.get(key, key) for key in self.keys]
        self.labels, self.locations, self.folds = (
            np.array([data.get(name).get(key, "eval") for key in self.listed])
            for name in ("utt2scene", "utt2spk", "utt2fold")
        )
        names, self.truth = np.unique(self.labels, return_inverse=True)
        self.scenes: list[str] = names.tolist()
        self.fold_names = sorted(set(self.folds.tolist()), key=lambda fold: (len(fold), fold))
        self.predicted = np.array([[d.predictions[k] for d in decoded.values()] for k in self.keys])
        self.correct = self.predicted == self.labels[:, None]
        self.num_locations = len(set(self.locations))

    def resampled(self, groups: Array) -> Array:
        return statistics.resampled_shares(self.correct, groups, self.locations)

    @cached_property
    def overall(self) -> Array:
        """Accuracy, (1 + resamples, systems)."""
        return self.resampled(np.zeros(len(self.keys), int))[:, 0]

    @cached_property
    def by_scene(self) -> Array:
        """Accuracy, (1 + resamples, scenes, systems)."""
        return self.resampled(self.truth)

    def estimates(self, resampled: Array, chosen: Array | slice = slice(None)) -> list[Estimate]:
        """Each system's accuracy on the chosen utterances, from (1 + resamples, systems)."""
        count = len(set(self.locations[chosen]))
        return [statistics.share_interval(column, count) for column in resampled.T]

    @cached_property
    def accuracy(self) -> list[Estimate]:
        return self.estimates(self.overall)

    @cached_property
    def balanced_accuracy(self) -> list[Estimate]:
        return self.estimates(np.nanmean(self.by_scene, axis=1))

    @cached_property
    def scene_accuracy(self) -> list[list[Estimate]]:
        scenes = range(len(self.scenes))
        return [self.estimates(self.by_scene[:, scene], self.truth == scene) for scene in scenes]

    @cached_property
    def fold_accuracy(self) -> list[list[Estimate]]:
        return [self.accuracy_on(self.folds == fold) for fold in self.fold_names]

    def accuracy_on(self, chosen: Array) -> list[Estimate]:
        hits, locations = self.correct[chosen], self.locations[chosen]
        shares = statistics.resampled_shares(hits, np.zeros(len(hits), int), locations)
        return self.estimates(shares[:, 0], chosen)

    def difference(self, one: int, other: int) -> Estimate:
        return statistics.interval(self.overall[:, one] - self.overall[:, other])

    def confidences(self, system: str, temperature: float = 1) -> Array:
        scores = np.array([self.decoded[system].scores[key] for key in self.keys], float)
        return softmax(scores / temperature).max(axis=1)

    def confusion(self, system: int) -> tuple[list[str], Array]:
        """The answers given, and the share of each scene that got each answer."""
        predicted = self.predicted[:, system].tolist()
        answers = self.scenes + sorted(set(predicted) - set(self.scenes))
        counts = np.zeros((len(self.scenes), len(answers)))
        for scene, answer in zip(self.truth, predicted):
            counts[scene, answers.index(answer)] += 1
        return answers, counts / counts.sum(axis=1, keepdims=True)
