"""Tell counts, which an EM algorithm may have split, from values that were normalised."""

from typing import Any

import numpy as np
from scipy import sparse

from scsplice._core.checks import MAX_COUNT
from scsplice._core.expression_unit import CELLS_INSPECTED, MILLION
from scsplice._core.messages import logger
from scsplice._math.rounding import whole_counts

_FEWEST_TELLING = 100  # Below this total or number of values, cells may be alike by chance.


def counts_of(values: Any, genes: np.ndarray, source: str) -> sparse.csr_matrix:
    """Return whole counts of cells x transcripts, or refuse values that are none. `genes` numbers each one's gene."""
    values = sparse.csr_matrix(values)
    low, high = values.data.min(initial=0), values.data.max(initial=0)
    if not np.isfinite(low + high):
        raise ValueError(f"{source} has missing or infinite counts. Write 0 where no read was seen.")
    if low < 0 or high > MAX_COUNT:
        fault = f"negative values, such as {low:g}" if low < 0 else f"a value above the limit of {MAX_COUNT:,}"
        raise ValueError(f"{source} has {fault}. Give raw counts, not normalised or scaled values.")
    if sign := _sign_of_normalising(values, genes):
        raise ValueError(
            f"{source} holds normalised values: {sign}. The tests need to know how many reads or molecules were seen, "
            "so give the raw counts."
        )
    whole = values.data.astype(np.int32, copy=False)
    if values.dtype.kind != "f" or (whole == values.data).all():
        return sparse.csr_matrix((whole, values.indices, values.indptr), values.shape)
    logger.info(f"Rounding the fractional counts of {source} by lot, which keeps their totals.")
    return whole_counts(values.astype(np.float64, copy=False), genes)


def _sign_of_normalising(values: sparse.csr_matrix, genes: np.ndarray) -> str | None:
    filled = np.flatnonzero(np.diff(values.indptr))
    rows = values[filled[:: len(filled) // CELLS_INSPECTED + 1]].astype(np.float64)
    rows.eliminate_zeros()
    if not rows.nnz:
        return None
    cells = [each for each in np.split(rows.data, rows.indptr[1:-1]) if len(each)]
    sums = np.array([cell.sum() for cell in cells])
    if np.allclose(sums, MILLION, rtol=1e-3):
        return "each cell adds up to a million, as TPM and CPM do"
    if _is_whole(rows.data).all():
        return None
    differ = len(cells) > 2 and np.ptp([cell.max() for cell in cells]) > 0
    if differ and sums[0] >= _FEWEST_TELLING and np.allclose(sums, sums[0], rtol=1e-4):
        return f"each cell adds up to {sums[0]:,.0f}"
    for base in (np.e, 2, 10) if rows.data.max() < 25 else ():
        unlogged = np.array([(base**cell - 1).sum() for cell in cells])
        is_even = differ and unlogged[0] >= _FEWEST_TELLING and np.allclose(unlogged, unlogged[0], rtol=1e-3)
        if is_even or (_is_whole(base**rows.data) & (base**rows.data > 1.5)).all():
            return "they are logarithms"
    by_gene = sparse.csr_matrix((rows.data, genes[rows.indices], rows.indptr), rows.shape, copy=True)
    by_gene.sum_duplicates()
    if by_gene.nnz >= _FEWEST_TELLING and np.allclose(by_gene.data, 1, atol=0.02):
        return "they are shares of each gene"
    # Scaling turns all of a cell's single counts into one value, which is its lowest and another in each cell.
    lowest = np.array([cell.min() for cell in cells])
    is_step = np.array([(cell == cell.min()).sum() >= max(3, len(cell) / 10) for cell in cells]) & ~_is_whole(lowest)
    if is_step.mean() > 0.5 and _is_whole(by_gene.data).mean() < 0.2 and len(np.unique(lowest)) > len(cells) / 2:
        return "each cell is scaled by a factor of its own"
    return None


def _is_whole(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.rint(values)) < 2e-3
