"""Whether a class of rows has high counts more often than the other rows, for each column of a sparse matrix."""

import numpy as np
from scipy import sparse

from scsplice._math.enrichment import enrichment
from scsplice._math.summaries import share


def compare_counts(counts: sparse.csr_matrix, classes: np.ndarray, *, are_flags: bool) -> dict[str, np.ndarray]:
    """Compare each class, given as classes x rows flags, with all other rows. Returns classes x columns arrays.

    A row is a hit if it is flagged, or if its count is above the column's median. Hits get the hypergeometric test,
    which is exact where a rank test's normal approximation fails, as for a rare k-mer in a small class.
    """
    n_all, sizes = counts.shape[0], classes.sum(axis=1, keepdims=True)
    members = sparse.csr_matrix(np.vstack([classes, np.ones(n_all, bool)]), dtype=np.float64)

    def totals(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        summed = (members @ sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape)).toarray()
        return summed[:-1], summed[-1]

    values, medians = counts.data.astype(np.float64), np.zeros(counts.shape[1])
    if not are_flags:
        common = np.flatnonzero(2 * counts.getnnz(axis=0) > n_all)
        medians[common] = np.quantile(counts[:, common].toarray(), 0.5, axis=0, method="lower") if common.size else 0
    (in_class, total), (_, squares) = totals(values), totals(values**2)
    hits, all_hits = (part.astype(np.int64) for part in totals((values > medians[counts.indices]).astype(np.float64)))
    spread = np.sqrt(np.maximum(squares - total**2 / n_all, 0) / max(n_all - 1, 1))
    tests = enrichment(hits, sizes, all_hits, n_all)
    return {
        "mean": in_class / sizes,
        "mean_reference": share(total - in_class, n_all - sizes),
        "statistic": hits.astype(np.float64),
        "fold": tests["fold"],
        "z": share(in_class / sizes - total / n_all, spread),
        "pval": np.where(sizes < n_all, tests["pval"], np.nan),
    }
