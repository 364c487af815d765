"""Weights that turn several experts' held-out scores into calibrated log-odds."""

import numpy as np

from sonoscene.arrays import Array, softmax


def fit_weights(
    scores: Array, targets: Array, importance: Array, penalty: Array | float, least: float
) -> Array:
    """Minimise the cross-entropy of `scores @ weights`, plus the sum of penalty * weights² / 2.

    `scores` is (rows, scenes, experts), `targets` probabilities, (rows, scenes), and `importance`
    a weight per row. No weight of the result is under `least`.
    """
    from scipy.optimize import minimize  # slow to import, and decoding does without

    def loss(weights: Array) -> tuple[float, Array]:
        probabilities = softmax(scores @ weights)
        entropy = -importance @ (targets * np.log(probabilities + 1e-300)).sum(axis=1)
        slope = np.tensordot(importance[:, None] * (probabilities - targets), scores)
        return entropy + penalty * weights @ weights / 2, slope + penalty * weights

    start = np.ones(scores.shape[2])
    return minimize(loss, start, jac=True, bounds=[(least, None)] * len(start)).x


def mixing_weights(
    scores: Array, labels: Array, locations: Array, penalty: Array, least: float
) -> Array:
    """A weight per expert, from held-out `scores`, (rows, scenes, experts).

    A location counts as one observation however long it is, and all scenes count alike. The penalty
    shares the weight among experts that few locations cannot tell apart. It would also make them
    timid, so their common scale is then fitted without it, and is at least `least`.
    """
    visits = len(np.unique(locations))
    importance = 1 / np.bincount(locations)[locations]
    importance /= np.bincount(labels, importance)[labels]
    importance *= visits / importance.sum()
    # As in Platt scaling, being right at n locations supports a certainty of about 1 - 1 / n.
    scenes, doubt = scores.shape[1], 1 / (visits + 1)
    targets = (1 - doubt) * np.eye(scenes)[labels] + doubt / scenes
    # The bound is above zero so that experts which all fail share alike.
    shares = fit_weights(scores, targets, importance, penalty, 1e-6)
    shares /= shares.sum()
    return shares * fit_weights(scores @ shares[:, None], targets, importance, 0, least)
