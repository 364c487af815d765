"""Intervals that resample locations, and calibration."""

from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array, softmax

RESAMPLES = 4000
TAIL = 0.025
CALIBRATION_BINS = 10


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def resampled_shares(hits: Array, groups: Array, locations: Array) -> Array:
    """The share of hits in each group, (1 + resamples, groups, columns), from (items, columns).

    Row 0 is the data as it is. The others draw as many locations again, with replacement, and are
    NaN for a group that was not drawn. The draws depend only on the locations, so columns pair up.
    """
    locations = np.unique(locations, return_inverse=True)[1]
    count, num_groups = locations.max() + 1, groups.max() + 1
    sums = np.zeros((count, num_groups, hits.shape[1] + 1), np.float32)
    np.add.at(sums, (locations, groups), np.column_stack([hits, np.ones(len(hits))]))
    rng, totals = np.random.default_rng(0), [sums.sum(axis=0)[None]]
    for _ in range(RESAMPLES // 100):
        draws = rng.multinomial(count, np.full(count, 1 / count), 100).astype(np.float32)
        totals.append(np.tensordot(draws, sums, 1))
    together = np.concatenate(totals).astype(float)
    return together[..., :-1] / np.where(together[..., -1:] > 0, together[..., -1:], np.nan)


def interval(resampled: Array) -> Estimate:
    return Estimate(resampled[0], *np.nanquantile(resampled[1:], [TAIL, 1 - TAIL]))


def share_interval(resampled: Array, num_locations: int) -> Estimate:
    """Resampling cannot move a share of 0 or 1, so those get the exact binomial bound."""
    value, low, high = interval(resampled)
    bound = TAIL ** (1 / num_locations)
    return Estimate(value, bound if value == 1 else low, 1 - bound if value == 0 else high)


def fit_temperature(scores: Array, truth: Array) -> float:
    """The T for which softmax(scores / T) best predicts the true columns.

    As in Platt's scaling, targets fall just short of 1, so that a faultless run does not give 0.
    """
    count, num_scenes = scores.shape
    centred = scores - scores.max(axis=1, keepdims=True).astype(float)
    doubt = 1 / (count + 2)
    rivals = np.sort(centred, axis=1)[:, -min(2, num_scenes)]
    target = (1 - doubt) * centred[np.arange(count), truth] + doubt * rivals
    # The loss is convex in 1 / T, so halve the range in which its slope changes sign.
    low, high = -14.0, 28.0
    for _ in range(50):
        middle = (low + high) / 2
        expected = np.vecdot(softmax(centred / np.exp(middle)), centred)
        low, high = (middle, high) if expected.mean() > target.mean() else (low, middle)
    return float(np.exp(high))


def calibration_error(confidences: Array, correct: Array) -> float:
    """The expected gap between confidence and accuracy, over equally wide bins."""
    bins = np.minimum(confidences * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, correct - confidences)).sum() / len(correct))
