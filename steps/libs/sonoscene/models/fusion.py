"""The classifier of pooled features: a kernel expert per feature type, mixed and calibrated.

A type has one expert for each number of its tiers, and each combination of experts has its own
mixing weights. So a row is judged by models that were fitted to just what that row has.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.models.base import (
    Classifier,
    Examples,
    Run,
    Scorer,
    Trained,
    Weights,
    mean_and_scale,
)
from sonoscene.models.kernel_ridge import similarity, solve
from sonoscene.models.mixing import mixing_weights

NO_FLAG = -1  # in place of a flag column, for features without tiers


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

    def __post_init__(self) -> None:
        for name in "sharpness", "row_noise", "clip", "tier_decay", "min_scale", "default_scale":
            require(getattr(self, name) > 0, f"--{name.replace('_', '-')} must be positive")
        for name in "location_noise", "balance", "mixing_penalty":
            require(getattr(self, name) >= 0, f"--{name.replace('_', '-')} must not be negative")
        require(2 <= self.max_rows <= 20_000, "--max-rows must be from 2 to 20000")

    def train(self, examples: Examples, run: Run) -> Trained:
        labels, locations = (
            np.repeat(of, examples.lengths) for of in (examples.labels, examples.locations)
        )
        require(self.max_rows > labels.max(), "--max-rows must be at least the number of scenes")
        chosen = choose_rows(labels, locations, self.max_rows, run.seed)
        rows, filled = read_rows(examples, chosen)
        layouts, notes = shared_tiers(examples, filled / len(labels))
        if not chosen.all():
            notes.append(
                f"Learnt from {len(rows)} of {len(labels)} rows, spread over all locations."
            )
        labels, locations = labels[chosen], locations[chosen]

        weights: Weights = {}
        held_out = []
        for part, layout in enumerate(layouts.values()):
            fitted, scores = self.train_part(rows, layout, labels, locations)
            weights |= {f"{part}.{name}": array for name, array in fitted.items()}
            held_out.append(scores)
        # A scene's only location cannot be recognised once it is held out.
        fair = (count_locations(labels, locations) > 1)[labels]
        # Few columns tell locations apart by chance more easily, so they need more proof.
        widths = np.array([widths_of(layout)[-1] for layout in layouts.values()])
        penalties = self.mixing_penalty * np.maximum(self.narrow_columns / widths, 1)
        weights["mixing"] = self.mix(
            [scores[:, fair] for scores in held_out], labels[fair], locations[fair], penalties
        )
        if not fair.any():
            notes.append("No scene has two locations, so the probabilities are not calibrated.")
        if len(layouts) > 1:
            full = weights["mixing"][(-1,) * len(layouts)]
            shares = (f"{name} {share:.0%}" for name, share in zip(layouts, full / full.sum()))
            notes.append(f"Weights in the decision: {', '.join(shares)}.")
        return Trained(weights, {}, notes)

    def train_part(
        self, rows: Array, layout: Array, labels: Array, locations: Array
    ) -> tuple[Weights, Array]:
        """Fit one type's experts. Also return their held-out scores, (tiers, rows, scenes)."""
        mean, scale = mean_and_scale(iter([rows[:, columns_of(layout)]]))
        part = {"layout": layout, "mean": mean, "scale": scale}
        part["centres"] = self.standardise(rows, part).astype(np.float16)
        centres = part["centres"].astype(np.float32)

        # A scene with more locations is nearer to any new row, so its target is lower.
        sizes = count_locations(labels, locations)
        sizes = sizes / sizes.mean()
        targets = np.diag(sizes**-self.balance)[labels]
        targets -= targets.mean(axis=1, keepdims=True)
        experts = []
        for width in widths_of(layout):
            covariance = similarity(centres[:, :width], centres[:, :width], self.sharpness).astype(
                float
            )
            covariance[locations[:, None] == locations] += self.location_noise
            covariance[np.diag_indices(len(rows))] += self.row_noise
            experts.append(solve(covariance, targets, locations))
        coefficients, held_out = np.stack(experts, axis=1)
        return part | {"coefficients": coefficients.astype(np.float32)}, held_out

    def standardise(self, rows: Array, part: Weights) -> Array:
        layout = part["layout"]
        scores = (rows[:, columns_of(layout)] - part["mean"]) / part["scale"]
        emphasis = np.repeat(
            self.tier_decay ** (np.arange(len(layout)) / 2), layout[:, 2] - layout[:, 1]
        )
        return np.clip(scores, -self.clip, self.clip) * emphasis.astype(np.float32)

    def mix(
        self, held_out: list[Array], labels: Array, locations: Array, penalties: Array
    ) -> Array:
        """Each part's weight, indexed by how many tiers a row has of every part."""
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
        names = "layout", "mean", "scale", "centres", "coefficients"
        parts = [
            {name: weights[f"{part}.{name}"] for name in names}
            for part in range(weights["mixing"].shape[-1])
        ]
        for part in parts:
            part["centres"] = part["centres"].astype(np.float32)
        return FusionScorer(self, parts, weights["mixing"])


