"""Census counts, lined up with the cells of `splicing` and the genes of events or junctions."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.columns import take
from scsplice._core.genes import match_genes
from scsplice._core.messages import missing_step
from scsplice._core.resolve import Data


class GeneMolecules(NamedTuple):
    """Molecules of the genes that some features lie in. Cells and genes that `rna` lacks hold zeros."""

    counts: sparse.csr_matrix  # Cells of `splicing` x genes
    genes: np.ndarray  # Each feature's column in `counts`
    matched: np.ndarray  # Features whose gene is in `rna`
    measured: np.ndarray  # Cells that are in `rna`
    outlier: np.ndarray  # Cells in which Census failed

    @property
    def usable(self) -> np.ndarray:
        """Cells whose molecules are known."""
        return self.measured & ~self.outlier

    def mean(self, cells: np.ndarray | bool = True) -> np.ndarray:
        """Return each feature's mean over the flagged cells in which Census worked; NaN where it has no gene."""
        usable = cells & self.usable
        means = self.counts.T @ usable.astype(np.float64) / (usable.sum() or np.nan)
        return np.where(self.matched, means[self.genes], np.nan)


def gene_molecules(data: Data, features: pd.DataFrame, *, at_least: float = 0) -> GeneMolecules:
    """Look up the Census counts for rows of `var` that name a gene. Those below `at_least` are left out."""
    rna = resolve.modality(data, keys.RNA)
    if keys.MRNA not in rna.layers:
        raise missing_step(f"layer {keys.MRNA!r} in 'rna'", "sp.pp.census(mdata)")
    rows = resolve.rows(resolve.splicing(data).obs_names, rna, "The 'rna' modality")
    positions = match_genes(features, rna.var)
    columns, genes = np.unique(positions, return_inverse=True)
    layer = rna.layers[keys.MRNA]
    if at_least and sparse.issparse(layer):  # Few values are left, so this comes before any copy.
        layer = _thresholded(layer.tocsr(), at_least)
    counts = take_rows(sparse.csr_matrix(take(layer, columns % rna.n_vars)), rows)
    counts.data[(counts.data < at_least) | (columns < 0)[counts.indices]] = 0
    counts.sort_indices()
    outlier = np.broadcast_to(rna.obs.get(keys.CENSUS_OUTLIER, False), rna.n_obs).astype(bool)
    return GeneMolecules(counts, genes, positions >= 0, rows >= 0, outlier[rows] & (rows >= 0))


def _thresholded(matrix: sparse.csr_matrix, least: float) -> sparse.csr_matrix:
    kept = np.flatnonzero(matrix.data >= least)
    return sparse.csr_matrix((matrix.data[kept], matrix.indices[kept], kept.searchsorted(matrix.indptr)), matrix.shape)


def take_rows(matrix: sparse.csr_matrix, rows: np.ndarray) -> sparse.csr_matrix:
    """Return a copy of the given rows, with zeros for -1."""
    taken = matrix[rows]
    if (rows < 0).any():
        taken.data[np.repeat(rows < 0, np.diff(taken.indptr))] = 0
    return taken
