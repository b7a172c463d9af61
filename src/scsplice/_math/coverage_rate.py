"""Reads per junction per molecule, from cells x genes reads and molecules and each gene's number of junctions."""

import numpy as np
from scipy import sparse


def ratio_of_sums(reads: sparse.csr_matrix, molecules: sparse.csr_matrix, n_junctions: np.ndarray) -> np.ndarray:
    """Divide all reads by all molecules, over the genes with at least one molecule in the cell."""
    present = molecules >= 1
    return _ratio(reads.multiply(present) @ np.ones(len(n_junctions)), molecules.multiply(present) @ n_junctions)


def mean_of_ratios(reads: sparse.csr_matrix, molecules: sparse.csr_matrix, n_junctions: np.ndarray) -> np.ndarray:
    """Average reads / molecules over junctions, for the genes whose median over cells is at least one molecule."""
    by_gene = molecules.tocsc()
    common = np.zeros(len(n_junctions))
    for gene in np.flatnonzero(2 * np.diff(by_gene.indptr) >= by_gene.shape[0]):
        common[gene] = np.median(by_gene[:, gene].toarray()) >= 1
    inverse = molecules.astype(np.float64)
    inverse.eliminate_zeros()
    inverse.data = 1 / inverse.data
    return _ratio(reads.multiply(inverse) @ common, (molecules > 0) @ (common * n_junctions))


def _ratio(reads: np.ndarray, opportunities: np.ndarray) -> np.ndarray:
    # A rate of 0 would make any read look like infinitely many molecules.
    return reads / np.where(reads > 0, opportunities, np.nan)
