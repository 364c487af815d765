"""Whether a trait of locations, such as a format, goes with a scene."""

from math import comb

import numpy as np

from sonoscene.arrays import Array

MAX_CHANCE = 0.05


def stands_out(marked: Array, own: Array, min_gap: float) -> bool:
    """Whether the `own` locations are `marked` much more often than the others, beyond chance.

    Both are masks over locations. The chance is that of Fisher's exact test.
    """
    if own.all() or marked[own].mean() - marked[~own].mean() < min_gap:
        return False
    hits, size, count = (np.count_nonzero(mask) for mask in (marked & own, own, marked))
    ways = sum(comb(count, n) * comb(len(own) - count, size - n) for n in range(hits, size + 1))
    return ways / comb(len(own), size) <= MAX_CHANCE
