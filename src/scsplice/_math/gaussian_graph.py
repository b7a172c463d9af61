"""Nearest neighbours under a Gaussian kernel whose width adapts to each cell."""

import numpy as np
from scipy import sparse

MOST_EXACT = 30_000  # An exact search takes time with the square of the points.
_FEW_DIMENSIONS = 6  # In which a tree is exact and fast at any size
_POINTS_PER_REGION, _REGIONS_SEARCHED = 256, 48


def nearest_others(points: np.ndarray, n_others: int) -> sparse.csr_matrix:
    """Return the distances from each point to its nearest other points. Distances of 0 stay stored."""
    from sklearn.neighbors import NearestNeighbors

    if len(points) > MOST_EXACT and points.shape[1] > _FEW_DIMENSIONS:
        return _roughly_nearest(points, n_others)
    # Centred, since the search takes distances from dot products, which lose digits far from the origin.
    search = NearestNeighbors(n_neighbors=n_others).fit(points - points.mean(axis=0))
    return sparse.csr_matrix(search.kneighbors_graph(mode="distance"))


def _roughly_nearest(points: np.ndarray, n_others: int) -> sparse.csr_matrix:
    """Divide the space into regions, and search those around each point (faiss' inverted file)."""
    import faiss

    centred, n_regions = (points - points.mean(axis=0)).astype(np.float32), len(points) // _POINTS_PER_REGION
    index = faiss.index_factory(points.shape[1], f"IVF{n_regions},Flat")
    index.train(centred)
    index.add(centred)
    faiss.extract_index_ivf(index).nprobe = max(_REGIONS_SEARCHED, n_others // 2)
    squares, found = index.search(centred, n_others + 1)
    if len(short := np.flatnonzero(found[:, -1] < 0)):  # The regions around these are nearly empty.
        squares[short], found[short] = faiss.knn(centred[short], centred, n_others + 1)
    # Among equal points, a point need not be its own first neighbour.
    others = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :n_others]
    entries = (
        np.take_along_axis(each, others, axis=1).ravel() for each in (np.sqrt(squares.clip(0), dtype=float), found)
    )
    return sparse.csr_matrix((*entries, n_others * np.arange(len(points) + 1)), shape=(len(points),) * 2)


def gaussian_weights(distances: sparse.csr_matrix) -> sparse.csr_matrix:
    """Weigh each neighbour by exp(-d^2 / sigma^2), where sigma is the largest distance in its row."""
    weights = distances.copy()
    widths = weights.max(axis=1).toarray().ravel()
    weights.data /= np.repeat(np.where(widths > 0, widths, 1), np.diff(weights.indptr))
    weights.data = np.exp(-(weights.data**2))
    return weights
