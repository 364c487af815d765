"""Evening out the strongest directions of some rows, which would otherwise rule their cosines."""

import numpy as np
import scipy  # its linalg module loads on first use

from sonoscene.arrays import Array


def fit_whitening(rows: Array, count: int) -> Array:
    """Directions, (count, columns), for `whiten`: it brings each down to the next strongest."""
    count = min(count, min(rows.shape) // 2)
    if count < 1:
        return np.zeros((0, rows.shape[1]), np.float32)
    wide = len(rows) < rows.shape[1]
    products = rows @ rows.T if wide else rows.T @ rows
    strongest = [len(products) - count - 1, len(products) - 1]
    energies, vectors = scipy.linalg.eigh(products, subset_by_index=strongest)
    energies = np.maximum(energies, 1e-6 * energies[-1] + 1e-12)
    directions = rows.T @ vectors / np.sqrt(energies) if wide else vectors
    shrinkage = 1 - np.sqrt(energies[0] / energies)
    return (directions * np.sqrt(shrinkage)).T[1:].astype(np.float32)


def whiten(rows: Array, directions: Array) -> Array:
    return rows - rows @ directions.T @ directions if len(directions) else rows
