"""Whether neighbouring cells stray from an event's mean Psi in the same direction (equation 22 of docs/model.md)."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse
from scipy.special import gammaincc

from scsplice._core.block import Block
from scsplice._math.molecules.weights import Weighted

_MOST_NEIGHBOURS = 48  # Triangles are counted through a sample of this many neighbours.
_STATE = np.dtype([("residual", np.float32), ("variance", np.float32)], align=True)


class Edges(NamedTuple):
    """A symmetric graph W with no self-loops, laid out as CSR with each edge once."""

    indptr: np.ndarray
    edges: np.ndarray  # Records of `neighbour` and `weight`
    two_steps: np.ndarray  # The diagonal of W^2
    three_steps: np.ndarray  # And that of W^3
    typical_weight: float  # The sum of W^2 over the sum of W


class Samples(NamedTuple):
    """Each cell's sample, and the edges within samples."""

    sample: np.ndarray
    graph: Edges


class _Sums(NamedTuple):
    """For each event, with z the weighted residuals and v their variances over the dispersion."""

    product: np.ndarray  # Of w z z, over observed pairs
    pairs_squared: np.ndarray  # Of (w z z)^2
    expected: np.ndarray  # Of w^2 v v
    square: np.ndarray  # Of z^2, over observed cells
    total: np.ndarray  # Of v
    two_steps: np.ndarray  # Of z^2 times the diagonal of W^2
    three_steps: np.ndarray  # The same for W^3


_N_SUMS = len(_Sums._fields)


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
    records = np.zeros(upper.nnz, [("neighbour", np.uint32), ("weight", np.float32)])
    records["neighbour"], records["weight"] = upper.indices, upper.data
    two_steps, three_steps = _closed_walks(both.indptr.astype(np.uint64), both.indices.astype(np.uint32), both.data)
    typical = float((upper.data**2).sum() / max(upper.data.sum(), 1e-30))
    return Edges(
        upper.indptr.astype(np.uint64), records, two_steps.astype(np.float32), three_steps.astype(np.float32), typical
    )


def within(graph: Edges, sample: np.ndarray) -> Samples:
    """Prepare for a test in which each sample, given for each cell, has a mean of its own."""
    is_inside = np.repeat(sample, np.diff(graph.indptr).astype(np.int64)) == sample[graph.edges["neighbour"]]
    edges = graph.edges[is_inside]
    edges["weight"] = np.sqrt(edges["weight"])  # `_sums` squares them.
    indptr = np.append(0, np.cumsum(is_inside))[graph.indptr].astype(np.uint64)
    return Samples(sample, graph._replace(indptr=indptr, edges=edges))


def _centred(block: Block, weighted: Weighted, samples: Samples) -> tuple[Weighted, np.ndarray, np.ndarray]:
    """Take each sample's mean out of Psi. Also return what z'Wz loses, over the dispersion, and the number of means."""
    n_samples = samples.sample.max() + 1
    own = block.per_entry(np.arange(len(block.events))) * n_samples + samples.sample[block.cells]
    fields = weighted.weight, weighted.weighted_psi, weighted.variance
    weight, psi_sum, variance = (np.bincount(own, values, len(block.events) * n_samples) for values in fields)
    residual = weighted.weighted_psi - weighted.weight * (psi_sum[own] / weight[own])
    scaled = weighted._replace(variance=(weighted.variance / np.sqrt(variance[own])).astype(np.float32))
    taken = 2 * _Sums(*_sums(block, scaled, samples.graph)).expected
    return (
        weighted._replace(weighted_psi=residual.astype(np.float32)),
        taken,
        (weight > 0).reshape(-1, n_samples).sum(1),
    )


