"""Tell what a matrix of expression holds, from its values."""

from typing import Any

import numpy as np
from scipy import sparse

from scsplice._math.census import MILLION

LARGEST_LOG = 25  # log2 of a million is 19.9.
CELLS_INSPECTED = 15


def guess_unit(matrix: Any) -> str:
    """Return ``tpm``, ``fpkm`` (or any multiple of TPM), ``counts``, ``normalized`` (scaled counts) or ``log``."""
    sums = np.asarray(matrix.sum(axis=1)).ravel()
    if matrix.min() < 0:
        return "log"
    if not len(filled := np.flatnonzero(sums > 0)):
        return "counts"
    rows = matrix[filled[:: -(-len(filled) // CELLS_INSPECTED)]]
    cells = [row[row > 0].astype(np.float64) for row in (rows.toarray() if sparse.issparse(rows) else rows)]
    sum_to_a_million = np.mean(np.abs(sums[filled] / MILLION - 1) < 0.01) >= 0.9
    # Most estimated counts are whole numbers too. TPM of a handful of genes may be so by chance.
    could_be_counts = not sum_to_a_million or max(map(len, cells)) >= 100
    if could_be_counts and np.median([np.mean(_is_whole(cell, 2e-3)) for cell in cells]) > 0.5:
        return "counts"
    if np.median([cell.max() for cell in cells]) < LARGEST_LOG:
        return "log"
    if np.mean([_has_steps(cell) for cell in cells]) > 0.5:
        return "normalized"
    return "tpm" if sum_to_a_million else "fpkm"


def _is_whole(values: np.ndarray, tolerance: float) -> np.ndarray:
    return (np.abs(values - np.rint(values)) < tolerance) & (values > 0.5)


def _has_steps(cell: np.ndarray) -> bool:
    """Tell whether low values are multiples of the lowest. Division by gene length would have blurred them."""
    step = cell.min()
    low = cell[cell < 20 * step] / step
    is_rounding = step < 0.5 and np.isclose(np.log10(step), np.rint(np.log10(step)))
    return bool(len(low) >= 20 and not is_rounding and np.mean(_is_whole(low, 0.05)) > 0.9)
