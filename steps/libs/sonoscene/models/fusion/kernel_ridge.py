"""Kernel ridge regression onto scenes, with leave-one-location-out scores in closed form."""

import numpy as np
import scipy  # its linalg module loads on first use

from sonoscene.arrays import Array


def similarity(points: Array, centres: Array, sharpness: float) -> Array:
    """exp(sharpness * (cosine - 1)) of unit vectors, (points, centres): a Gaussian kernel."""
    exponents = (np.float32(sharpness) * points) @ centres.T
    exponents -= sharpness
    return np.exp(exponents, out=exponents)


def solve(covariance: Array, targets: Array, locations: Array) -> tuple[Array, Array]:
    """Return the coefficients, and each row's scores had its location been left out of the fit.

    `covariance` is the kernel plus the noise, which must not link two locations. With P its inverse
    and a = P y, a location's rows g are predicted from all others as y[g] - P[g, g]⁻¹ a[g].
    """
    factor = scipy.linalg.cho_factor(covariance.T, overwrite_a=True, check_finite=False)
    coefficients = scipy.linalg.cho_solve(factor, targets, check_finite=False)
    root = np.triu(scipy.linalg.lapack.dtrtri(factor[0], overwrite_c=True)[0])  # P = root rootᵀ
    held_out = targets.copy()
    for location in np.unique(locations):
        rows = np.flatnonzero(locations == location)
        held_out[rows] -= np.linalg.solve(root[rows] @ root[rows].T, coefficients[rows])
    return coefficients, held_out
