"""The k-means start of a Gaussian mixture."""

import numpy as np

from sonoscene.arrays import Array

MAX_ITERATIONS = 50
TOLERANCE = 1e-4  # of the centres' squared movement, against the frames' variance


def spread_centres(frames: Array, count: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++: each centre is the best of a few drawn by squared distance."""
    norms = np.vecdot(frames, frames)
    nearest = np.full(len(frames), np.inf, np.float32)
    odds = np.ones(len(frames))
    chosen = []
    for _ in range(count):
        drawn = rng.choice(len(frames), 2 + int(np.log(count)), p=odds / odds.sum())
        distances = norms[drawn, None] - 2 * frames[drawn] @ frames.T + norms
        distances = np.clip(distances, 0, nearest)
        best = distances.sum(axis=1).argmin()
        chosen.append(drawn[best])
        nearest = distances[best]
        odds = nearest.astype(float) + 1e-20
    return frames[chosen]


def kmeans(frames: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The centres, and which frames belong to each as a 0/1 matrix (centres, frames)."""
    centres = spread_centres(frames, count, rng)
    settled = TOLERANCE * frames.var(axis=0).mean()
    for _ in range(MAX_ITERATIONS):
        closeness = frames @ np.ascontiguousarray(centres.T)
        closeness -= np.vecdot(centres, centres) / 2
        nearest = closeness.argmax(axis=1)
        members = (nearest == np.arange(count)[:, None]).astype(np.float32)
        sizes = members.sum(axis=1, keepdims=True)
        previous = centres
        centres = np.where(sizes > 0, members @ frames / np.maximum(sizes, 1), centres)
        if np.square(centres - previous).sum() <= settled:
            break
    return centres, members
