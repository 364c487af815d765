"""Sorting rows into groups that are alike, without labels."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy  # its cluster module loads on first use

from sonoscene.arrays import Array
from sonoscene.models.base import mean_and_scale
from sonoscene.models.fusion.whitening import fit_whitening, whiten

CLIP = 4
MAX_DIRECTIONS, ROWS_PER_DIRECTION = 5, 30


class Grouping:
    """Ward's clustering of a sample of rows. Other rows go to the nearest group's centre.

    The rows are several feature types side by side, of these `widths`. Each type counts alike, and
    its strongest directions are evened out, so that no one trait makes all the groups.
    """

    def __init__(self, sample: Array, widths: Sequence[int], count: int) -> None:
        self.spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *widths]))]
        self.mean, self.scale = mean_and_scale(iter([sample]))
        directions = min(len(sample) // ROWS_PER_DIRECTION, MAX_DIRECTIONS)
        scores = self.standardise(sample)
        self.directions = [fit_whitening(scores[:, span], directions) for span in self.spans]
        points = self.points(sample)
        self.groups = ward(points, count)  # of the sample, counted from 0
        members = np.eye(self.groups.max() + 1, dtype=np.float32)[self.groups]
        self.centres = members.T @ points / members.sum(axis=0)[:, None]

    def standardise(self, rows: Array) -> Array:
        return np.clip((rows - self.mean) / self.scale, -CLIP, CLIP)

    def points(self, rows: Array) -> Array:
        scores = self.standardise(rows)
        parts = [whiten(scores[:, span], own) for span, own in zip(self.spans, self.directions)]
        return np.hstack([p / (np.linalg.norm(p, axis=1, keepdims=True) + 1e-12) for p in parts])

    def distances(self, rows: Array) -> Array:
        """Squared, from each row to each group's centre."""
        return squared_distances(self.points(rows), self.centres)


def squared_distances(points: Array, others: Array) -> Array:
    squares = np.vecdot(points, points)[:, None] + np.vecdot(others, others)
    return np.maximum(squares - 2 * points @ others.T, 0)


def ward(points: Array, count: int) -> Array:
    if count < 2:
        return np.zeros(len(points), int)
    square = np.sqrt(squared_distances(points, points))
    tree = scipy.cluster.hierarchy.ward(scipy.spatial.distance.squareform(square, checks=False))
    return scipy.cluster.hierarchy.fcluster(tree, count, "maxclust") - 1
