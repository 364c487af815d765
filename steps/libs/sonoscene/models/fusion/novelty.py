"""Telling a sound that is unlike all that was learnt, with limits set on held-out locations.

A sound is unknown if no scene scores high, if its features lie far outside the range of the
training rows, or if it is a plain noise, hum or tone and the likeliest scene is not.
"""

import numpy as np

from sonoscene.arrays import Array
from sonoscene.models.calibration import location_weights

STRANGE_SHARE = 0.25  # of the known rows that may be lost, those lost for their strangeness
# Where scenes lie far apart, the oddest known sound is still nothing like an unknown one.
MAX_SHARE_OF_TYPICAL_SCORE, MIN_TIMES_TYPICAL_STRANGENESS = 0.6, 2
# Steady scenes differ only in colour, which another recorder or background shifts.
MAX_SHARE_OF_STEADY_SCORE = 0.4
STEADY = 0.5  # a row of less activity is a plain noise, hum or tone
STEADY_SCENE_SHARE = 0.25  # of its rows, from which a scene is itself such a sound


def signs(scores: Array, strangeness: Array, weights: Array) -> Array:
    """Each row's highest score and its strangeness, (2, rows), as weighted means over experts.

    `scores` is (rows, scenes, experts). Probabilities add up to 1 for any sound, but the raw
    scores fall with the distance from all scenes.
    """
    shares = weights / weights.sum(axis=-1, keepdims=True)
    highest = np.vecdot(scores, shares[..., None, :]).max(axis=1)
    return np.stack([highest, np.vecdot(strangeness, shares)])


def fit_limits(
    held_out: Array, labels: Array, locations: Array, lost: float, all_steady: bool
) -> Array:
    """The least score and the most strangeness that lose about this share at new locations."""
    weights = location_weights(labels, locations)

    def quantiles(values: Array, share: float) -> Array:
        return np.quantile(values, [share, 0.5], weights=weights, method="inverted_cdf")

    low, usual_score = quantiles(held_out[0], lost * (1 - STRANGE_SHARE))
    high, usual_strangeness = quantiles(held_out[1], 1 - lost * STRANGE_SHARE)
    share = MAX_SHARE_OF_STEADY_SCORE if all_steady else MAX_SHARE_OF_TYPICAL_SCORE
    least = min(low, share * usual_score)
    return np.array([least, max(high, MIN_TIMES_TYPICAL_STRANGENESS * usual_strangeness)])


def is_steady(rows: Array, activity_columns: Array) -> Array:
    return rows[:, activity_columns].max(axis=1) < STEADY


def steady_scenes(rows: Array, activity_columns: Array, labels: Array) -> Array:
    shares = np.bincount(labels, is_steady(rows, activity_columns)) / np.bincount(labels)
    return shares >= STEADY_SCENE_SHARE
