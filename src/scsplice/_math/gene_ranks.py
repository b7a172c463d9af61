"""Sums over the ranks of every gene within any set of cells. Each gene is sorted once, and its zeros never."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core.columns import runs
from scsplice._core.parallel import thread_map

_ENTRIES_PER_TASK = 200_000


class SortedGenes(NamedTuple):
    """Nonzero expression as CSC, with each gene's entries in ascending order of value."""

    indptr: np.ndarray
    cells: np.ndarray
    values: np.ndarray
    n_cells: int


def sort_genes(expression: sparse.csc_matrix) -> SortedGenes:
    """Sort a cells x genes matrix without stored zeros, in place."""
    cells = expression.indices.astype(np.int32, copy=False)
    genes = SortedGenes(expression.indptr.astype(np.int64), cells, expression.data, expression.shape[0])
    spans = runs(np.diff(genes.indptr), _ENTRIES_PER_TASK)
    list(thread_map(lambda span: _sort(genes, span.start, span.stop), spans, "Sorting genes"))
    return genes


@njit(cache=True, nogil=True)
def _sort(genes: SortedGenes, first: int, stop: int) -> None:
    for gene in range(first, stop):
        span = slice(genes.indptr[gene], genes.indptr[gene + 1])
        order = np.argsort(genes.values[span])
        genes.cells[span], genes.values[span] = genes.cells[span][order], genes.values[span][order]


@njit(cache=True, nogil=True, fastmath=True)
def rank_sums(genes: SortedGenes, cells: np.ndarray, weights: np.ndarray, square_weights: np.ndarray) -> tuple:
    """Rank each gene within `cells`, which have a row each in `weights`; ties get their mean rank.

    Returns the sums of rank x `weights` (genes x columns), of rank^2 x `square_weights`, and the second and third
    central moments times the number of cells. Ranks are counted from that of zero, so zeros add nothing.
    """
    n, n_genes = len(cells), len(genes.indptr) - 1
    row_of = np.full(genes.n_cells, -1, np.int32)
    row_of[cells] = np.arange(n)
    sums, square_sums = np.zeros((n_genes, weights.shape[1])), np.zeros((n_genes, square_weights.shape[1]))
    spread, third = np.zeros(n_genes), np.zeros(n_genes)
    rows, values = np.empty(n + 1, np.int32), np.empty(n + 1, genes.values.dtype)
    for gene in range(n_genes):
        n_nonzero = 0
        for entry in range(genes.indptr[gene], genes.indptr[gene + 1]):
            rows[n_nonzero], values[n_nonzero] = row_of[genes.cells[entry]], genes.values[entry]
            n_nonzero += rows[n_nonzero] >= 0  # In place of a branch, which could not be predicted.
        n_zero, n_negative = n - n_nonzero, 0
        while n_negative < n_nonzero and values[n_negative] < 0:
            n_negative += 1
        zero_rank = n_negative + (n_zero + 1) / 2
        zero_offset = zero_rank - (n + 1) / 2
        second_total, third_total = n_zero * zero_offset**2, n_zero * zero_offset**3
        total, square_total, start = sums[gene], square_sums[gene], 0
        while start < n_nonzero:
            stop = start + 1
            while stop < n_nonzero and values[stop] == values[start]:
                stop += 1
            rank = (start + stop + 1) / 2 + (n_zero if start >= n_negative else 0) - zero_rank
            second_total += (stop - start) * (rank + zero_offset) ** 2
            third_total += (stop - start) * (rank + zero_offset) ** 3
            for place in range(start, stop):
                row = np.uint32(rows[place])
                for column in range(len(square_total)):
                    square_total[column] += rank * rank * square_weights[row, column]
                for column in range(len(total)):
                    total[column] += rank * weights[row, column]
            start = stop
        spread[gene], third[gene] = second_total, third_total
    return sums, square_sums, spread, third


def kruskal_pvals(genes: SortedGenes, codes: np.ndarray) -> np.ndarray:
    """Return each gene's Kruskal-Wallis p-value over the cells with a code >= 0; NaN where all values tie."""
    from scipy.special import chdtrc

    cells = np.flatnonzero(codes >= 0).astype(np.int32)
    membership = (codes[cells, None] == np.unique(codes[cells])).astype(np.float64)
    sizes = membership.sum(axis=0)
    sums, _, spread, _ = rank_sums(genes, cells, membership - sizes / len(cells), np.empty((len(cells), 0)))
    statistic = (len(cells) - 1) * (sums**2 / sizes).sum(axis=1) / np.where(spread > 0, spread, np.nan)
    return chdtrc(len(sizes) - 1, statistic)
