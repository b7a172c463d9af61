"""Turn the fractional counts of an EM algorithm into whole ones. Rounding each alone would lose the small ones."""

import numpy as np
from numba import njit
from scipy import sparse


def whole_counts(values: sparse.csr_matrix, genes: np.ndarray) -> sparse.csr_matrix:
    """Round cells x transcripts up or down by lot, with the fraction as the chance. `genes` numbers each one's gene.

    A cell keeps its total of each gene, to less than one. A transcript keeps its total over the cells to a few counts,
    since its chance grows while it is owed some. Cells take their turns in a random order, so no group gains by that.
    """
    rng = np.random.default_rng(0)
    rounded = _rounded(values.indptr, values.indices, values.data, genes, rng.permutation(values.shape[0]), rng)
    counts = sparse.csr_matrix((rounded, values.indices.copy(), values.indptr.copy()), values.shape)
    counts.eliminate_zeros()
    return counts


@njit(cache=True, nogil=True)
def _rounded(
    indptr: np.ndarray,
    transcripts: np.ndarray,
    values: np.ndarray,
    genes: np.ndarray,
    order: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    counts, owed = values.astype(np.int32), np.zeros(len(genes))
    # For each gene in this cell: the sum of its fractions, of their variances, and of those times what is owed
    total, variance, pull = np.zeros((3, len(genes)))
    wheel = np.zeros(len(genes))
    for cell in order:
        entries = range(indptr[cell], indptr[cell + 1])
        for entry in entries:
            gene = genes[transcripts[entry]]
            total[gene], variance[gene], pull[gene], wheel[gene] = 0, 1e-12, 0, rng.random()
        for entry in entries:
            own, part = transcripts[entry], values[entry] - counts[entry]
            total[genes[own]] += part
            variance[genes[own]] += part * (1 - part)
            pull[genes[own]] += part * (1 - part) * min(max(owed[own], -0.5), 0.5)
        for entry in entries:
            own, part = transcripts[entry], values[entry] - counts[entry]
            gene, spare = genes[own], total[genes[own]] % 1
            # What one transcript's chance gains, the others lose, unless the gene's total is itself a fraction.
            level = pull[gene] / (variance[gene] + spare * (1 - spare))
            wheel[gene] += part + part * (1 - part) * (min(max(owed[own], -0.5), 0.5) - level)
            wins = wheel[gene] >= 1
            wheel[gene] -= wins
            counts[entry] += wins
            owed[own] += part - wins
    # Where most fractions are near 0 or 1, chances cannot grow enough. Such debts are settled within a cell's gene.
    giver = np.zeros(len(genes), np.int64)
    for cell in order:
        entries = range(indptr[cell], indptr[cell + 1])
        for entry in entries:
            giver[genes[transcripts[entry]]] = -1
        for entry in entries:
            own, best = transcripts[entry], giver[genes[transcripts[entry]]]
            if counts[entry] > values[entry] and (best < 0 or owed[own] < owed[transcripts[best]]):
                giver[genes[own]] = entry
        for entry in entries:
            own, best = transcripts[entry], giver[genes[transcripts[entry]]]
            if best >= 0 and owed[own] - owed[transcripts[best]] > 2 and rng.random() < values[entry] - counts[entry]:
                counts[entry], counts[best], giver[genes[own]] = counts[entry] + 1, counts[best] - 1, -1
                owed[own], owed[transcripts[best]] = owed[own] - 1, owed[transcripts[best]] + 1
    return counts
