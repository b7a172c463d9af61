"""Census against scipy's gaussian_kde, on Trapnell's cells. An argument limits the number of cells."""

import sys

import anndata as ad
import numpy as np
import pandas as pd
from harness import SHARED, report, seconds
from scipy import sparse, stats

import scsplice as sp


def with_scipy(tpm):
    grid, molecules = np.arange(-10, 100) / 10, np.zeros_like(tpm)
    for cell, values in enumerate(tpm):
        kept = values[values > 0.1]
        logs = np.log10(kept)
        low = kept[logs <= grid[stats.gaussian_kde(logs)(grid).argmax()]]
        molecules[cell, values > 0.1] = kept * len(low) * kept.sum() / low.sum() / 1e6
    return molecules


if __name__ == "__main__":
    fpkm = pd.read_csv(SHARED / "trapnell/fpkm.tsv.gz", sep="\t", index_col=0)
    tpm = np.ascontiguousarray((fpkm / fpkm.sum() * 1e6).T)[: int(sys.argv[1]) if len(sys.argv) > 1 else None]
    expected = with_scipy(tpm)
    theirs = seconds(lambda: with_scipy(tpm), repeats=2, warm=False)
    for layout, rna in (("dense", ad.AnnData(tpm)), ("sparse", ad.AnnData(sparse.csr_matrix(tpm)))):
        ours = seconds(lambda rna=rna: sp.pp.census(rna))
        np.testing.assert_allclose(sparse.csr_matrix(rna.layers["mrna"]).toarray(), expected, rtol=1e-6)
        report(f"Census, {len(tpm)} cells, {layout}", ours, "scipy `gaussian_kde`", theirs, 30)
