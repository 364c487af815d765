"""Turning held-out scores into probabilities that hold at new locations."""

import numpy as np

from sonoscene.arrays import Array, softmax

CALIBRATION_BINS = 10


def location_weights(labels: Array, locations: Array) -> Array:
    """A weight per row: a location counts once however long it is, and all scenes count alike.

    The weights add up to the number of locations.
    """
    importance = 1 / np.bincount(locations)[locations]
    importance /= np.bincount(labels, importance)[labels]
    return importance * (len(np.unique(locations)) / importance.sum())


def fit_temperature(scores: Array, labels: Array, locations: Array) -> float:
    """The T for which softmax(scores / T) best predicts the labels of (rows, scenes).

    As in Platt's scaling, targets fall just short of 1, so that a faultless run does not give 0.
    """
    importance = location_weights(labels, locations)
    centred = scores - scores.max(axis=1, keepdims=True).astype(float)
    doubt = 1 / (importance.sum() + 2)
    rivals = np.sort(centred, axis=1)[:, -min(2, scores.shape[1])]
    target = (1 - doubt) * centred[np.arange(len(labels)), labels] + doubt * rivals
    # The loss is convex in 1 / T, so halve the range in which its slope changes sign.
    low, high = -14.0, 28.0
    for _ in range(50):
        middle = (low + high) / 2
        expected = np.vecdot(softmax(centred / np.exp(middle)), centred)
        too_sure = importance @ expected > importance @ target
        low, high = (middle, high) if too_sure else (low, middle)
    return float(np.exp(high))


def calibration_error(confidences: Array, correct: Array) -> float:
    """The expected gap between confidence and accuracy, over equally wide bins."""
    bins = np.minimum(confidences * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, correct - confidences)).sum() / len(correct))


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

    The penalty shares the weight among experts that few locations cannot tell apart. It would also
    make them timid, so their common scale is then fitted without it, and is at least `least`.
    """
    visits, importance = len(np.unique(locations)), location_weights(labels, locations)
    # As in Platt scaling, being right at n locations supports a certainty of about 1 - 1 / n.
    scenes, doubt = scores.shape[1], 1 / (visits + 1)
    targets = (1 - doubt) * np.eye(scenes)[labels] + doubt / scenes
    # The bound is above zero so that experts which all fail share alike.
    shares = fit_weights(scores, targets, importance, penalty, 1e-6)
    shares /= shares.sum()
    return shares * fit_weights(scores @ shares[:, None], targets, importance, 0, least)
