"""Psix with p-values against scipy's Kruskal-Wallis test on Chen's cells, and its calibration."""

import argparse

import numpy as np
import pandas as pd
from harness import report, seconds
from scipy import sparse, stats

import scsplice as sp

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--events", type=int, help="use only this many events")
parser.add_argument("--shuffles", type=int, default=5)
options = parser.parse_args()

adata = sp.datasets.chen2016()["splicing"][:, : options.events].copy()
adata.obs["coverage_rate"] = 0.35
psi = sp.get.psi(adata)
clusters = [cells.to_numpy() for _, cells in psi.groupby(adata.obs["cluster"], observed=True)]

ours = seconds(lambda: sp.tl.psix(adata))
theirs = seconds(lambda: stats.kruskal(*clusters, nan_policy="omit"), warm=False)
report("`psix` with p-values", ours, "scipy's `kruskal`", theirs, 0.5)

tables = []
for seed in range(options.shuffles):
    adata.obsm["shuffled"] = np.random.default_rng(seed).permutation(adata.obsm["X_pca"])
    sp.tl.psix(adata, use_rep="shuffled", rng=seed)
    tables.append(adata.varm["psix"].dropna())
null = pd.concat(tables)


def thinned_null(seed):
    """Split the ES cells at random, move one half away in the embedding, and thin its reads tenfold."""
    rng, cells = np.random.default_rng(seed), adata[adata.obs["cluster"] == "ES"].copy()
    is_thinned = rng.random((cells.n_obs, 1)) < 0.5
    kept = np.where(is_thinned, 0.1, 1)
    for name in ("inclusion", "exclusion"):
        cells.layers[name] = sparse.csc_matrix(rng.binomial(cells.layers[name].toarray(), kept))
    cells.obs["coverage_rate"] *= kept[:, 0]
    cells.obsm["X_pca"] = rng.normal(10 * is_thinned, 1, (cells.n_obs, 2))
    sp.tl.psix(cells, n_neighbors=30, rng=seed)
    return cells.varm["psix"][sp.get.psi(cells).mean().between(0.2, 0.8)].dropna()


nulls = {
    "Shuffled cells, all events": null,
    "Shuffled cells, events in at most 25 cells": null.query("n_cells <= 25"),
    "Half of the ES cells thinned, intermediate events": pd.concat(map(thinned_null, range(options.shuffles))),
}
print("\n| Null | Tests | p < 0.05 | p < 0.01 | p < 0.001 |\n|---|---|---|---|---|")
for name, part in nulls.items():
    shares = " | ".join(f"{(part['pval'] < level).mean():.2%}" for level in (0.05, 0.01, 0.001))
    print(f"| {name} | {len(part):,} | {shares} |")
