"""The arithmetic of Gaussian mixtures, as float32 matrix products on blocks that fit the cache.

Frames are (frames, 1 + dimensions) and start with a column of ones, so that one product also adds
the offsets, or counts the frames. Statistics are added up and inverted in float64.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from sonoscene.arrays import Array

CACHE_VALUES = 2**16
BAND_ROWS = 20
ONES = np.ones(BAND_ROWS, np.float32)  # a product with these is the fastest sum
LOG_2PI = np.log(2 * np.pi)
LEAST_LOG_POSTERIOR = -50  # lower ones lead to subnormal numbers, which are slow
NEGLIGIBLE_POSTERIOR = 1e-5
LEAST_COUNT = 1e-10


def with_ones(frames: Array, mean: Array, scale: Array) -> Array:
    standard = np.ones((len(frames), len(mean) + 1), np.float32)
    np.divide(frames - mean, scale, out=standard[:, 1:])
    return standard


def normalise(joint: Array) -> Array:
    """Turn log-densities (..., components, frames) into posteriors, in place.

    Returns each frame's log-likelihood.
    """
    peak = joint.max(axis=-2, keepdims=True)
    joint -= peak
    np.exp(np.maximum(joint, LEAST_LOG_POSTERIOR, out=joint), out=joint)
    total = joint.sum(axis=-2, keepdims=True)
    joint *= 1 / total
    return (peak + np.log(total))[..., 0, :]


@dataclass(frozen=True)
class Mixture(ABC):
    priors: Array
    means: Array
    covariances: Array

    run_frames: ClassVar[int]  # how many frames `log_densities` is fastest on

    @classmethod
    @abstractmethod
    def around(cls, centres: Array) -> Self:
        """Equal Gaussians of unit variance."""

    @abstractmethod
    def log_densities(self, frames: Array) -> Array:
        """log(prior * density), (components, frames)."""

    @abstractmethod
    def statistics(self, frames: Array, posteriors: Array) -> Array:
        """What `updated` needs to know of these frames. Statistics add up."""

    @abstractmethod
    def updated(self, statistics: Array, added_variance: float, floor: float) -> Self:
        """The M step."""

    def runs(self, frames: Array) -> list[Array]:
        return [frames[at : at + self.run_frames] for at in range(0, len(frames), self.run_frames)]

    def expectations(self, frames: Array) -> Iterator[tuple[float, Array]]:
        """The E step: summed log-likelihoods and statistics."""
        for run in self.runs(frames):
            joint = self.log_densities(run)
            likelihood = float(normalise(joint).sum())
            yield likelihood, self.statistics(run, joint)


class Diagonal(Mixture):
    run_frames = 1000

    @classmethod
    def around(cls, centres: Array) -> Self:
        return cls(np.full(len(centres), 1 / len(centres)), centres, np.ones(centres.shape))

    @cached_property
    def coefficients(self) -> Array:
        """log(prior * density) is linear in a frame and in its square: (2, columns, components)."""
        slopes = self.means / self.covariances
        spread = (LOG_2PI + np.log(self.covariances) + self.means * slopes).sum(axis=1)
        linear = np.vstack([np.log(self.priors), slopes.T])
        quadratic = -0.5 * np.vstack([spread, 1 / self.covariances.T])
        return np.array([linear, quadratic], np.float32)

    def log_densities(self, frames: Array) -> Array:
        joint = frames @ self.coefficients[0]
        joint += np.square(frames) @ self.coefficients[1]
        return np.ascontiguousarray(joint.T)

    def statistics(self, frames: Array, posteriors: Array) -> Array:
        return np.array([posteriors @ frames, posteriors @ np.square(frames)])

    def updated(self, statistics: Array, added_variance: float, floor: float) -> Self:
        counts = statistics[0, :, 0].astype(float) + LEAST_COUNT
        means, squares = statistics[..., 1:] / counts[:, None]
        variances = np.maximum(np.maximum(squares - means**2, 0) + added_variance, floor)
        return type(self)(counts / counts.sum(), means, variances)


class Full(Mixture):
    run_frames = 4096

    @classmethod
    def around(cls, centres: Array) -> Self:
        count, dim = centres.shape
        return cls(np.full(count, 1 / count), centres, np.tile(np.eye(dim), (count, 1, 1)))

    @cached_property
    def whitening(self) -> tuple[list[Array], Array]:
        """Maps from a frame to z, and offsets, such that log-density = offset - |z|^2.

        The maps are triangular, so they are cut into bands that leave out most of the zeros.
        """
        dim = self.means.shape[1]
        inverse = np.linalg.inv(np.linalg.cholesky(self.covariances))
        log_scales = np.log(np.diagonal(inverse, axis1=1, axis2=2)).sum(axis=1)
        offsets = np.log(self.priors) + log_scales - dim * LOG_2PI / 2
        maps = np.concatenate([-inverse @ self.means[..., None], inverse], axis=2) / np.sqrt(2)
        bands = [
            maps[:, at : at + BAND_ROWS, : at + BAND_ROWS + 1] for at in range(0, dim, BAND_ROWS)
        ]
        return [band.astype(np.float32) for band in bands], offsets[:, None].astype(np.float32)

    def log_densities(self, frames: Array) -> Array:
        bands, offsets = self.whitening
        joint = np.repeat(offsets, len(frames), axis=1)
        step = max(CACHE_VALUES // (len(offsets) * BAND_ROWS) // 64, 1) * 64
        for start in range(0, len(frames), step):
            columns = np.ascontiguousarray(frames[start : start + step].T)
            for band in bands:
                z = band @ columns[: band.shape[2]]
                joint[:, start : start + step] -= ONES[: band.shape[1]] @ np.square(z, out=z)
        return joint

    @cached_property
    def origins(self) -> Array:
        return np.pad(self.means, ((0, 0), (1, 0))).astype(np.float32)

    def statistics(self, frames: Array, posteriors: Array) -> Array:
        """Moments about the present means, which keeps narrow Gaussians exact in float32."""
        moments = []
        for origin, posterior in zip(self.origins, posteriors):
            # In many dimensions a frame belongs to few components, and the rest can skip it.
            own = np.flatnonzero(posterior > NEGLIGIBLE_POSTERIOR)
            weighted = frames.take(own, axis=0)
            weighted -= origin
            weighted *= np.sqrt(posterior[own])[:, None]
            moments.append(weighted.T @ weighted)
        return np.array(moments)

    def updated(self, statistics: Array, added_variance: float, floor: float) -> Self:
        counts = statistics[:, 0, 0].astype(float) + LEAST_COUNT
        moments = statistics / counts[:, None, None]
        moves = moments[:, 1:, 0]
        covariances = moments[:, 1:, 1:] - moves[:, :, None] * moves[:, None, :]
        identity, least = np.eye(moves.shape[1]), max(added_variance, floor)
        covariances += added_variance * identity
        try:
            np.linalg.cholesky(covariances - max(added_variance / 2, floor) * identity)
        except np.linalg.LinAlgError:
            # A floor, or rounding in dependent columns, calls for raising the least eigenvalues.
            values, vectors = np.linalg.eigh(covariances)
            covariances = vectors * np.maximum(values, least)[:, None] @ vectors.swapaxes(1, 2)
        return type(self)(counts / counts.sum(), self.origins[:, 1:] + moves, covariances)
