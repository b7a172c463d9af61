"""Nearest neighbours under a Gaussian kernel whose width adapts to each cell."""

import numpy as np
from scipy import sparse


def nearest_others(points: np.ndarray, n_others: int) -> sparse.csr_matrix:
    """Return the distances from each point to its nearest other points. Distances of 0 stay stored."""
    from sklearn.neighbors import NearestNeighbors

    # Centred, since the search takes distances from dot products, which lose digits far from the origin.
    search = NearestNeighbors(n_neighbors=n_others).fit(points - points.mean(axis=0))
    return sparse.csr_matrix(search.kneighbors_graph(mode="distance"))


def gaussian_weights(distances: sparse.csr_matrix) -> sparse.csr_matrix:
    """Weigh each neighbour by exp(-d^2 / sigma^2), where sigma is the largest distance in its row."""
    weights = distances.copy()
    widths = weights.max(axis=1).toarray().ravel()
    weights.data /= np.repeat(np.where(widths > 0, widths, 1), np.diff(weights.indptr))
    weights.data = np.exp(-(weights.data**2))
    return weights