def test(block: Block, weighted: Weighted, graph: Edges, samples: Samples | None = None) -> Autocorrelation:
    """Test z'Wz, for weighted residuals z, against a Gamma distribution with its first three cumulants."""
    n_cells, taken, n_means = np.diff(block.indptr), None, np.ones(len(block.events))
    if samples is not None:
        weighted, taken, n_means = _centred(block, weighted, samples)
    product, pairs_squared, expected, square, total, two_steps, three_steps = _Sums(*_sums(block, weighted, graph))
    with np.errstate(divide="ignore", invalid="ignore"):  # Events with no two observed neighbours, or no variation
        # Equal observations leave only rounding errors, which are equal too.
        dispersion = np.where(square > 1e-10 * total, square / total, np.nan)
        # Removing the mean takes the graph's leading eigenvalue, about this, out of each cumulant.
        pairs = expected / graph.typical_weight  # About the sum of weight x variance x variance
        leading = dispersion * (2 * pairs / total if taken is None else taken * n_cells / (n_cells - n_means))
        # Rare outliers can all be missing from the neighbouring pairs, which then understate the variance.
        uncentred = 2 * np.maximum(pairs_squared, expected * dispersion**2)
        variance = 2 * np.maximum(uncentred - leading**2 / n_means, 0.1 * uncentred)
        third = 8 * (three_steps * (uncentred / two_steps) ** 2 - leading**3 / n_means**2)
        z = (2 * product + leading) / np.sqrt(variance)
        shape = 4 / np.clip(third / variance**1.5, 0.01, np.sqrt(8)) ** 2
        pval = gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0))
        score = np.clip(product / (pairs * dispersion) * total / n_cells, -1, 1)
        return Autocorrelation(score, z, np.maximum(pval, np.finfo(float).tiny))


@njit(cache=True, nogil=True, fastmath=True)
def _closed_walks(indptr: np.ndarray, neighbour: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    two_steps, three_steps = np.zeros(len(indptr) - 1), np.zeros(len(indptr) - 1)
    back = np.zeros(len(two_steps), np.float32)
    for cell in range(len(two_steps)):
        start, stop, n_sampled = np.int64(indptr[cell]), np.int64(indptr[cell + 1]), 0
        for edge in range(start, stop):
            back[neighbour[edge]] = weight[edge]
            two_steps[cell] += weight[edge] ** 2
        for edge in range(start, stop, (stop - start) // _MOST_NEIGHBOURS + 1):
            closing = np.float32(0)
            for onward in range(indptr[neighbour[edge]], indptr[neighbour[edge] + np.uint32(1)]):
                closing += weight[onward] * back[neighbour[onward]]
            three_steps[cell] += weight[edge] * closing
            n_sampled += 1
        three_steps[cell] *= (stop - start) / max(n_sampled, 1)
        for edge in range(start, stop):
            back[neighbour[edge]] = 0
    return two_steps, three_steps


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _sums(block: Block, weighted: Weighted, graph: Edges) -> np.ndarray:
    """Return the fields of `_Sums`."""
    found = np.zeros((len(block.events), _N_SUMS))
    state = np.zeros(block.n_cells, _STATE)  # 0 where missing
    for event in range(len(block.events)):
        entries = range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1]))
        mean = _weighted_mean(weighted, entries.start, entries.stop)
        square, variance, two_steps, three_steps = 0.0, 0.0, 0.0, 0.0
        for entry in entries:
            cell, residual = np.uint32(block.cells[entry]), weighted.weighted_psi[entry] - mean * weighted.weight[entry]
            state[cell].residual, state[cell].variance = residual, weighted.variance[entry]
            square, variance = square + residual**2, variance + weighted.variance[entry]
            two_steps += residual**2 * graph.two_steps[cell]
            three_steps += residual**2 * graph.three_steps[cell]
        product, product2, expected = 0.0, 0.0, 0.0
        for entry in entries:
            cell = np.uint32(block.cells[entry])
            near, near2, near_variance = np.float32(0), np.float32(0), np.float32(0)
            for at in range(graph.indptr[cell], graph.indptr[cell + np.uint32(1)]):
                other, weight = state[graph.edges[at].neighbour], graph.edges[at].weight
                near += weight * other.residual
                near2 += (weight * other.residual) * (weight * other.residual)
                near_variance += weight * weight * other.variance
            product += state[cell].residual * near
            product2 += state[cell].residual * state[cell].residual * near2
            expected += state[cell].variance * near_variance
        for entry in entries:
            state[np.uint32(block.cells[entry])].residual, state[np.uint32(block.cells[entry])].variance = 0, 0
        for field, value in enumerate((product, product2, expected, square, variance, two_steps, three_steps)):
            found[event, field] = value
    return found.T


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _weighted_mean(weighted: Weighted, start: int, stop: int) -> float:
    total, psi_sum = 1e-300, 0.0
    for entry in range(start, stop):
        total += weighted.weight[entry]
        psi_sum += weighted.weighted_psi[entry]
    return psi_sum / total
