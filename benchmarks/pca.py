"""`tl.pca` against scanpy's PCA of the inclusion counts, and its peak memory. Arguments: cells, events."""

import resource
import sys

import numpy as np
import scanpy as sc
from anndata import AnnData
from harness import report, seconds
from scipy import sparse

import scsplice as sp

n_cells, n_events = map(int, sys.argv[1:] or (100_000, 20_000))
N_COMPS, N_GROUPS, OBSERVED = 50, 10, 0.05


def make_counts(rng):
    """Fill the layers an event at a time, so that making them does not set the peak."""
    size, group = int(OBSERVED * n_cells), rng.integers(N_GROUPS, size=n_cells)
    cells, inclusion, exclusion = (np.empty((n_events, size), np.int32) for _ in range(3))
    for event in range(n_events):
        cells[event] = np.sort(rng.choice(n_cells, size, replace=False))
        reads = 1 + rng.poisson(4, size)
        inclusion[event] = rng.binomial(reads, rng.beta(8, 8, N_GROUPS)[group[cells[event]]])
        exclusion[event] = reads - inclusion[event]
    indptr, shape = np.arange(n_events + 1, dtype=np.int32) * size, (n_cells, n_events)
    return AnnData(
        shape=shape,
        layers={
            "inclusion": sparse.csc_matrix((inclusion.ravel(), cells.ravel(), indptr), shape),
            "exclusion": sparse.csc_matrix((exclusion.ravel(), cells.ravel().copy(), indptr), shape),
        },
    )


adata = make_counts(np.random.default_rng(0))
sp.tl.pca(adata, 2, events=adata.var_names[:20], min_cells=2)
ours = seconds(lambda: sp.tl.pca(adata, N_COMPS), repeats=1, warm=False)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
inclusion = AnnData(adata.layers["inclusion"].astype(np.float32).tocsr())
inclusion.X.eliminate_zeros()
theirs = seconds(lambda: sc.pp.pca(inclusion, N_COMPS), repeats=1, warm=False)
step = f"`tl.pca`, {n_cells:,} cells x {n_events:,} events, {N_COMPS} components"
report(step, ours, "`sc.pp.pca` of the inclusion counts", theirs, 1)
report(f"{step}: peak memory", peak, "limit", 4, 1, unit="GB")
