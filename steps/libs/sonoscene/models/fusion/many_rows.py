"""Kernel ridge regression on more rows than can be centres, in time that grows with their number.

The scores stay a weighted sum of the kernels at the centres, and the weights are fitted to all rows
by least squares. This is known as the subset of regressors.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy  # its linalg module loads on first use

from sonoscene.arrays import Array
from sonoscene.models.base import Examples

FOLDS = 5
BLOCK_ROWS = 2048
JITTER = 1e-6  # centres that are alike make their kernel singular


def choose_rows(labels: Array, locations: Array, most: int, seed: int) -> Array:
    """A mask of at most `most` rows. Scenes take turns, and so do the locations of a scene."""
    order = np.random.default_rng(seed).permutation(len(labels))
    for groups in locations, labels:
        order = order[np.argsort(groups[order], kind="stable")]
        turns = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        order = order[np.argsort(turns, kind="stable")]
    return np.isin(np.arange(len(labels)), order[:most])


def read_rows(examples: Examples, chosen: Array) -> Iterator[Array]:
    """The chosen rows in their order, in blocks."""
    ends, block, count = np.cumsum(examples.lengths), [], 0
    for index in np.unique(np.searchsorted(ends, np.flatnonzero(chosen), "right")).tolist():
        block.append(examples[index][chosen[ends[index] - examples.lengths[index] : ends[index]]])
        if (count := count + len(block[-1])) >= BLOCK_ROWS:
            yield from np.array_split(np.vstack(block), count // BLOCK_ROWS)
            block, count = [], 0
    if block:
        yield np.vstack(block)


class AllRows:
    """Every training row, with a weight, in folds of locations."""

    def __init__(self, examples: Examples, labels: Array, locations: Array, centres: Array) -> None:
        self.examples, self.centres = examples, centres
        self.targets = np.eye(labels.max() + 1, dtype=bool)[labels]
        # Scenes count alike, and a location counts less than its length.
        self.weights = np.bincount(locations)[locations] ** -0.5
        self.weights /= np.bincount(labels, self.weights)[labels]
        self.weights /= self.weights.mean()
        # The locations of a scene take turns, so that each fold leaves some to learn from.
        first_rows = np.unique(locations, return_index=True)[1]
        turns = np.argsort(np.argsort(labels[first_rows], kind="stable"))
        self.folds = turns[np.unique(locations, return_inverse=True)[1]] % FOLDS

    def sums(self, fold: int, kernel_of: Callable[[Array], Array]) -> tuple[Array, Array]:
        """KᵀWK, of which only the upper triangle is filled, and KᵀWY, over one fold's rows."""
        size, own = self.centres.sum(), self.folds == fold
        products, moments = np.zeros((size, size), order="F"), np.zeros((size, 1))
        numbers = np.flatnonzero(own)
        for rows in read_rows(self.examples, own):
            these, numbers = np.split(numbers, [len(rows)])
            roots = np.sqrt(self.weights[these])[:, None]
            kernel = kernel_of(rows) * roots
            scipy.linalg.blas.dsyrk(1, kernel.T, 1, products, overwrite_c=True)
            moments = moments + kernel.T @ (self.targets[these] * roots)
        return products, moments

    def solve(
        self, kernel_of: Callable[[Array], Array], centre_kernel: Array, ridge: float
    ) -> tuple[Array, Array]:
        """Return the coefficients, and each centre's scores had its fold been left out."""
        sums = [self.sums(fold, kernel_of) for fold in range(FOLDS)]
        products = sum(own for own, _ in sums) + ridge * centre_kernel.T
        products[np.diag_indices(len(products))] += JITTER
        moments = sum(own for _, own in sums)
        held_out = np.zeros((len(products), self.targets.shape[1]))
        for fold, (own_products, own_moments) in enumerate(sums):
            own = self.folds[self.centres] == fold
            if own.all():
                continue
            # Its centres go too, as no new row is ever as near to a centre as these are.
            rest = np.ix_(~own, ~own)
            system = products.T[rest] - own_products.T[rest]
            coefficients = solve_upper(system.T, (moments - own_moments)[~own])
            held_out[own] = centre_kernel[np.ix_(own, ~own)] @ coefficients
        return solve_upper(products, moments), held_out


def solve_upper(matrix: Array, right: Array | int) -> Array:
    factor = scipy.linalg.cho_factor(matrix, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, right, check_finite=False)
