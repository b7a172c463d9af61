"""Psix's neighbourhoods: each cell's nearest other cells in an embedding."""

import numpy as np
from scipy import sparse

from scsplice._core.resolve import Graph
from scsplice._math.gaussian_graph import gaussian_weights, nearest_others
from scsplice.pp._gaussian_neighbors import neighbor_count


def neighborhoods(points: np.ndarray, n_neighbors: int) -> Graph:
    """Weigh each cell's nearest others, or all others if there are fewer. Cells without a place are left out."""
    placed = np.isfinite(points).all(axis=1)
    cells = np.flatnonzero(placed)
    n_others = neighbor_count(min(n_neighbors, max(len(cells), 2)), len(cells))
    weights = gaussian_weights(nearest_others(points[cells], min(n_others, len(cells) - 1)))
    starts = weights.indptr[np.r_[0, np.cumsum(placed)]]
    return Graph(sparse.csr_matrix((weights.data, cells[weights.indices], starts), shape=(len(points),) * 2), placed)