@dataclass
class FusionScorer(Scorer):
    options: Fusion
    parts: list[Weights]
    mixing: Array

    calibrated: ClassVar[bool] = True

    def evidence(self, frames: Array) -> Array:
        depths = [depth_of(frames, part["layout"]) for part in self.parts]
        require(
            np.any(depths, axis=0).all(),
            "the audio has none of the features that the model learnt from; is its sample rate "
            "too low? The best and pretrained systems need at least 8 kHz",
        )
        mixing = self.mixing[tuple(depths)]
        total = np.zeros((len(frames), self.parts[0]["coefficients"].shape[-1]), np.float32)
        for part, depth, weight in zip(self.parts, depths, mixing.T):
            for tier, width in enumerate(widths_of(part["layout"])):
                if (rows := depth == tier + 1).any():
                    points = self.options.standardise(frames[rows], part)[:, :width]
                    kernel = similarity(points, part["centres"][:, :width], self.options.sharpness)
                    total[rows] += weight[rows, None] * (kernel @ part["coefficients"][tier])
        return total


# A layout has a row for each tier of one type: its flag column, first column and end column.


def columns_of(layout: Array) -> Array:
    return np.concatenate([np.arange(start, stop) for _, start, stop in layout])


def widths_of(layout: Array) -> Array:
    """The number of columns in the first tier, the first two, and so on."""
    return np.cumsum(layout[:, 2] - layout[:, 1])


def depth_of(rows: Array, layout: Array) -> Array:
    """How many of the first tiers each row has."""
    flags = layout[:, 0]
    return np.cumprod((rows[:, flags] != 0) | (flags == NO_FLAG), axis=1).sum(axis=1)


def shared_tiers(examples: Examples, filled: Array) -> tuple[dict[str, Array], list[str]]:
    """Each type's layout of the tiers that all rows have, and sentences that say which they are.

    `filled` is the share of the rows in which each column is not zero.
    """
    if not examples.tiers:
        return {"features": np.array([[NO_FLAG, 0, examples.dim]])}, []
    layouts = {}
    used: list[str] = []
    partial: list[str] = []
    for kind, tiers in examples.tiers.items():
        shared = {name: span for name, span in tiers.items() if filled[span.start] == 1}
        used += shared
        partial += [name for name, span in tiers.items() if 0 < filled[span.start] < 1]
        if shared:
            layouts[kind] = np.array([[s.start, s.start + 1, s.stop] for s in shared.values()])
    require(layouts, "the training files have no features in common; is a sample rate too low?")
    notes = [f"Trained on what all training files have: {'; '.join(used)}."]
    if partial:
        notes.append(f"Left out, because only some training files have it: {'; '.join(partial)}.")
    return layouts, notes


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


def read_rows(examples: Examples, chosen: Array) -> tuple[Array, Array]:
    """The chosen rows, and in how many of all rows each column is not zero."""
    rows, filled, kept = (
        np.empty((chosen.sum(), examples.dim), np.float32),
        np.zeros(examples.dim),
        0,
    )
    for index, wanted in enumerate(np.split(chosen, np.cumsum(examples.lengths)[:-1])):
        matrix = examples[index]
        filled += (matrix != 0).sum(axis=0)
        rows[kept : kept + wanted.sum()] = matrix[wanted]
        kept += wanted.sum()
    return rows, filled


TYPE = Fusion
