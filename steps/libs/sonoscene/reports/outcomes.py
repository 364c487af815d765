"""Every system's decision on every segment of a set, and the accuracies that follow."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from sonoscene.arrays import Array
from sonoscene.data.datadir import EVALUATION, DataDir
from sonoscene.errors import error_context
from sonoscene.models.calibration import calibration_error
from sonoscene.pipeline.decoding import Decoded
from sonoscene.reports.statistics import Estimate, difference_interval, mean_interval
from sonoscene.text import natural_order

LEAST_PROBABILITY = 1e-15  # keeps the log loss finite


class Outcomes:
    """Arrays have a row per segment and, where it applies, a column per system.

    The segments are those that all systems answered, of scenes that they learnt.
    """

    def __init__(self, data: DataDir, decoded: Mapping[str, Decoded]) -> None:
        self.data, self.decoded, self.systems = data, decoded, list(decoded)
        answered = set.intersection(*(set(own.predictions) for own in decoded.values()))
        learnt, scenes = set(decoded[self.systems[0]].scenes), data["utt2scene"]
        self.keys = sorted(key for key in answered if scenes[data.first_tracks[key]] in learnt)
        self.listed = [data.first_tracks[key] for key in self.keys]
        self.labels = np.array([scenes[key] for key in self.listed])
        self.locations = np.unique([data["utt2spk"][k] for k in self.listed], return_inverse=True)[
            1
        ]
        self.folds = np.array([[d.fold_of(key) for d in decoded.values()] for key in self.keys])
        names, self.truth = np.unique(self.labels, return_inverse=True)
        self.scenes: list[str] = names.tolist()
        self.fold_names = sorted(np.unique(self.folds).tolist(), key=natural_order)
        self.predicted = np.array([[d.predictions[k] for d in decoded.values()] for k in self.keys])
        self.correct = self.predicted == self.labels[:, None]
        self.num_locations = int(self.locations.max()) + 1

    def of_systems(self, systems: Sequence[str]) -> "Outcomes":
        if systems == self.systems:
            return self
        return Outcomes(self.data, {system: self.decoded[system] for system in systems})

    @property
    def is_held_out(self) -> bool:
        """Whether this is a test set, and not a cross-validation."""
        return self.fold_names == [EVALUATION]

    @property
    def units(self) -> str:
        """What the intervals take to be independent."""
        if self.data.corpus.get("locations_unknown"):
            return "clips"
        return self.data.corpus.get("blocks", "locations")

    def accuracy_on(self, chosen: Array) -> list[Estimate]:
        """Each system's accuracy on some of the segments, which may differ between systems."""
        masks = np.broadcast_to(chosen.T, self.correct.T.shape)
        pairs = zip(self.correct.T, masks)
        return [mean_interval(hits[mask], self.locations[mask]) for hits, mask in pairs]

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

    @cached_property
    def probabilities(self) -> list[Array]:
        return [decoded.probabilities(self.keys) for decoded in self.decoded.values()]

    def confidences(self, system: str) -> Array:
        return self.probabilities[self.systems.index(system)].max(axis=1)

    @cached_property
    def losses(self) -> Array:
        """Minus the natural logarithm of the true scene's probability."""
        given = []
        for decoded, probabilities in zip(self.decoded.values(), self.probabilities):
            columns = np.array([decoded.scenes.index(scene) for scene in self.scenes])
            given.append(probabilities[np.arange(len(self.keys)), columns[self.truth]])
        return -np.log(np.maximum(np.column_stack(given), LEAST_PROBABILITY))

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
        columns = {answer: column for column, answer in enumerate(answers)}
        counts = np.zeros((len(self.scenes), len(answers)))
        np.add.at(counts, (self.truth, np.array([columns[answer] for answer in predicted])), 1)
        return answers, counts / counts.sum(axis=1, keepdims=True)

    @cached_property
    def breakdowns(self) -> dict[str, dict[str, Array]]:
        """A further column of the labels -> each of its values -> which segments have it."""
        table, parsed = self.data.get("utt2info"), {}
        for text, key in {text: key for key, text in table.items()}.items():
            with error_context(table.where(key), ValueError, TypeError):
                parsed[text] = dict(json.loads(text))
        found = {}
        for name in dict.fromkeys(name for info in parsed.values() for name in info):
            cells = np.array([str(parsed[table[key]].get(name) or "(none)") for key in self.listed])
            values = sorted(np.unique(cells).tolist(), key=natural_order)
            found[name] = {value: cells == value for value in values}
        return found
