"""Whether neighbouring cells stray from an event's mean Psi in the same direction."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse
from scipy.special import gammaincc

from scsplice._core.block import Block
from scsplice._math.molecules.weights import Weighted

_MOST_NEIGHBOURS = 48  # Triangles are counted through a sample of this many neighbours.


class Edges(NamedTuple):
    """A symmetric graph W with no self-loops. The CSR arrays hold each edge once."""

    indptr: np.ndarray
    neighbour: np.ndarray
    weight: np.ndarray
    two_steps: np.ndarray  # The diagonal of W^2
    three_steps: np.ndarray  # The diagonal of W^3


class Autocorrelation(NamedTuple):
    """A value per event."""

    score: np.ndarray
    z: np.ndarray
    pval: np.ndarray


def edges(graph: sparse.csr_matrix) -> Edges:
    """Prepare any weighted graph."""
    upper = sparse.triu(graph + graph.T, k=1, format="csr")
    upper = (upper / max(upper.data.max(initial=0), 1e-300)).astype(np.float32)
    both = (upper + upper.T).tocsr()
    arrays = [(m.indptr.astype(np.int64), m.indices.astype(np.uint32), m.data) for m in (upper, both)]
    return Edges(*arrays[0], *_closed_walks(*arrays[1]))


def test(block: Block, weighted: Weighted, graph: Edges) -> Autocorrelation:
    """Test z'Wz, for weighted residuals z, against a Gamma distribution with its first three cumulants."""
    product, pairs, square, pairs_squared, pair_variance, two_steps, three_steps, expected = _sums(
        block, weighted, graph
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # Events with no two observed neighbours, or no variation
        # Removing the mean takes the graph's leading eigenvalue, about this, out of each cumulant.
        leading = 2 * pairs / square
        # Rare outliers can all be missing from the neighbouring pairs, which then understate the variance.
        uncentred = 2 * np.maximum(pairs_squared, expected)
        variance = 2 * np.maximum(uncentred - leading**2, 0.1 * uncentred)
        third = 8 * (three_steps * (uncentred / two_steps) ** 2 - leading**3)
        z = (2 * product + leading) / np.sqrt(variance)
        shape = 4 / np.clip(third / variance**1.5, 0.01, np.sqrt(8)) ** 2
        pval = gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0))
        return Autocorrelation(2 * product / pair_variance, z, np.maximum(pval, np.finfo(float).tiny))


@njit(cache=True, nogil=True, fastmath=True)
def _closed_walks(indptr: np.ndarray, neighbour: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    two_steps, three_steps = np.zeros(len(indptr) - 1), np.zeros(len(indptr) - 1)
    back = np.zeros(len(two_steps), np.float32)
    for cell in range(len(two_steps)):
        start, stop, n_sampled = indptr[cell], indptr[cell + 1], 0
        for edge in range(start, stop):
            back[neighbour[edge]] = weight[edge]
            two_steps[cell] += weight[edge] ** 2
        for edge in range(start, stop, (stop - start) // _MOST_NEIGHBOURS + 1):
            closing = np.float32(0)
            for onward in range(indptr[neighbour[edge]], indptr[neighbour[edge] + 1]):
                closing += weight[onward] * back[neighbour[onward]]
            three_steps[cell] += weight[edge] * closing
            n_sampled += 1
        three_steps[cell] *= (stop - start) / max(n_sampled, 1)
        for edge in range(start, stop):
            back[neighbour[edge]] = 0
    return two_steps, three_steps


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sums(block: Block, weighted: Weighted, graph: Edges) -> np.ndarray:
    found, residual = np.zeros((len(block.events), 8)), np.zeros(block.n_cells, np.float32)
    variance = np.zeros(block.n_cells, np.float32)
    for event in range(len(block.events)):
        entries, total, mean = range(block.indptr[event], block.indptr[event + 1]), 1e-300, 0.0
        for entry in entries:
            total += weighted.weight[entry]
            mean += weighted.weighted_psi[entry]
        mean, total_variance = mean / total, 0.0
        if not 1e-9 < mean < 1 - 1e-9:
            continue
        for entry in entries:
            residual[block.cells[entry]] = weighted.weighted_psi[entry] - mean * weighted.weight[entry]
            variance[block.cells[entry]] = weighted.variance[entry]
            total_variance += weighted.variance[entry]
        for entry in entries:
            cell = block.cells[entry]
            near, near2, near2_squared, observed = np.float32(0), np.float32(0), np.float32(0), np.float32(0)
            near_variance = np.float32(0)
            for edge in range(np.uint64(graph.indptr[cell]), np.uint64(graph.indptr[cell + 1])):
                other, weight = residual[graph.neighbour[edge]], graph.weight[edge]
                near += weight * other
                near2 += weight * other * other
                near2_squared += (weight * other) * (weight * other)
                near_variance += weight * weight * variance[graph.neighbour[edge]]
                observed += weight * np.float32(other != 0)
            own = np.float64(residual[cell])
            found[event, 0] += own * near
            found[event, 1] += own * own * near2
            found[event, 2] += own * own
            found[event, 3] += own * own * near2_squared
            found[event, 4] += own * own * observed + near2
            found[event, 5] += own * own * graph.two_steps[cell]
            found[event, 6] += own * own * graph.three_steps[cell]
            found[event, 7] += variance[cell] * near_variance
        dispersion = found[event, 2] / total_variance
        found[event, 7] *= dispersion**2
        if dispersion < 1e-10:  # Equal observations leave only rounding errors, which are equal too.
            found[event] = 0
        for entry in entries:
            residual[block.cells[entry]], variance[block.cells[entry]] = 0, 0
    return found.T
