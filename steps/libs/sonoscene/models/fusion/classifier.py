"""Training the fusion classifier.

An expert is fitted once for each number of its type's tiers, and each combination of those has its
own mixing weights. So a row is judged by models that were fitted to just what that row has.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar

import numpy as np

from sonoscene.arrays import Array, softmax
from sonoscene.config import flag
from sonoscene.errors import require
from sonoscene.models.base import Classifier, Examples, Run, Scorer, Trained, Weights
from sonoscene.models.calibration import calibration_error, mixing_weights
from sonoscene.models.fusion import novelty
from sonoscene.models.fusion.experts import NO_FLAG, Expert, TierColumns
from sonoscene.models.fusion.kernel_ridge import similarity, solve
from sonoscene.models.fusion.many_rows import AllRows, choose_rows, read_rows
from sonoscene.models.fusion.scorer import FusionScorer
from sonoscene.models.fusion.whitening import fit_whitening
from sonoscene.models.tiers import shared_tiers

INNER_FOLDS = 5  # for what has no closed form
COMMON_SHARE = 0.05  # of the rows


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
    max_rows: Annotated[int, "the most rows that a model keeps; memory grows with its square"]
    doubted: Annotated[str, "types that tell places apart too easily, with commas between"] = ""
    doubt: Annotated[float, "their further mixing penalty, which fades with spare locations"] = 0
    rebalance: Annotated[bool, "held-out scores allow for the location that their scene lacks"] = (
        False
    )
    rows_per_direction: Annotated[int, "a direction is whitened per this many rows; 0 for none"] = 0
    unknown_share: Annotated[float, "of known scenes that may be called unknown; 0 for never"] = 0

    calibrates_itself: ClassVar[bool] = True
    handles_tiers: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for name in "sharpness", "row_noise", "clip", "tier_decay", "min_scale", "default_scale":
            require(getattr(self, name) > 0, f"{flag(name)} must be positive")
        for name in "location_noise", "balance", "mixing_penalty", "doubt":
            require(getattr(self, name) >= 0, f"{flag(name)} must not be negative")
        require(self.rows_per_direction >= 0, "--rows-per-direction must not be negative")
        require(0 <= self.unknown_share <= 0.5, "--unknown-share must be from 0 to 0.5")
        require(2 <= self.max_rows <= 20_000, "--max-rows must be from 2 to 20000")

    def train(self, examples: Examples, run: Run) -> Trained:
        labels = np.repeat(examples.labels, examples.lengths)
        locations = np.repeat(examples.locations, examples.lengths)
        require(self.max_rows > labels.max(), "--max-rows must be at least the number of scenes")
        chosen = choose_rows(labels, locations, self.max_rows, run.seed)
        rows = np.vstack(list(read_rows(examples, chosen)))
        all_rows = None if chosen.all() else AllRows(examples, labels, locations, chosen)
        tiers, _, notes = shared_tiers(examples)
        if all_rows:
            notes.append(
                f"Learnt from all {len(labels)} rows, with {len(rows)} of them as centres."
            )
        labels, locations = labels[chosen], locations[chosen]
        types = {name: TierColumns.of(list(own.values()), rows) for name, own in tiers.items()}
        types = types or {"features": TierColumns(np.array([[NO_FLAG, 0, examples.dim]]))}

        weights: Weights = {}
        held_out, strangeness = [], []
        for number, columns in enumerate(types.values()):
            expert, scores = self.fit_expert(rows, columns, labels, locations, all_rows)
            weights |= expert.to_weights(number)
            held_out.append(scores)
            strangeness.append(expert.held_out_strangeness(rows, inner_folds(locations)))
        used = np.concatenate([columns.indices for columns in types.values()])
        if self.unknown_share and len(activity := np.intersect1d(examples.activity, used)):
            steady = novelty.steady_scenes(rows, activity, labels)
            weights |= {"activity_columns": activity, "steady_scenes": steady}
        # A scene's only location cannot be recognised once it is held out.
        testable = (count_locations(labels, locations) > 1)[labels]
        held_out = [scores[:, testable] for scores in held_out]
        labels, locations = labels[testable], locations[testable]
        # Few columns tell locations apart by chance more easily, so they need more proof.
        widths = np.array([columns.widths[-1] for columns in types.values()])
        penalties = self.mixing_penalty * np.maximum(self.narrow_columns / widths, 1)
        doubted = np.isin(list(types), self.doubted.split(","))
        penalties[doubted] += self.doubt / (1 + count_spare_locations(labels, locations))
        weights["mixing"] = self.mix(held_out, labels, locations, penalties)
        if self.unknown_share and testable.mean() > 1 / 2:
            strange = np.column_stack(strangeness)[testable]
            weights["novelty_limits"] = self.novelty_limits(
                held_out, strange, weights, labels, locations
            )
        if len(types) > 1:
            full = weights["mixing"][(-1,) * len(types)]
            shares = (f"{name} {share:.0%}" for name, share in zip(types, full / full.sum()))
            notes.append(f"Weights in the decision: {', '.join(shares)}.")
        if testable.all():
            error = self.held_out_calibration_error(held_out, labels, locations, penalties)
            notes.append(f"Its confidence gap at held-out locations is {error:.3f}.")
        else:
            notes.append("A scene has only one location, so the probabilities are not calibrated.")
        return Trained(weights, {}, notes, calibrated=bool(testable.all()))

    def fit_expert(
        self,
        rows: Array,
        columns: TierColumns,
        labels: Array,
        locations: Array,
        all_rows: AllRows | None,
    ) -> tuple[Expert, Array]:
        """One type's expert around these rows, and their held-out scores, (tiers, rows, scenes).

        Where there are further rows, they too teach the numbers of tiers that rows commonly have.
        """
        expert, fits = Expert.around(rows, columns, self.clip, self.tier_decay), []
        depths = columns.depths(rows)
        for depth, width in enumerate(columns.widths, 1):
            count = self.count_directions(labels, locations)
            expert.directions.append(fit_whitening(expert.centres[:, :width], count))
            centres = expert.centre_points(depth)
            kernel = similarity(centres, centres, self.sharpness).astype(float)
            if all_rows and np.mean(depths == depth) >= COMMON_SHARE:
                kernel_of = partial(expert.kernel, depth=depth, sharpness=self.sharpness)
                fits.append(all_rows.solve(kernel_of, kernel, self.row_noise))
            else:
                fits.append(self.fit_centres(kernel, labels, locations))
        coefficients, held_out = np.stack(fits, axis=1)
        expert.coefficients = centred(coefficients).astype(np.float32)
        return expert, centred(held_out)

    def fit_centres(
        self, covariance: Array, labels: Array, locations: Array
    ) -> tuple[Array, Array]:
        """The coefficients and the held-out scores, from the kernel of the rows themselves."""
        members = np.eye(labels.max() + 1)[labels]
        covariance[locations[:, None] == locations] += self.location_noise
        covariance[np.diag_indices(len(labels))] += self.row_noise
        coefficients, held_out = solve(covariance, members, locations)
        # A scene with more locations is nearer to any new row, so its target is lower.
        sizes = count_locations(labels, locations)
        remaining = np.maximum(sizes - members, 1) if self.rebalance else sizes
        coefficients *= (sizes / sizes.mean()) ** -self.balance
        held_out *= (remaining / sizes.mean()) ** -self.balance
        return coefficients, held_out

    def count_directions(self, labels: Array, locations: Array) -> int:
        """With few locations, the strongest directions are just the places, and are left alone."""
        spare = count_spare_locations(labels, locations)
        return self.rows_per_direction and min(len(labels) // self.rows_per_direction, 2 * spare)

    def novelty_limits(
        self,
        held_out: list[Array],
        strangeness: Array,
        weights: Weights,
        labels: Array,
        locations: Array,
    ) -> Array:
        """The two limits for each combination of tiers, indexed as the mixing weights are."""
        mixing, all_steady = weights["mixing"], bool(np.all(weights.get("steady_scenes", False)))
        limits = np.zeros((*mixing.shape[:-1], 2), np.float32)
        for depths, present, scores in combinations(held_out):
            signs = novelty.signs(scores, strangeness[:, present], mixing[depths][present])
            limits[depths] = novelty.fit_limits(
                signs, labels, locations, self.unknown_share, all_steady
            )
        return limits

    def held_out_calibration_error(
        self, held_out: list[Array], labels: Array, locations: Array, penalties: Array
    ) -> float:
        """With each row's location left out of both the experts and their mixing."""
        scores = np.stack([by_tiers[-1] for by_tiers in held_out], axis=2)
        folds = inner_folds(locations)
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
        for depths, present, scores in combinations(held_out):
            if len(labels):
                mixing[depths][present] = mixing_weights(
                    scores, labels, locations, penalties[present], self.min_scale
                )
            else:
                mixing[depths][present] = self.default_scale / len(present)
        return mixing

    def scorer(self, weights: Weights, device: str = "auto") -> Scorer:
        numbers = range(weights["mixing"].shape[-1])
        experts = [Expert.from_weights(weights, n, self.clip, self.tier_decay) for n in numbers]
        return FusionScorer(experts, weights, self.sharpness)


def combinations(held_out: list[Array]) -> Iterator[tuple[tuple[int, ...], Array, Array]]:
    """Each way that a row can have tiers: the depths, the experts present, and their scores."""
    for depths in np.ndindex(*(len(scores) + 1 for scores in held_out)):
        if len(present := np.flatnonzero(depths)):
            yield depths, present, np.stack([held_out[n][depths[n] - 1] for n in present], axis=2)


def centred(scores: Array) -> Array:
    return scores - scores.mean(axis=-1, keepdims=True)


def inner_folds(locations: Array) -> Array:
    return np.unique(locations, return_inverse=True)[1] % INNER_FOLDS


def count_locations(labels: Array, locations: Array) -> Array:
    """How many locations each scene has."""
    return np.bincount(np.unique([labels, locations], axis=1)[0])


def count_spare_locations(labels: Array, locations: Array) -> int:
    """Those beyond the two that a scene needs."""
    return int(np.maximum(count_locations(labels, locations) - 2, 0).sum())


TYPE = Fusion
