"""Modules of events whose smoothed Psi moves together, by Psix's cut of an average-linkage tree."""

import numpy as np
from scipy import sparse

UNASSIGNED = -1
_ENTRIES_AT_ONCE = 4_000_000
# Any two cells correlate perfectly.
_FEWEST_SHARED_CELLS = 3


def pairwise_correlation(values: sparse.csr_matrix) -> np.ndarray:
    """Correlate columns over the rows where both are stored. An undefined correlation is 0."""
    n_rows, n_columns = values.shape
    shared, sums, squares, products = np.zeros((4, n_columns, n_columns))
    step = max(_ENTRIES_AT_ONCE // n_columns, 1)
    for start in range(0, n_rows, step):
        rows = values[start : start + step]
        dense, stored = rows.toarray(), sparse.csr_matrix((np.ones(rows.nnz), rows.indices, rows.indptr), rows.shape)
        is_stored = stored.toarray()
        shared += is_stored.T @ is_stored
        sums += dense.T @ is_stored
        squares += (dense**2).T @ is_stored
        products += dense.T @ dense
    products -= sums * sums.T / np.maximum(shared, 1)
    squares -= sums**2 / np.maximum(shared, 1)
    varies = (shared >= _FEWEST_SHARED_CELLS) & (squares > 1e-12 * shared)
    spreads = np.sqrt(np.where(varies, squares, np.inf))
    correlation = (products / (spreads * spreads.T)).clip(-1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def cut_tree(correlation: np.ndarray, min_size: int, min_correlation: float) -> np.ndarray:
    """Label each event. A branch becomes a module when it reaches `min_size`, and keeps what joins it later."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    n = len(correlation)
    if n < min_size:
        return np.full(n, UNASSIGNED)
    merges = linkage(squareform(1 - correlation, checks=False), "average")
    children, sizes = merges[:, :2].astype(int), np.r_[np.ones(n), merges[:, 3]]
    labels, height_sums = np.full(2 * n - 1, UNASSIGNED), np.zeros(2 * n - 1)
    for node, (pair, height) in enumerate(zip(children, merges[:, 2], strict=True), start=n):
        if 1 - height < min_correlation:
            break
        height_sums[node] = height + height_sums[pair].sum()
        if large := [child for child in pair if sizes[child] >= min_size]:
            labels[node] = labels[max(large, key=lambda child: height_sums[child] / (sizes[child] - 1))]
        elif sizes[node] >= min_size:
            labels[node] = node
    for node in range(2 * n - 2, n - 1, -1):
        pair = children[node - n]
        labels[pair[labels[pair] == UNASSIGNED]] = labels[node]
    return labels[:n]


def join_alike(correlation: np.ndarray, labels: np.ndarray, threshold: float) -> np.ndarray:
    """Join modules whose events correlate between them at least `threshold` times as well as within them.

    The cut splits any branch whose halves are both large enough, however alike they are.
    """
    labels, names = labels.copy(), np.setdiff1d(labels, UNASSIGNED)
    members = (labels[:, None] == names).astype(float)
    sums, sizes = members.T @ correlation @ members, members.sum(axis=0)
    while len(names) > 1:
        means = (sums - np.diag(sizes)) / (np.outer(sizes, sizes) - np.diag(sizes))
        within = np.sqrt(means.diagonal().clip(1e-9))
        similarity = np.triu(means / np.outer(within, within), 1)
        kept, joined = np.unravel_index(similarity.argmax(), similarity.shape)
        if similarity[kept, joined] < threshold:
            break
        labels[labels == names[joined]] = names[kept]
        sums[kept] += sums[joined]
        sums[:, kept] += sums[:, joined]
        sizes[kept] += sizes[joined]
        others = names != names[joined]
        names, sums, sizes = names[others], sums[others][:, others], sizes[others]
    return labels


def describe(correlation: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Number the modules from the largest down, and say how well each event correlates with the rest of its own."""
    names, sizes = np.unique(labels[labels != UNASSIGNED], return_counts=True)
    module, size, fit = np.full(len(labels), UNASSIGNED), np.zeros(len(labels)), np.full(len(labels), np.nan)
    for number, name in enumerate(names[np.argsort(-sizes, kind="stable")]):
        members = np.flatnonzero(labels == name)
        module[members], size[members] = number, len(members)
        fit[members] = (correlation[np.ix_(members, members)].sum(axis=1) - 1) / (len(members) - 1)
    return {"module": module, "module_size": size, "correlation": fit}
