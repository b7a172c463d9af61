"""Dense arrays to sparse ones. scipy's own way takes several times the time and the memory."""

import numpy as np
from numba import njit
from scipy import sparse


def sparse_from_dense(values: np.ndarray) -> sparse.csr_matrix | sparse.csc_matrix:
    """Compress an array along the axis in which it lies in memory."""
    if values.flags.f_contiguous and not values.flags.c_contiguous:
        return sparse_from_dense(values.T).T
    values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float16 else None)
    # The kernel always writes, to save a branch that could not be predicted, so it needs one spare place.
    size = sum(np.count_nonzero(rows != 0) for rows in np.array_split(values, values.size // 2**20 + 1))
    stored, columns = np.empty(size + 1, values.dtype), np.empty(size + 1, np.int32)
    indptr = _compress(values, stored, columns)
    return sparse.csr_matrix((stored[:size], columns[:size], indptr), shape=values.shape)


@njit(cache=True, nogil=True)
def _compress(values: np.ndarray, stored: np.ndarray, columns: np.ndarray) -> np.ndarray:
    indptr, n = np.zeros(len(values) + 1, np.int64), np.uint64(0)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            stored[n], columns[n] = values[row, column], column
            n += np.uint64(values[row, column] != 0)
        indptr[row + 1] = n
    return indptr
