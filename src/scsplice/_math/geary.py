"""Geary's C over observed cells, with the binned permutation null of Buen Abad Najar et al. 2020."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core.block import Block

TILE = 64  # Events that are scored side by side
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


def scores(values: np.ndarray, graph: Pairs) -> np.ndarray:
    """Return 1 - C for up to `TILE` columns of cells x events values, which are NaN where missing."""
    return _scored(values, np.arange(len(values))[None], graph)[0]


def null_scores(
    values: np.ndarray, graph: Pairs, cells: np.ndarray, n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Score `n_draws` permutations of the events' values over `cells`.

    `TILE` columns, each shuffled once by itself, share every further shuffle of the rows. Each draw is uniform.
    """
    columns = values[:, np.arange(TILE) % values.shape[1]]
    columns[cells] = rng.permuted(columns[cells], axis=0)
    found = []
    for rounds in np.array_split(np.arange(-(-n_draws // TILE)), 1 + n_draws * len(values) // (TILE * 10**6)):
        orders = np.tile(np.arange(len(values)), (len(rounds), 1))
        orders[:, cells] = rng.permuted(orders[:, cells], axis=1)
        found.append(_scored(columns, orders, graph).ravel())
    return np.concatenate(found)[:n_draws]


def _scored(values: np.ndarray, orders: np.ndarray, graph: Pairs) -> np.ndarray:
    """Return orders x events scores, where cell `j` takes the row `order[j]` of the values."""
    n_cells = (~np.isnan(values)).sum(axis=0)
    squares = np.nansum((values - np.nansum(values, axis=0) / np.maximum(n_cells, 1)) ** 2, axis=0)
    padded = np.full((len(values), TILE), np.nan)
    padded[:, : values.shape[1]] = values
    sums = _pair_sums(padded.ravel(), orders.astype(np.uint64), graph).reshape(len(orders), 2, TILE)
    differences, weights = sums[..., : values.shape[1]].swapaxes(0, 1)
    return 1 - (n_cells - 1) * differences / np.where((squares > 1e-20) & (weights > 0), 2 * weights * squares, np.nan)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _pair_sums(values: np.ndarray, orders: np.ndarray, graph: Pairs) -> np.ndarray:
    """Flat arrays with a fixed width let the processor take the events of a tile many at once."""
    found, sums, width = np.empty((len(orders), 2 * TILE)), np.empty(2 * TILE), np.uint64(TILE)
    for at in range(len(orders)):
        sums.fill(0)
        for cell in range(orders.shape[1]):
            own, self_weight = orders[at, cell] * width, graph.self_weight[cell]
            for event in range(width):
                sums[width + event] += self_weight if values[own + event] == values[own + event] else 0.0
            for edge in range(graph.indptr[cell], graph.indptr[cell + 1]):
                other, weight = orders[at, graph.neighbour[edge]] * width, graph.weight[edge]
                for event in range(width):
                    gap = values[own + event] - values[other + event]
                    counted, gap = (weight, gap) if gap == gap else (0.0, 0.0)
                    sums[event] += counted * gap * gap
                    sums[width + event] += counted
        for field in range(len(sums)):
            found[at, field] = sums[field]
    return found
