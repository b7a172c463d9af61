"""The hypergeometric enrichment test, with Bonferroni's correction."""

import numpy as np
from numpy.typing import ArrayLike


def enrichment(n_both: ArrayLike, n_class: ArrayLike, n_property: ArrayLike, n_all: ArrayLike) -> dict[str, np.ndarray]:
    """Test whether classes hold more items with a property than chance gives. The counts broadcast together.

    Returns the columns `expected`, `fold`, `pval` = P(X >= n_both) and `pval_adj`. An empty class, or a property
    that nothing has, is no test: it gives NaN and does not count towards the correction.
    """
    from scipy.stats import hypergeom  # scipy.stats is slow to import.

    both, in_class, with_property, total = np.broadcast_arrays(n_both, n_class, n_property, n_all)
    expected = in_class.astype(np.float64) * with_property / np.maximum(total, 1)
    tested = expected > 0
    pval = np.full(expected.shape, np.nan)
    pval[tested] = hypergeom.sf(both[tested] - 1, total[tested], with_property[tested], in_class[tested])
    fold = both / np.where(tested, expected, np.nan)
    return {"expected": expected, "fold": fold, "pval": pval, "pval_adj": bonferroni(pval)}


def bonferroni(pvals: np.ndarray) -> np.ndarray:
    """Multiply p-values by the number of those that are not NaN, up to 1."""
    return np.minimum(pvals * np.isfinite(pvals).sum(), 1)
