"""A Gaussian mixture per scene, on standardised frames."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.models.base import (
    Classifier,
    Examples,
    Run,
    Scorer,
    Trained,
    Weights,
    mean_and_scale,
)
from sonoscene.models.kmeans import kmeans
from sonoscene.models.mixtures import Diagonal, Full, Mixture, normalise, with_ones

BLOCK_FRAMES = 8192
CACHE_BYTES = 2**30  # frames beyond this, over all workers, are read again in every iteration
KINDS: dict[str, type[Mixture]] = {"full": Full, "diagonal": Diagonal}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gmm(Classifier):
    covariance: Annotated[str, "full or diagonal"]
    num_components: Annotated[int, "Gaussians per scene"]
    num_iters: Annotated[int, "the most EM iterations"]
    tolerance: Annotated[float, "EM ends when the mean log-likelihood changes by less"]
    added_variance: Annotated[float, "added to every variance"]
    variance_floor: Annotated[float, "the least variance"]
    kmeans_frames: Annotated[int, "frames drawn from a scene for the k-means start"]

    def __post_init__(self) -> None:
        require(self.covariance in KINDS, "--covariance must be full or diagonal")
        require(1 <= self.num_components <= 4096, "--num-components must be 1 to 4096")
        require(self.num_iters >= 1, "--num-iters must be at least 1")
        require(self.kmeans_frames >= 1, "--kmeans-frames must be at least 1")
        require(self.tolerance >= 0, "--tolerance must not be negative")
        limits = (self.added_variance, self.variance_floor)
        require(min(limits) >= 0, "--added-variance and --variance-floor must not be negative")
        require(max(limits) > 0, "need an added variance or a floor above 0")

    def train(self, examples: Examples, run: Run) -> Trained:
        mean, scale = mean_and_scale(examples[index] for index in range(len(examples)))
        num_scenes = int(examples.labels.max()) + 1
        workers = min(run.workers, num_scenes)

        def fit_scene(scene: int) -> tuple[Mixture, list[float]]:
            frames = SceneFrames(examples, scene, mean, scale, CACHE_BYTES // workers)
            mixture, curve = self.fit(
                frames, frames.count, np.random.default_rng([run.seed, scene])
            )
            summary = f"{frames.count} frames, {len(curve)} iterations, log-likelihood"
            log.info("scene %d of %d: %s %.3f", scene + 1, num_scenes, summary, curve[-1])
            return mixture, curve

        with ThreadPoolExecutor(workers) as pool:
            mixtures, curves = zip(*pool.map(fit_scene, range(num_scenes)))
        weights = {
            name: np.stack([getattr(mixture, name) for mixture in mixtures])
            for name in ("priors", "means", "covariances")
        }
        longest = max(map(len, curves))
        curve = np.mean([np.pad(c, (0, longest - len(c)), mode="edge") for c in curves], axis=0)
        weights |= {"input_mean": mean, "input_scale": scale}
        return Trained(weights, {"log-likelihood per frame, by iteration": curve.tolist()}, [])

    def fit(
        self, blocks: Iterable[Array], count: int, rng: np.random.Generator
    ) -> tuple[Mixture, list[float]]:
        """EM over `count` frames that start with a column of ones, starting from k-means."""
        share = self.kmeans_frames / count
        drawn = np.concatenate(
            [block[rng.permutation(len(block))[: int(len(block) * share) + 1]] for block in blocks]
        )
        centres, members = kmeans(np.ascontiguousarray(drawn[:, 1:]), self.num_components, rng)
        mixture = KINDS[self.covariance].around(centres)
        limits = (self.added_variance, self.variance_floor)
        mixture = mixture.updated(mixture.statistics(drawn, members), *limits)
        curve: list[float] = []
        for _ in range(self.num_iters):
            total, statistics = 0.0, np.zeros(1)
            for block in blocks:
                for likelihood, more in mixture.expectations(block):
                    total, statistics = total + likelihood, statistics + more
            mixture = mixture.updated(statistics, *limits)
            curve.append(total / count)
            if len(curve) > 1 and abs(curve[-1] - curve[-2]) < self.tolerance:
                break
        return mixture, curve

    def scorer(self, weights: Weights, device: str = "auto") -> Scorer:
        return GmmScorer(KINDS[self.covariance], weights)


class SceneFrames:
    """One scene's standardised frames, in the same blocks whether or not they fit in memory."""

    def __init__(self, examples: Examples, scene: int, mean: Array, scale: Array, memory: int):
        self.examples, self.mean, self.scale = examples, mean, scale
        self.members = np.flatnonzero(examples.labels == scene)
        self.count = int(examples.lengths[self.members].sum())
        self.cached = list(self.read()) if self.count * 4 * (len(mean) + 1) <= memory else None

    def __iter__(self) -> Iterator[Array]:
        return iter(self.cached or self.read())

    def read(self) -> Iterator[Array]:
        block_of = np.cumsum(self.examples.lengths[self.members]) // BLOCK_FRAMES
        for members in np.split(self.members, np.flatnonzero(np.diff(block_of)) + 1):
            frames = np.concatenate([self.examples[index] for index in members])
            yield with_ones(frames, self.mean, self.scale)


class GmmScorer(Scorer):
    def __init__(self, kind: type[Mixture], weights: Weights) -> None:
        self.mean, self.scale = weights["input_mean"], weights["input_scale"]
        self.shape = weights["priors"].shape
        # All scenes' Gaussians go through one matrix product.
        self.gaussians = kind(
            *(np.concatenate(weights[name]) for name in ("priors", "means", "covariances"))
        )

    def evidence(self, frames: Array) -> Array:
        """Log-likelihoods."""
        runs = self.gaussians.runs(with_ones(frames, self.mean, self.scale))
        joints = map(self.gaussians.log_densities, runs)
        return np.hstack([normalise(joint.reshape(*self.shape, -1)) for joint in joints]).T

    def embeddings(self, frames: Array) -> Array:
        return (frames - self.mean) / self.scale


TYPE = Gmm
