"""Add up many columns of sparse counts at a time, as the rest of a gene needs. Merging would visit each again."""

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core import columns
from scsplice._core.block import Columns
from scsplice._core.checks import MAX_COUNT
from scsplice._core.parallel import thread_map

_ENTRIES_PER_TASK, _MANY_ENTRIES = 4_000_000, 2**27
# Times a power of two, de Bruijn's number has six leading bits that tell which power it was.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_POWER = np.argsort(_DE_BRUIJN << np.arange(64, dtype=np.uint64) >> np.uint64(58)).astype(np.uint64)


def wide_sums(counts: sparse.csc_matrix, pick: sparse.csc_matrix) -> sparse.csc_matrix:
    """Return `counts @ pick`, for int32 counts and a matrix of ones, with no memory beside the result's.

    A result of over a gigabyte holds int16, if any two of its counts can be added as such.
    """
    given, picked, n_rows = Columns.of(counts), Columns.of(pick), counts.shape[0]
    runs = columns.runs(pick.T @ np.diff(given.indptr), _ENTRIES_PER_TASK)
    sizes = thread_map(lambda run: _sizes(given, picked, run.start, run.stop, n_rows), runs, "Sizing sums")
    indptr = np.cumsum(np.concatenate([[0], *sizes]))
    if indptr[-1] > MAX_COUNT:
        raise ValueError(
            f"These counts would have {indptr[-1]:,} entries, above the limit of {MAX_COUNT:,} in memory. "
            "Read them into a lazy store, with `store=`."
        )
    is_narrow = indptr[-1] > _MANY_ENTRIES and (pick.T @ _column_maxima(given)).max() < 2**14
    sums = Columns(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.int16 if is_narrow else np.int32))
    list(thread_map(lambda run: _fill(given, picked, run.start, run.stop, n_rows, sums), runs, "Adding up"))
    matrix = sparse.csc_matrix((sums.values, sums.rows, indptr.astype(np.int32)), (n_rows, pick.shape[1]))
    matrix.has_canonical_format = True
    return matrix


def _column_maxima(counts: Columns) -> np.ndarray:
    filled, maxima = np.flatnonzero(np.diff(counts.indptr)), np.zeros(len(counts.indptr) - 1, np.int64)
    maxima[filled] = np.maximum.reduceat(counts.values, counts.indptr[filled])
    return maxima


@njit(cache=True, nogil=True)
def _sizes(counts: Columns, pick: Columns, first: int, stop: int, n_rows: int) -> np.ndarray:
    sizes, last_seen_in = np.zeros(stop - first, np.int64), np.full(n_rows, -1, np.int32)
    for target in range(first, stop):
        size = 0
        for column in pick.rows[pick.indptr[target] : pick.indptr[target + 1]]:
            for row in counts.rows[counts.indptr[column] : counts.indptr[column + 1]]:
                size += last_seen_in[np.uint64(row)] != target
                last_seen_in[np.uint64(row)] = target
        sizes[target - first] = size
    return sizes


@njit(cache=True, nogil=True)
def _fill(counts: Columns, pick: Columns, first: int, stop: int, n_rows: int, sums: Columns) -> None:
    """Add into a dense column, and note its filled rows as bits, which give them back in order."""
    totals, filled, one = np.zeros(n_rows, np.int32), np.zeros(n_rows // 64 + 1, np.uint64), np.uint64(1)
    for target in range(first, stop):
        for column in pick.rows[pick.indptr[target] : pick.indptr[target + 1]]:
            for entry in range(np.uint64(counts.indptr[column]), np.uint64(counts.indptr[column + 1])):
                row = np.uint64(counts.rows[entry])
                totals[row] += counts.values[entry]
                filled[row >> np.uint64(6)] |= one << (row & np.uint64(63))
        at = np.uint64(sums.indptr[target])
        for word in range(len(filled)):
            bits, filled[word] = filled[word], 0
            while bits:
                lowest = bits & (~bits + one)
                row = np.uint64(64 * word) + _POWER[(lowest * _DE_BRUIJN) >> np.uint64(58)]
                sums.rows[at], sums.values[at], totals[row] = row, totals[row], 0
                bits, at = bits ^ lowest, at + one
