"""The arithmetic of Gaussian mixtures, as float32 matrix products on blocks that fit the cache.

Frames are (frames, dimensions + 1) and end in a column of ones, so that one product also adds
the offsets, or counts the frames. Statistics are added up and inverted in float64.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sonoscene.arrays import Array

CACHE_VALUES = 2**17
LOG_2PI = np.log(2 * np.pi)
LEAST_LOG_POSTERIOR = -50  # lower ones lead to subnormal numbers, which are slow
NEGLIGIBLE_POSTERIOR = 1e-5
LEAST_COUNT = 1e-10


def with_ones(frames: Array, mean: Array, scale: Array) -> Array:
    standard = np.ones((len(frames), len(mean) + 1), np.float32)
    np.divide(frames - mean, scale, out=standard[:, :-1])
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

    @classmethod
    @abstractmethod
    def around(cls, centres: Array) -> Self:
        """Equal Gaussians of unit variance."""

    def expand(self, frames: Array) -> Array:
        """The frames in the form that `statistics` takes."""
        return frames

    @abstractmethod
    def log_densities(self, frames: Array) -> Iterator[tuple[Array, Array]]:
        """Yield runs of expanded frames, each with log(prior * density), (components, frames)."""

    @abstractmethod
    def statistics(self, expanded: Array, posteriors: Array) -> Array:
        """What `updated` needs to know of these frames. Statistics add up."""

    @abstractmethod
    def updated(self, statistics: Array, added_variance: float, floor: float) -> Self:
        """The M step."""

    def expectations(self, frames: Array) -> Iterator[tuple[float, Array]]:
        """The E step: summed log-likelihoods and statistics."""
        for expanded, joint in self.log_densities(frames):
            likelihood = float(normalise(joint).sum())
            yield likelihood, self.statistics(expanded, joint)


class Diagonal(Mixture):
    @classmethod
    def around(cls, centres: Array) -> Self:
        return cls(np.full(len(centres), 1 / len(centres)), centres, np.ones(centres.shape))

    @cached_property
    def coefficients(self) -> Array:
        """log(prior * density) is linear in a frame and in its square: (2, components, columns)."""
        slopes = self.means / self.covariances
        spread = (LOG_2PI + np.log(self.covariances) + self.means * slopes).sum(axis=1)
        linear = np.column_stack([slopes, np.log(self.priors)])
        quadratic = -0.5 * np.column_stack([1 / self.covariances, spread])
        return np.array([linear, quadratic], np.float32)

    def expand(self, frames: Array) -> Array:
        both = np.empty((2, *frames.shape), np.float32)
        both[0] = frames
        np.square(frames, out=both[1])
        return both

    def log_densities(self, frames: Array) -> Iterator[tuple[Array, Array]]:
        step = max(CACHE_VALUES // (2 * frames.shape[1] + len(self.priors)), 64)
        for start in range(0, len(frames), step):
            both = self.expand(frames[start : start + step])
            linear, quadratic = self.coefficients @ both.swapaxes(1, 2)
            yield both, np.add(linear, quadratic, out=linear)

    def statistics(self, expanded: Array, posteriors: Array) -> Array:
        return posteriors @ expanded

    def updated(self, statistics: Array, added_variance: float, floor: float) -> Self:
        counts = statistics[0, :, -1].astype(float) + LEAST_COUNT
        means, squares = statistics[..., :-1] / counts[:, None]
        variances = np.maximum(np.maximum(squares - means**2, 0) + added_variance, floor)
        return type(self)(counts / counts.sum(), means, variances)


class Full(Mixture):
    @classmethod
    def around(cls, centres: Array) -> Self:
        count, dim = centres.shape
        return cls(np.full(count, 1 / count), centres, np.tile(np.eye(dim), (count, 1, 1)))

    @cached_property
    def whitening(self) -> tuple[Array, Array]:
        """Maps to z, stacked for all components, and offsets: log-density = offset - |z|^2."""
        dim = self.means.shape[1]
        inverse = np.linalg.inv(np.linalg.cholesky(self.covariances))
        log_scales = np.log(np.diagonal(inverse, axis1=1, axis2=2)).sum(axis=1)
        offsets = np.log(self.priors) + log_scales - dim * LOG_2PI / 2
        maps = np.concatenate([inverse, -inverse @ self.means[..., None]], axis=2) / np.sqrt(2)
        return maps.reshape(-1, dim + 1).astype(np.float32), offsets[:, None].astype(np.float32)

    def log_densities(self, frames: Array) -> Iterator[tuple[Array, Array]]:
        maps, offsets = self.whitening
        distances = np.empty((len(frames), len(offsets)), np.float32)
        step = max(CACHE_VALUES // len(maps) // 16 * 16, 128)
        for start in range(0, len(frames), step):
            z = (frames[start : start + step] @ maps.T).reshape(-1, *self.means.shape)
            np.vecdot(z, z, out=distances[start : start + step])
        yield frames, np.subtract(offsets, distances.T, order="C")

    @cached_property
    def origins(self) -> Array:
        return np.pad(self.means, ((0, 0), (0, 1))).astype(np.float32)

    def statistics(self, expanded: Array, posteriors: Array) -> Array:
        """Moments about the present means, which keeps narrow Gaussians exact in float32."""
        moments = []
        for origin, posterior in zip(self.origins, posteriors):
            # In many dimensions a frame belongs to few components, and the rest can skip it.
            own = np.flatnonzero(posterior > NEGLIGIBLE_POSTERIOR)
            weighted = expanded.take(own, axis=0)
            weighted -= origin
            weighted *= np.sqrt(posterior[own])[:, None]
            moments.append(weighted.T @ weighted)
        return np.array(moments)

    def updated(self, statistics: Array, added_variance: float, floor: float) -> Self:
        counts = statistics[:, -1, -1].astype(float) + LEAST_COUNT
        moments = statistics / counts[:, None, None]
        moves = moments[:, :-1, -1]
        covariances = moments[:, :-1, :-1] - moves[:, :, None] * moves[:, None, :]
        identity, least = np.eye(moves.shape[1]), max(added_variance, floor)
        covariances += added_variance * identity
        try:
            np.linalg.cholesky(covariances - max(added_variance / 2, floor) * identity)
        except np.linalg.LinAlgError:
            # A floor, or rounding in dependent columns, calls for raising the least eigenvalues.
            values, vectors = np.linalg.eigh(covariances)
            covariances = vectors * np.maximum(values, least)[:, None] @ vectors.swapaxes(1, 2)
        return type(self)(counts / counts.sum(), self.origins[:, :-1] + moves, covariances)
