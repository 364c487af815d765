"""Kernel ridge regression onto scenes, with leave-one-location-out scores in closed form."""

import numpy as np

from sonoscene.arrays import Array


def similarity(rows: Array, centres: Array, sharpness: float) -> Array:
    """exp(sharpness * (cosine - 1)), (rows, centres): a Gaussian kernel on the unit sphere."""
    cosines = rows @ centres.T
    for side, shape in (rows, (-1, 1)), (centres, (1, -1)):
        cosines /= np.sqrt(np.einsum("nd,nd->n", side, side)).reshape(shape) + 1e-12
    return np.exp(sharpness * (cosines - 1))


def solve(covariance: Array, targets: Array, locations: Array) -> tuple[Array, Array]:
    """Return the coefficients, and each row's scores had its location been left out of the fit.

    `covariance` is the kernel plus the noise, which must not link two locations. With P its inverse
    and a = P y, a location's rows g are predicted from all others as y[g] - P[g, g]⁻¹ a[g].
    """
    precision = np.linalg.inv(covariance)
    coefficients = precision @ targets
    held_out = targets.copy()
    for location in np.unique(locations):
        rows = np.flatnonzero(locations == location)
        held_out[rows] -= np.linalg.solve(precision[np.ix_(rows, rows)], coefficients[rows])
    return coefficients, held_out
