"""Add up columns of sparse counts. scipy's product would leave the rows unsorted, and sorting costs far more."""

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core.block import Columns


def sum_columns(counts: sparse.csc_matrix, pick: sparse.csc_matrix) -> sparse.csc_matrix:
    """Return `counts @ pick`, for canonical int32 counts and a matrix of ones."""
    most = int(np.diff(counts.indptr)[pick.indices].sum(dtype=np.int64))
    rows, values = np.empty(most, np.int32), np.empty(most, np.int32)  # Unwritten pages cost no memory.
    indptr = _sum_columns(Columns.of(counts), Columns.of(pick), rows, values, counts.shape[0])
    return sparse.csc_matrix((values[: indptr[-1]], rows[: indptr[-1]], indptr), (counts.shape[0], pick.shape[1]))


@njit(cache=True, nogil=True)
def _sum_columns(counts: Columns, pick: Columns, rows: np.ndarray, values: np.ndarray, n_rows: int) -> np.ndarray:
    indptr, one = np.zeros(len(pick.indptr), np.int64), np.uint64(1)
    held_rows, held_values = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    for target in range(len(indptr) - 1):
        first = stop = np.uint64(indptr[target])
        for column in pick.rows[pick.indptr[target] : pick.indptr[target + 1]]:
            # Set the sum so far aside, and merge it with this column.
            held, n_held = np.uint64(0), stop - first
            entry, end = np.uint64(counts.indptr[column]), np.uint64(counts.indptr[column + 1])
            for at in range(n_held):
                held_rows[at], held_values[at] = rows[first + at], values[first + at]
            stop = first
            while held < n_held and entry < end:
                take_held, take_new = held_rows[held] <= counts.rows[entry], counts.rows[entry] <= held_rows[held]
                rows[stop] = min(held_rows[held], counts.rows[entry])
                values[stop] = held_values[held] * take_held + counts.values[entry] * take_new
                held, entry, stop = held + np.uint64(take_held), entry + np.uint64(take_new), stop + one
            for at in range(held, n_held):
                rows[stop], values[stop], stop = held_rows[at], held_values[at], stop + one
            for at in range(entry, end):
                rows[stop], values[stop], stop = counts.rows[at], counts.values[at], stop + one
        indptr[target + 1] = stop
    return indptr
