"""A second simulator, in which any one condition can be set directly.

It shares nothing with `sp.sim`, and its amplification is Gamma where the estimator assumes log-normal.
"""

import numpy as np
import pandas as pd
from scipy import sparse, stats

import scsplice as sp


def draw(rng, mean_psi, *, rate=1.0, concentration=30.0, fold=1.0, molecules=3.0, umi=False, obs=None):
    """Return a MuData for cells x events `mean_psi`. `fold` scales each cell's expression."""
    shape = np.shape(mean_psi)
    psi = rng.beta(mean_psi * concentration, (1 - mean_psi) * concentration)
    expression = molecules * rng.lognormal(0, 1.2, shape[1]) * rng.lognormal(-0.18, 0.6, shape)
    captured = rng.poisson(expression * np.reshape(fold, (-1, 1)))
    included = rng.binomial(captured, psi)
    if umi:
        return sp.io.from_counts(included, captured - included, obs=obs, umi=True)
    rates = rate * rng.lognormal(-0.05, 0.3, (shape[0], 1))

    def reads(counts, junctions):
        return rng.poisson(rng.gamma(1.2 * counts, 1 / 1.2) * junctions * rates)

    mdata = sp.io.from_counts(reads(included, 2), reads(captured - included, 1), obs=obs)
    mdata["splicing"].obs["true_coverage_rate"] = rates[:, 0]
    return mdata


def two_groups(rng, n_cells=300, n_events=500, *, shift=0.0, changed=1.0, fold=1.0, share=0.5, **options):
    """Return groups "0" and "1". The latter holds `share` of the cells, and has Psi and expression changed."""
    second = np.arange(n_cells) >= round(n_cells * (1 - share))
    delta = shift * rng.choice([-1, 1], n_events) * (np.arange(n_events) < changed * n_events)
    mean = rng.uniform(0.2, 0.8, n_events) + (second[:, None] - 0.5) * delta
    obs = pd.DataFrame({"group": second.astype(int).astype(str)})
    mdata = draw(rng, mean, fold=np.where(second, fold, 1), obs=obs, **options)
    mdata["splicing"].var["delta"], mdata["splicing"].var["mean"] = delta, mean[0]
    return mdata


def thin(rng, adata, cells, keep=0.1):
    """Thin the flagged cells' reads in place."""
    for name in ("inclusion", "exclusion"):
        counts = sparse.csc_matrix(adata.layers[name], copy=True)
        counts.data = rng.binomial(counts.data, np.where(cells[counts.indices], keep, 1)).astype(np.int32)
        counts.eliminate_zeros()
        adata.layers[name] = counts


def follow(rng, adata, second):
    """Give `adata` a column `time` and a 15-neighbour graph that both follow a split of its cells."""
    import scanpy as sc

    adata.obs["time"] = (second + rng.random(adata.n_obs)) / 2
    adata.obsm["X_place"] = rng.normal(size=(adata.n_obs, 3)) + 6 * second[:, None] * [1, 0, 0]
    sc.pp.neighbors(adata, use="obsm.X_place", method="gauss", transformer="sklearn")


def intermediate(adata, edge=0.2):
    """Return the events whose plain mean Psi is `edge` away from 0 and 1, and that half of the cells show."""
    psi = sp.get.psi(adata)
    return psi.columns[((psi.mean() - 0.5).abs() <= 0.5 - edge) & (psi.notna().mean() >= 0.5)]


def spearman_pvalue(psi, values):
    """Test one event's observed Psi against a column, if it has ten cells and varies."""
    seen = psi.notna()
    return stats.spearmanr(psi[seen], values[seen]).pvalue if seen.sum() >= 10 and psi.nunique() > 1 else np.nan
