import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from plain_cells import follow, two_groups
from scipy import sparse, stats

import scsplice as sp
from scsplice._core import block
from scsplice._math import geary


def test_scores_equal_the_published_ones(shared):
    def table(name):
        return pd.read_csv(shared / "chen" / name, sep="\t", index_col=0)

    psi, expected = table("published_psi_unique.tsv.gz").T, table("published_autocorrelation_k244.tsv")
    mdata = sp.io.from_psi(psi)
    mdata["splicing"].obsm["X_pca"] = table("cells.tsv").loc[psi.index, ["PC1", "PC2"]].to_numpy()
    sp.pp.gaussian_neighbors(mdata, n_neighbors=244)
    sp.tl.autocorrelation(mdata, method="geary", cell_norm=table("autocorrelation_cell_norm.tsv"), n_permutations=200)
    found = sp.get.results(mdata, "autocorrelation").set_index("event").loc[expected.index]
    np.testing.assert_allclose(found["score"], expected["C_score"], atol=1e-8)
    assert found["pval"].corr(expected["pval"], method="spearman") > 0.9


@pytest.fixture
def adata():
    rng = np.random.default_rng(0)
    adata = two_groups(rng, 150, 600, shift=0.38, changed=0.1)["splicing"]
    follow(rng, adata, (adata.obs["group"] == "1").to_numpy())
    return adata


def test_scores_equal_scanpy_on_the_observed_cells(adata):
    sp.tl.autocorrelation(adata, method="geary", cell_norm=False, n_permutations=10)
    best = sp.get.results(adata, "autocorrelation").head(5)
    for event, score in zip(best["event"], best["score"], strict=True):
        psi = sp.get.psi(adata, event)[event].to_numpy()
        seen = ~np.isnan(psi)
        assert score == pytest.approx(1 - sc.metrics.gearys_c(adata.obsp["connectivities"][seen][:, seen], psi[seen]))


def test_pvalues_are_calibrated_and_never_zero(adata):
    sp.tl.autocorrelation(adata, method="geary", n_permutations=500)
    pval, changed = adata.varm["autocorrelation"]["pval"], adata.var["delta"] != 0
    assert pval.min() == 1 / 501
    assert 0.02 < (pval[~changed] < 0.05).mean() < 0.08
    assert (pval[changed] < 0.05).mean() > 0.5


def test_the_null_is_that_of_plain_permutations():
    rng = np.random.default_rng(0)
    graph = sparse.random(40, 40, 0.2, format="csr", random_state=0)
    psi = np.where(rng.random(40) < 0.3, np.nan, rng.random(40).round(1))

    def score(values):
        seen = ~np.isnan(values)
        weights, own = graph.toarray()[seen][:, seen], values[seen]
        return 1 - (weights * (own[:, None] - own) ** 2).sum() / (2 * weights.sum() * own.var(ddof=1))

    plain = [score(rng.permutation(psi)) for _ in range(4000)]
    arguments = (block.from_psi(psi[:, None], np.arange(1)), np.zeros(40), np.ones(40), geary.pairs(graph))
    assert geary.scores(*arguments)[0] == pytest.approx(score(psi))
    assert stats.ks_2samp(geary.null_scores(*arguments, np.arange(40), 40_000, rng), plain).statistic < 0.03
