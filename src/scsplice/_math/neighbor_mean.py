"""The weighted mean of the Psi that a cell's neighbours show."""

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core.block import Block


def neighbor_mean(block: Block, weights: sparse.csr_matrix) -> np.ndarray:
    """Return the mean for each entry, over the neighbours where its event is observed; NaN if there are none."""
    return _neighbor_mean(block, *graph_arrays(weights))


def graph_arrays(weights: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a graph's arrays with unsigned indices, which spare a kernel the check for negative ones."""
    return weights.indptr.astype(np.uint64), weights.indices.astype(np.int32, copy=False).view(np.uint32), weights.data


@njit(cache=True, nogil=True)
def _neighbor_mean(block: Block, starts: np.ndarray, neighbors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    means = np.empty(len(block.psi))
    psi, is_observed = np.zeros(block.n_cells), np.zeros(block.n_cells)
    for event in range(len(block.events)):
        first, stop = block.indptr[event], block.indptr[event + 1]
        cells = block.cells[first:stop]
        for entry, cell in enumerate(cells):
            psi[cell], is_observed[cell] = block.psi[first + entry], 1.0
        for entry, cell in enumerate(cells):
            total, weight = 0.0, 0.0
            for edge in range(starts[cell], starts[cell + 1]):
                total += weights[edge] * psi[neighbors[edge]]
                weight += weights[edge] * is_observed[neighbors[edge]]
            means[first + entry] = total / weight if weight > 0 else np.nan
        for cell in cells:
            psi[cell], is_observed[cell] = 0.0, 0.0
    return means
