"""Confidence intervals that treat locations, and not their segments, as independent."""

from typing import NamedTuple

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array

TAIL = 0.025


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def mean_interval(values: Array, locations: Array, weights: Array | None = None) -> Estimate:
    """The weighted mean of values from 0 to 1, such as hits, and its 95 % interval."""
    if not len(values):
        return Estimate(np.nan, np.nan, np.nan)
    numbers = np.unique(locations, return_inverse=True)[1]
    weights = np.ones(len(values)) if weights is None else weights
    sizes = np.bincount(numbers, weights)
    means = np.bincount(numbers, weights * values) / sizes
    value = float(np.average(values, weights=weights))
    return Estimate(value, lower_bound(means, sizes), 1 - lower_bound(1 - means, sizes))


def difference_interval(hits: Array, other_hits: Array, locations: Array) -> Estimate:
    """The same for one system's accuracy less another's, on the same segments."""
    from_0_to_1 = (hits.astype(float) - other_hits + 1) / 2
    return Estimate(*(2 * bound - 1 for bound in mean_interval(from_0_to_1, locations)))


def lower_bound(means: Array, sizes: Array) -> float:
    """A Bayesian bootstrap of the locations, with one more at which everything is wrong.

    The added location stands for those that were not visited: a few that agree may do so by luck.
    A beta distribution with the bootstrap's mean and variance takes the place of drawing. Where
    each location is all right or all wrong, this is Clopper and Pearson's exact bound.
    """
    typical_size = np.average(sizes, weights=sizes)
    means, shares = np.append(means, 0), np.append(sizes, typical_size)
    shares /= shares.sum()
    mean = shares @ means
    if mean < 1e-12:
        return 0.0
    variance = shares**2 @ (means - mean) ** 2 / (1 + shares @ shares)
    concentration = max(mean * (1 - mean) / variance - 1, 1e-6)
    return float(scipy.special.betaincinv(mean * concentration, (1 - mean) * concentration, TAIL))
