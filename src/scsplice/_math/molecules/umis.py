"""UMI counts that are summed over two junctions, where one molecule may be counted on both.

Of the molecules on either junction, a share c is on the other too. An isoform with mu molecules per junction
therefore has the count X1 + 2 X2, where X1 is Poisson with mean 2 mu (1 - c), and X2 with mean mu c.
The weights are equation 28 of docs/model.md.
"""

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core.block import Block

_PRIOR_CELLS = 10  # The worth of the other events in an event's c


def pair_moments(first: sparse.csc_matrix, second: sparse.csc_matrix) -> np.ndarray:
    """Return three rows over events: the molecules on both junctions, the mean count of one, and the cells with any.

    The product of two counts has the mean mu1 mu2 plus that of the shared molecules, and a count times itself less
    one has the mean mu squared. So neither expression nor unequal coverage of the junctions passes for sharing.
    """
    first, second = first.astype(np.float64), second.astype(np.float64)
    sums, squares = (np.vstack([np.ravel(each.power(n).sum(axis=0)) for each in (first, second)]) for n in (1, 2))
    shared = np.ravel(first.multiply(second).sum(axis=0)) - np.sqrt((squares - sums).prod(axis=0))
    return np.vstack([shared, sums.mean(axis=0), np.maximum(np.diff(first.indptr), np.diff(second.indptr))])


def seen_twice(moments: np.ndarray) -> np.ndarray:
    """Estimate each event's c, shrunk to that of all events."""
    shared, counts, n_cells = moments
    own = shared / np.maximum(counts, 0.5)
    typical = own @ n_cells / max(n_cells.sum(), 1)
    return np.clip((own * n_cells + typical * _PRIOR_CELLS) / (n_cells + _PRIOR_CELLS), 0, 1)


@njit(cache=True, nogil=True, error_model="numpy")
def umi_weights(block: Block, rho: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return three rows over entries: the weight, the weighted Psi, and the variance of the weighted residual.

    A molecule that is seen beside x others per junction weighs 1 / (1 + rho x). That gives the weight f(n, m) of
    each count of the isoform with more junctions, where n and m are the cell's counts of it and of the other isoform.
    A count of the other weighs (1 - c) f(n + 1, m - 1) + c f(n + 2, m - 1), which is what its molecule would have added
    as the first isoform. The weighted mean is therefore unbiased at every depth.
    """
    found = np.empty((3, len(block.psi)), np.float32)
    for event in range(len(block.events)):
        n_inclusion, n_exclusion, twice = block.n_inclusion[event], block.n_exclusion[event], block.seen_twice[event]
        more, fewer, spread = max(n_inclusion, n_exclusion), min(n_inclusion, n_exclusion), rho[event]
        # Molecules seen on one of two junctions are more than the depth says, and their counts vary less.
        saved_in, saved_ex = (1 - twice) * (1 - 1 / n_inclusion), (1 - twice) * (1 - 1 / n_exclusion)
        saved = saved_in * (1 - mean[event]) + saved_ex * mean[event]
        counts, others = (
            (block.inclusion, block.exclusion) if n_inclusion == more else (block.exclusion, block.inclusion)
        )
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            count, other = float(counts[entry]), float(others[entry])
            if fewer == 1 < more:
                own = _per_count(count, other, more, twice, spread)
                swapped = (1 - twice) * _per_count(count + 1, other - 1, more, twice, spread)
                swapped += twice * _per_count(count + more, other - 1, more, twice, spread)
            else:
                own = swapped = 1 / (1 + spread * max(count / more + other / fewer - 1, 0))
            first, second = own * count / more, swapped * other / fewer
            found[0, entry], found[1, entry] = first + second, first if n_inclusion == more else second
            found[2, entry] = (first + second) * (1 - (1 - spread) * saved * own)
    return found


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _per_count(count: float, other: float, n_junctions: int, twice: float, rho: float) -> float:
    """Return f. The other molecules are taken on one junction, one standard deviation either side of their mean."""
    rest = max(count - 1 - twice * (n_junctions - 1), 0)
    mean = max(other, 0) + rest / n_junctions
    deviation = min(np.sqrt(rest * (1 - twice) * (n_junctions - 1)) / n_junctions, mean)
    return (1 + rho * mean) / ((1 + rho * mean) ** 2 - (rho * deviation) ** 2)
