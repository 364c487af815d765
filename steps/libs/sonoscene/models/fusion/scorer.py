"""Scoring rows with the experts and the mixing weights that were fitted to what each row has."""

from dataclasses import dataclass

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.models.base import Scorer, Weights
from sonoscene.models.fusion import novelty
from sonoscene.models.fusion.experts import Expert


@dataclass
class FusionScorer(Scorer):
    experts: list[Expert]
    weights: Weights
    sharpness: float

    def raw_scores(self, frames: Array) -> tuple[Array, tuple[Array, ...]]:
        """(rows, scenes, experts), and for each expert how many of its tiers each row has."""
        depths = tuple(expert.columns.depths(frames) for expert in self.experts)
        require(
            np.any(depths, axis=0).all(),
            "the audio has none of the features that the model learnt from; is its sample rate "
            "too low? The best and pretrained systems need at least 8 kHz",
        )
        scenes = self.experts[0].coefficients.shape[-1]
        scores = np.zeros((len(frames), scenes, len(self.experts)), np.float32)
        for number, (expert, own) in enumerate(zip(self.experts, depths)):
            for depth in np.unique(own[own > 0]).tolist():
                kernel = expert.kernel(frames[own == depth], depth, self.sharpness)
                scores[own == depth, :, number] = kernel @ expert.coefficients[depth - 1]
        return scores, depths

    def evidence(self, frames: Array) -> Array:
        scores, depths = self.raw_scores(frames)
        return np.vecdot(scores, self.weights["mixing"][depths][:, None])

    def familiarity(self, frames: Array) -> Array:
        """How far inside its limits each row lies. A plain sound counts as far outside."""
        return self.assess(frames)[:, -1:]

    def assess(self, frames: Array) -> Array:
        scores, depths = self.raw_scores(frames)
        mixing = self.weights["mixing"][depths]
        evidence = np.vecdot(scores, mixing[:, None])
        plain = expected = np.zeros(len(frames), bool)
        if "activity_columns" in self.weights:
            plain = novelty.is_steady(frames, self.weights["activity_columns"])
            expected = plain & self.weights["steady_scenes"][evidence.argmax(axis=1)]
        margins = np.ones(len(frames))
        if "novelty_limits" in self.weights:
            strangeness = np.column_stack([expert.strangeness(frames) for expert in self.experts])
            score, strange = novelty.signs(scores, strangeness, mixing)
            least, most = self.weights["novelty_limits"][depths].T
            # Plain sounds of one scene differ only by chance, so their range says nothing.
            margins = np.minimum(score - least, np.where(expected, 1, 1 - strange / most))
        return np.column_stack([evidence, np.where(plain & ~expected, -1, margins)])

    def embeddings(self, frames: Array) -> Array:
        """Each type's standardised columns, at a squared length of its share in the decision."""
        weights = self.weights["mixing"][(-1,) * len(self.experts)]
        points = [expert.standardise(frames) for expert in self.experts]
        lengths = [np.linalg.norm(own, axis=1, keepdims=True) + 1e-12 for own in points]
        scales = np.sqrt(weights / weights.sum())
        return np.hstack([own * scale / n for own, scale, n in zip(points, scales, lengths)])
