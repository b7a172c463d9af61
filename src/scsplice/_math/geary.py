"""Geary's C over observed cells, with the binned permutation null of Buen Abad Najar et al. 2020."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core.block import Block
from scsplice._core.columns import runs

LANES = 32  # Permutations that are scored side by side
MOST_NULL_EVENTS = 64
_PLACES_AT_ONCE = 1_000_000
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
    return Pairs(upper.indptr.astype(np.uint64), upper.indices.astype(np.uint32), upper.data, graph.diagonal())


@njit(cache=True, nogil=True)
def cell_moments(block: Block) -> np.ndarray:
    """Return each cell's count, sum and sum of squares of Psi."""
    moments = np.zeros((block.n_cells, 3))
    for entry in range(len(block.psi)):
        cell, psi = np.uint32(block.cells[entry]), block.psi[entry]
        moments[cell, 0] += 1
        moments[cell, 1] += psi
        moments[cell, 2] += psi * psi
    return moments.T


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


def scores(block: Block, centre: np.ndarray, scale: np.ndarray, graph: Pairs) -> np.ndarray:
    """Return 1 - C for each event, after each cell's Psi is standardised."""
    return _scores(block.indptr, block.cells, _standardised(block, centre, scale), graph, 1)[:, 0]


def null_scores(
    block: Block,
    centre: np.ndarray,
    scale: np.ndarray,
    graph: Pairs,
    cells: np.ndarray,
    n_draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Score `n_draws` permutations over `cells`, missing values included, of the block's events in turn.

    A round puts an event's values on random cells, and then rotates them among those cells. Each draw is uniform.
    """
    values = [rng.permutation(own) for own in np.split(_standardised(block, centre, scale), block.indptr[1:-1])]
    events, found = np.arange(-(-n_draws // LANES)) % len(values), []
    sizes = np.diff(block.indptr)[events]
    for run in runs(sizes, _PLACES_AT_ONCE):
        indptr = np.append(0, np.cumsum(sizes[run]))
        places = _random_places(indptr, cells.astype(np.int32), rng.random(indptr[-1]))
        found.append(_scores(indptr, places, np.concatenate([values[at] for at in events[run]]), graph, LANES))
    return np.concatenate(found).ravel()[:n_draws]


def _standardised(block: Block, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return (block.psi - centre.take(block.cells)) / scale.take(block.cells)


@njit(cache=True, nogil=True)
def _random_places(indptr: np.ndarray, cells: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """Draw distinct cells for each round, by the first steps of Fisher and Yates's shuffle."""
    places = np.empty(len(uniform), np.int32)
    for at in range(len(indptr) - 1):
        for step, entry in enumerate(range(indptr[at], indptr[at + 1])):
            other = step + int(uniform[entry] * (len(cells) - step))
            cells[step], cells[other] = cells[other], cells[step]
            places[entry] = cells[step]
    return places


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _scores(indptr: np.ndarray, cells: np.ndarray, values: np.ndarray, graph: Pairs, n_lanes: int) -> np.ndarray:
    """Return samples x lanes scores, for 1 lane or `LANES`. Lane `k` gives each cell the value `k` places on."""
    found, n_cells = np.full((len(indptr) - 1, n_lanes), np.nan), len(graph.self_weight)
    place, own, sums = np.full(n_cells, -1, np.int32), np.empty(n_cells + LANES), np.empty(LANES)
    near, near_weight = np.empty(n_cells, np.uint32), np.empty(n_cells)
    for sample in range(len(found)):
        start, n = indptr[sample], indptr[sample + 1] - indptr[sample]
        total, squares, weights, first_lane = 0.0, 0.0, 0.0, 0.0
        for at in range(n):
            place[cells[start + at]], own[at] = at, values[start + at]
            total += own[at]
        for at in range(n, n + LANES * (n > 0)):
            own[at] = own[at - n]
        sums.fill(0)
        for row in range(np.uint64(n)):
            cell, n_near = np.uint32(cells[np.uint64(start) + row]), np.uint64(0)
            squares, weights = squares + (own[row] - total / n) ** 2, weights + graph.self_weight[cell]
            for edge in range(graph.indptr[cell], graph.indptr[cell + np.uint32(1)]):
                near[n_near], near_weight[n_near] = place[graph.neighbour[edge]], graph.weight[edge]
                n_near += np.uint64(place[graph.neighbour[edge]] >= 0)  # In place of an unpredictable branch
            for pair in range(n_near):
                other, weight = np.uint64(near[pair]), near_weight[pair]
                weights += weight
                if n_lanes == 1:
                    first_lane += weight * (own[row] - own[other]) ** 2
                    continue
                for lane in range(np.uint64(LANES)):
                    gap = own[row + lane] - own[other + lane]
                    sums[lane] += weight * gap * gap
        for at in range(n):
            place[cells[start + at]] = -1
        if squares > 1e-20 and weights > 0:
            for column in range(n_lanes):
                found[sample, column] = 1 - (n - 1) * (sums[column] + first_lane) / (2 * weights * squares)
    return found
