"""The classifier of pooled features: a kernel expert per feature type, mixed and calibrated.

An expert is fitted once for each number of its type's tiers, and each combination of those has its
own mixing weights. So a row is judged by models that were fitted to just what that row has.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from sonoscene.arrays import Array, softmax
from sonoscene.config import flag
from sonoscene.errors import require
from sonoscene.models.base import Classifier, Examples, Run, Scorer, Trained, Weights
from sonoscene.models.calibration import calibration_error, mixing_weights
from sonoscene.models.experts import NO_FLAG, Expert, TierColumns
from sonoscene.models.kernel_ridge import similarity, solve
from sonoscene.models.tiers import shared_tiers

CALIBRATION_FOLDS = 5


@dataclass(frozen=True)
class Fusion(Classifier):
    sharpness: Annotated[float, "the kernel is exp(sharpness * (cosine - 1))"]
    row_noise: Annotated[float, "the ridge: how far one row may stray from its scene"]
    location_noise: Annotated[float, "how far the rows of one location may stray together"]
    balance: Annotated[float, "a scene's target falls with this power of its count of locations"]
    clip: Annotated[float, "columns are limited to this many standard deviations"]
    tier_decay: Annotated[float, "a tier's columns weigh this share of those of the tier before"]
    mixing_penalty: Annotated[float, "draws the experts' weights together where locations are few"]
    narrow_columns: Annotated[int, "a type with n times fewer columns gets n times that penalty"]
    min_scale: Annotated[float, "the least log-odds per unit of score"]
    default_scale: Annotated[float, "the same where no location can be held out"]
    max_rows: Annotated[int, "the most rows to learn from; memory grows with its square"]

    calibrates_itself: ClassVar[bool] = True
    handles_tiers: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for name in "sharpness", "row_noise", "clip", "tier_decay", "min_scale", "default_scale":
            require(getattr(self, name) > 0, f"{flag(name)} must be positive")
        for name in "location_noise", "balance", "mixing_penalty":
            require(getattr(self, name) >= 0, f"{flag(name)} must not be negative")
        require(2 <= self.max_rows <= 20_000, "--max-rows must be from 2 to 20000")

    def train(self, examples: Examples, run: Run) -> Trained:
        labels = np.repeat(examples.labels, examples.lengths)
        locations = np.repeat(examples.locations, examples.lengths)
        require(self.max_rows > labels.max(), "--max-rows must be at least the number of scenes")
        chosen = choose_rows(labels, locations, self.max_rows, run.seed)
        rows = read_rows(examples, chosen)
        tiers, _, notes = shared_tiers(examples)
        if not chosen.all():
            notes.append(
                f"Learnt from {len(rows)} of {len(labels)} rows, spread over all locations."
            )
        labels, locations = labels[chosen], locations[chosen]
        types = {name: TierColumns.of(list(own.values()), rows) for name, own in tiers.items()}
        types = types or {"features": TierColumns(np.array([[NO_FLAG, 0, examples.dim]]))}

        weights: Weights = {}
        held_out = []
        for number, columns in enumerate(types.values()):
            expert, scores = self.fit_expert(rows, columns, labels, locations)
            weights |= expert.to_weights(number)
            held_out.append(scores)
        # A scene's only location cannot be recognised once it is held out.
        testable = (count_locations(labels, locations) > 1)[labels]
        held_out = [scores[:, testable] for scores in held_out]
        labels, locations = labels[testable], locations[testable]
        # Few columns tell locations apart by chance more easily, so they need more proof.
        widths = np.array([columns.widths[-1] for columns in types.values()])
        penalties = self.mixing_penalty * np.maximum(self.narrow_columns / widths, 1)
        weights["mixing"] = self.mix(held_out, labels, locations, penalties)
        if len(types) > 1:
            full = weights["mixing"][(-1,) * len(types)]
            shares = (f"{name} {share:.0%}" for name, share in zip(types, full / full.sum()))
            notes.append(f"Weights in the decision: {', '.join(shares)}.")
        if testable.all():
            error = self.held_out_calibration_error(held_out, labels, locations, penalties)
            notes.append(f"Its calibration error at held-out locations is {error:.3f}.")
        else:
            notes.append("A scene has only one location, so the probabilities are not calibrated.")
        return Trained(weights, {}, notes, calibrated=bool(testable.all()))

    def fit_expert(
        self, rows: Array, columns: TierColumns, labels: Array, locations: Array
    ) -> tuple[Expert, Array]:
        """One type's expert, and its held-out scores, (tiers, rows, scenes)."""
        expert = Expert.around(rows, columns, self.clip, self.tier_decay)
        # A scene with more locations is nearer to any new row, so its target is lower.
        sizes = count_locations(labels, locations)
        targets = np.diag((sizes / sizes.mean()) ** -self.balance)[labels]
        targets -= targets.mean(axis=1, keepdims=True)
        fits = []
        for width in columns.widths:
            centres = expert.centres[:, :width]
            covariance = similarity(centres, centres, self.sharpness).astype(float)
            covariance[locations[:, None] == locations] += self.location_noise
            covariance[np.diag_indices(len(rows))] += self.row_noise
            fits.append(solve(covariance, targets, locations))
        coefficients, held_out = np.stack(fits, axis=1)
        expert.coefficients = coefficients.astype(np.float32)
        return expert, held_out

    def held_out_calibration_error(
        self, held_out: list[Array], labels: Array, locations: Array, penalties: Array
    ) -> float:
        """With each row's location left out of both the experts and their mixing."""
        scores = np.stack([by_tiers[-1] for by_tiers in held_out], axis=2)
        folds = np.unique(locations, return_inverse=True)[1] % CALIBRATION_FOLDS
        log_odds = np.zeros(scores.shape[:2])
        for fold in np.unique(folds):
            rest = folds != fold
            mixing = mixing_weights(
                scores[rest], labels[rest], locations[rest], penalties, self.min_scale
            )
            log_odds[~rest] = scores[~rest] @ mixing
        return calibration_error(softmax(log_odds).max(axis=1), log_odds.argmax(axis=1) == labels)

    def mix(
        self, held_out: list[Array], labels: Array, locations: Array, penalties: Array
    ) -> Array:
        """Each expert's weight, indexed by how many tiers a row has of every type."""
        mixing = np.zeros([len(scores) + 1 for scores in held_out] + [len(held_out)], np.float32)
        for depths in np.ndindex(mixing.shape[:-1]):
            present = np.flatnonzero(depths)
            if len(present) and len(labels):
                scores = np.stack([held_out[part][depths[part] - 1] for part in present], axis=2)
                mixing[depths][present] = mixing_weights(
                    scores, labels, locations, penalties[present], self.min_scale
                )
            elif len(present):
                mixing[depths][present] = self.default_scale / len(present)
        return mixing

    def scorer(self, weights: Weights, device: str = "auto") -> Scorer:
        numbers = range(weights["mixing"].shape[-1])
        experts = [Expert.from_weights(weights, n, self.clip, self.tier_decay) for n in numbers]
        return FusionScorer(experts, weights["mixing"], self.sharpness)


