"""Geary's C over observed cells, with the binned permutation null of Buen Abad Najar et al. 2020."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core.block import Block

_DISTANCE_EDGES = np.array([0.1, 0.2, 0.3, 0.4, 0.45])


class Pairs(NamedTuple):
    """Each pair of cells once, as CSR, with the weights of both directions summed."""

    indptr: np.ndarray
    neighbour: np.ndarray
    weight: np.ndarray
    self_weight: np.ndarray


def pairs(graph: sparse.csr_matrix) -> Pairs:
    """Prepare any weighted graph."""
    upper = sparse.triu(graph + graph.T, k=1, format="csr")
    return Pairs(upper.indptr.astype(np.int64), upper.indices.astype(np.uint32), upper.data, graph.diagonal())


def cell_moments(block: Block) -> np.ndarray:
    """Return each cell's count, sum and sum of squares of Psi."""
    return np.array([np.bincount(block.cells, weights, block.n_cells) for weights in (None, block.psi, block.psi**2)])


def cell_norm(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's mean and standard deviation; the latter is NaN where Psi does not vary."""
    n, total, squares = moments
    mean = total / np.maximum(n, 1)
    variance = (squares - total * mean) / np.maximum(n - 1, 1)
    return mean, np.sqrt(np.where(variance > 1e-12, variance, np.nan))


def null_bins(mean_psi: np.ndarray, observed_share: np.ndarray) -> np.ndarray:
    """Number the events that share a null: by distance of their mean from 0.5, and by tenths of cells missing."""
    # The null changes fastest where few cells are observed, so the last tenths are split by ratio.
    missing = np.where(
        observed_share < 0.2, 9 + np.log2(0.2 / observed_share) // 0.5, np.ceil(10 - 10 * observed_share)
    )
    distance = np.searchsorted(_DISTANCE_EDGES, np.abs(mean_psi - 0.5))
    return np.unique(np.maximum(missing, 1) * (len(_DISTANCE_EDGES) + 1) + distance, return_inverse=True)[1]


def pvalues(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return (1 + null scores at least as high) / (1 + null scores)."""
    null = np.sort(null[~np.isnan(null)])
    return (1 + len(null) - np.searchsorted(null, observed - 1e-12)) / (1 + len(null))


@njit(cache=True, nogil=True)
def scores(block: Block, values: np.ndarray, graph: Pairs) -> np.ndarray:
    """Return 1 - C for each event, from one value per entry."""
    found, scratch = np.empty(len(block.events)), np.zeros((block.n_cells, 2))
    for event in range(len(found)):
        entries = slice(block.indptr[event], block.indptr[event + 1])
        found[event] = _score(block.cells[entries], values[entries], graph, scratch)
    return found


@njit(cache=True, nogil=True)
def null_scores(
    block: Block, values: np.ndarray, graph: Pairs, cells: np.ndarray, n_draws: int, seed: int
) -> np.ndarray:
    """Score `n_draws` of the block's events, taken in turn, each dealt afresh to `cells`."""
    np.random.seed(seed)  # noqa: NPY002 (numba keeps this state for each thread, apart from NumPy's)
    found, scratch, cells = np.empty(n_draws), np.zeros((block.n_cells, 2)), cells.copy()
    for draw in range(n_draws):
        event = draw % len(block.events)
        own = values[block.indptr[event] : block.indptr[event + 1]]
        for at in range(len(own)):
            other = at + int(np.random.random() * (len(cells) - at))  # noqa: NPY002
            cells[at], cells[other] = cells[other], cells[at]
        found[draw] = _score(cells[: len(own)], own, graph, scratch)
    return found


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _score(cells: np.ndarray, values: np.ndarray, graph: Pairs, scratch: np.ndarray) -> float:
    mean, squares, differences, total_weight = 0.0, 0.0, 0.0, 0.0
    for at, cell in enumerate(cells):
        scratch[cell, 0], scratch[cell, 1] = values[at], 1.0
        mean += values[at] / len(values)
    for at, cell in enumerate(cells):
        squares += (values[at] - mean) ** 2
        total_weight += graph.self_weight[cell]
        for edge in range(np.uint64(graph.indptr[cell]), np.uint64(graph.indptr[cell + 1])):
            weight = graph.weight[edge] * scratch[graph.neighbour[edge], 1]
            differences += weight * (values[at] - scratch[graph.neighbour[edge], 0]) ** 2
            total_weight += weight
    for cell in cells:
        scratch[cell, 1] = 0.0
    return 1 - (len(cells) - 1) * differences / (2 * total_weight * squares) if squares > 1e-20 else np.nan
