"""Sorting a survey's windows into groups that sound alike, where there is no model."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sonoscene.arrays import Array
from sonoscene.models.grouping import Grouping
from sonoscene.survey.chunks import read_field
from sonoscene.survey.measuring import PlacedChunk

MAX_GROUPS = 24
MAX_SAMPLE = 1500  # the windows that decide the groups
BLOCK_ROWS = 500


def count_groups(windows: int) -> int:
    """More groups are purer, but each has to be listened to."""
    return min(round(1.5 * math.sqrt(windows)), windows // 2, MAX_GROUPS)


def feature_blocks(chosen: Sequence[tuple[PlacedChunk, list[int]]]) -> Iterator[Array]:
    """The features of some windows of each part."""
    block, count = [], 0
    for part, rows in chosen:
        if rows:
            block.append(read_field(part.path, "features")[rows].astype(np.float32))
            count += len(rows)
        if count >= BLOCK_ROWS:
            yield np.vstack(block)
            block, count = [], 0
    if block:
        yield np.vstack(block)


def find_groups(
    chosen: Sequence[tuple[PlacedChunk, list[int]]], widths: Sequence[int]
) -> tuple[Array, Array]:
    """Each window's group, from 1 for the largest, and its distance from the nearest centre."""
    total = sum(len(rows) for _, rows in chosen)
    if not total:
        return np.zeros(0, int), np.zeros(0)
    # By lot, as every nth window could fall in step with the day.
    sampled = np.random.default_rng(0).permutation(total) < MAX_SAMPLE
    lots = iter(sampled)
    sample = [(part, [row for row in rows if next(lots)]) for part, rows in chosen]
    grouping = Grouping(np.vstack(list(feature_blocks(sample))), widths, count_groups(total))
    to_centres = map(grouping.distances, feature_blocks(chosen))
    groups, distances = map(np.concatenate, zip(*((d.argmin(1), d.min(1)) for d in to_centres)))
    groups[sampled] = grouping.groups
    ranks = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))
    return ranks[groups] + 1, distances