@dataclass
class FusionScorer(Scorer):
    experts: list[Expert]
    mixing: Array
    sharpness: float

    def evidence(self, frames: Array) -> Array:
        depths = [expert.columns.depths(frames) for expert in self.experts]
        require(
            np.any(depths, axis=0).all(),
            "the audio has none of the features that the model learnt from; is its sample rate "
            "too low? The best and pretrained systems need at least 8 kHz",
        )
        mixing = self.mixing[tuple(depths)]
        total = np.zeros((len(frames), self.experts[0].coefficients.shape[-1]), np.float32)
        for expert, depth, weight in zip(self.experts, depths, mixing.T):
            for tier, width in enumerate(expert.columns.widths):
                if (rows := depth == tier + 1).any():
                    points = expert.standardise(frames[rows])[:, :width]
                    kernel = similarity(points, expert.centres[:, :width], self.sharpness)
                    total[rows] += weight[rows, None] * (kernel @ expert.coefficients[tier])
        return total

    def embeddings(self, frames: Array) -> Array:
        """Each type's standardised columns, at a squared length of its share in the decision."""
        weights = self.mixing[(-1,) * len(self.experts)]
        points = [expert.standardise(frames) for expert in self.experts]
        lengths = [np.linalg.norm(own, axis=1, keepdims=True) + 1e-12 for own in points]
        scales = np.sqrt(weights / weights.sum())
        return np.hstack([own * scale / n for own, scale, n in zip(points, scales, lengths)])


def count_locations(labels: Array, locations: Array) -> Array:
    """How many locations each scene has."""
    return np.bincount(np.unique([labels, locations], axis=1)[0])


def choose_rows(labels: Array, locations: Array, most: int, seed: int) -> Array:
    """A mask of at most `most` rows. Scenes take turns, and so do the locations of a scene."""
    order = np.random.default_rng(seed).permutation(len(labels))
    for groups in locations, labels:
        order = order[np.argsort(groups[order], kind="stable")]
        turns = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        order = order[np.argsort(turns, kind="stable")]
    return np.isin(np.arange(len(labels)), order[:most])


def read_rows(examples: Examples, chosen: Array) -> Array:
    rows, kept = np.empty((chosen.sum(), examples.dim), np.float32), 0
    for index, wanted in enumerate(np.split(chosen, np.cumsum(examples.lengths)[:-1])):
        if wanted.any():
            rows[kept : kept + wanted.sum()] = examples[index][wanted]
            kept += wanted.sum()
    return rows


TYPE = Fusion
