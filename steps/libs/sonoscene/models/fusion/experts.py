"""What the fusion classifier keeps of one feature type: its columns, scaling and training rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from sonoscene.arrays import Array
from sonoscene.models.base import Weights, mean_and_scale
from sonoscene.models.fusion.kernel_ridge import similarity
from sonoscene.models.fusion.whitening import whiten

# In place of a flag column:
NO_FLAG = -1  # for features without tiers, which every row has
ANY_COLUMN = -2  # for a tier whose flag was not selected, which a row has unless it is all zeros


@dataclass
class TierColumns:
    table: Array  # a row for each tier: its flag column, first column and end column

    @classmethod
    def of(cls, spans: list[slice], rows: Array) -> Self:
        table = []
        for span in spans:
            flagged = span.stop - span.start > 1 and np.isin(rows[:, span.start], (0, 1)).all()
            start = (span.start, span.start + 1) if flagged else (ANY_COLUMN, span.start)
            table.append([*start, span.stop])
        return cls(np.array(table))

    @cached_property
    def indices(self) -> Array:
        return np.concatenate([np.arange(start, stop) for _, start, stop in self.table])

    @property
    def sizes(self) -> Array:
        return self.table[:, 2] - self.table[:, 1]

    @property
    def widths(self) -> Array:
        """The number of columns in the first tier, the first two, and so on."""
        return np.cumsum(self.sizes)

    def depths(self, rows: Array) -> Array:
        """How many of the first tiers each row has."""
        present = np.ones((len(rows), len(self.table)), bool)
        for tier, (flag, start, stop) in enumerate(self.table):
            if flag == ANY_COLUMN:
                present[:, tier] = rows[:, start:stop].any(axis=1)
            elif flag != NO_FLAG:
                present[:, tier] = rows[:, flag] != 0
        return np.cumprod(present, axis=1).sum(axis=1)

    def present(self, rows: Array) -> Array:
        """Which of `indices` each row has."""
        tier_of_column = np.repeat(np.arange(len(self.table)), self.sizes)
        return tier_of_column < self.depths(rows)[:, None]


@dataclass
class Expert:
    columns: TierColumns
    mean: Array
    scale: Array
    clip: float
    tier_decay: float
    centres: Array = field(init=False)  # the standardised training rows
    coefficients: Array = field(init=False)  # (tiers, centres, scenes)
    directions: list[Array] = field(default_factory=list)  # for whitening, by the number of tiers
    whitened: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def around(cls, rows: Array, columns: TierColumns, clip: float, tier_decay: float) -> Self:
        """An expert on these rows, still without its coefficients."""
        depths = columns.depths(rows)
        whole = rows[depths == depths.max()][:, columns.indices]
        expert = cls(columns, *mean_and_scale(iter([whole])), clip, tier_decay)
        expert.centres = expert.standardise(rows).astype(np.float16).astype(np.float32)
        return expert

    def standardise(self, rows: Array) -> Array:
        """Clipped z-scores, with less weight on later tiers, and zeros for those a row lacks."""
        scores = (rows[:, self.columns.indices] - self.mean) / self.scale
        by_tier = self.tier_decay ** (np.arange(len(self.columns.table)) / 2)
        emphasis = np.repeat(by_tier, self.columns.sizes).astype(np.float32)
        scores[~self.columns.present(rows)] = 0
        return np.clip(scores, -self.clip, self.clip) * emphasis

    def strangeness(self, rows: Array) -> Array:
        """The mean square of the first tier's z-scores: about 1 for rows like the training ones."""
        return np.square(self.standardise(rows)[:, : self.columns.widths[0]]).mean(axis=1)

    def held_out_strangeness(self, rows: Array, folds: Array) -> Array:
        """The same of the training rows, each standardised without its own fold."""
        first_tier, found = TierColumns(self.columns.table[:1]), np.zeros(len(rows))
        for fold in np.unique(folds):
            own = folds == fold
            if not own.all():
                expert = self.around(rows[~own], first_tier, self.clip, self.tier_decay)
                found[own] = expert.strangeness(rows[own])
        return found

    def points(self, standardised: Array, depth: int) -> Array:
        """Rows as the kernel takes them: with so many tiers, and of unit length."""
        points = whiten(
            standardised[:, : self.columns.widths[depth - 1]], self.directions[depth - 1]
        )
        return points / (np.sqrt(np.vecdot(points, points))[:, None] + np.float32(1e-12))

    def centre_points(self, depth: int) -> Array:
        if depth not in self.whitened:
            self.whitened[depth] = self.points(self.centres, depth)
        return self.whitened[depth]

    def kernel(self, rows: Array, depth: int, sharpness: float) -> Array:
        """How alike each row is to each centre, (rows, centres)."""
        points = self.points(self.standardise(rows), depth)
        return similarity(points, self.centre_points(depth), sharpness)

    def to_weights(self, number: int) -> Weights:
        return {
            f"{number}.layout": self.columns.table,  # its name in format 1
            f"{number}.mean": self.mean,
            f"{number}.scale": self.scale,
            f"{number}.centres": self.centres.astype(np.float16),
            f"{number}.coefficients": self.coefficients,
        } | {f"{number}.directions{n}": own for n, own in enumerate(self.directions, 1) if len(own)}

    @classmethod
    def from_weights(cls, weights: Weights, number: int, clip: float, tier_decay: float) -> Self:
        table, mean, scale = (weights[f"{number}.{name}"] for name in ("layout", "mean", "scale"))
        expert = cls(TierColumns(table), mean, scale, clip, tier_decay)
        expert.centres = weights[f"{number}.centres"].astype(np.float32)
        expert.coefficients = weights[f"{number}.coefficients"]
        names = (f"{number}.directions{depth + 1}" for depth in range(len(table)))
        expert.directions = [weights.get(name, np.zeros(0)) for name in names]
        return expert
