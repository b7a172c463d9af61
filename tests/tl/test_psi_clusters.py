"""Clusters that were made from the Psi that is then tested."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from spliced_cells import GENE, amplified, expression, with_junctions

import scsplice as sp


def clustered(seed, n_genes, sizes=(300,), changed=0.0):
    """Return reads of some populations with Leiden's clusters of their Psi, and which events differ."""
    rng, population = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    psi, differs = rng.uniform(0.25, 0.75, n_genes), rng.random(n_genes) < changed
    mean = psi + (population[:, None] == rng.integers(len(sizes), size=n_genes)) * differs * 0.4 * np.sign(0.5 - psi)
    own = rng.beta(20 * mean, 20 * (1 - mean))
    rate = expression(rng, population < 0, n_genes, 3, 1) * rng.lognormal(0, 0.5, (len(population), 1))
    included, skipped = (amplified(rng, rng.poisson(rate * share), 3) for share in (own, 1 - own))
    introns = [(1, 999, included), (1100, 1999, included), (1, 1999, skipped)]
    mdata = with_junctions([(*span, rng.poisson(reads)) for *span, reads in introns], population > 0, umi=False)
    sp.pp.find_events(mdata)
    sp.tl.pca(mdata)
    adata = mdata["splicing"]
    sc.pp.neighbors(adata, use="obsm.X_psi_pca", method="gauss", transformer="sklearn")
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    return mdata, pd.Series(differs[adata.var["exon_start"] // GENE - 1], adata.var_names)


@pytest.fixture(scope="module")
def populations():
    return clustered(0, 300, sizes=(240, 120, 40), changed=0.2)


def test_cells_without_structure_give_no_hits():
    held_out, plain = [], []
    for seed in range(5):
        mdata, _ = clustered(seed, 800)
        sp.tl.differential(mdata, "leiden")
        sp.tl.differential(mdata, "leiden", made_from_psi=False, key_added="plain")
        held_out += sp.get.results(mdata, "differential")["pval"].dropna().tolist()
        plain += sp.get.results(mdata, "plain")["pval"].dropna().tolist()
    assert len(held_out) > 3800
    assert np.mean(np.array(held_out) < 0.05) <= 0.06
    assert np.mean(np.array(held_out) < 0.001) <= 0.003
    assert np.mean(np.array(plain) < 0.05) > 0.15


@pytest.mark.parametrize("test", [sp.tl.differential, sp.tl.kruskal])
def test_real_populations_are_found(populations, test, tmp_path):
    mdata, differs = populations
    mdata = test(mdata, "leiden", copy=True)
    table = sp.get.results(mdata, test.__name__).set_index("event").dropna(subset="pval")
    is_hit = table["pval_adj"] < 0.05
    assert is_hit[differs].mean() > 0.75
    assert is_hit[~differs].sum() <= 0.1 * is_hit.sum()
    np.testing.assert_allclose(table["pval_adj"], stats.false_discovery_control(table["pval"]))
    mdata.write(tmp_path / "saved.h5mu")


def test_named_clusters_are_recognised_and_other_columns_are_not(populations, caplog):
    mdata = populations[0].copy()
    obs = mdata["splicing"].obs
    obs["named"] = np.where(obs["leiden"] == obs["leiden"].iloc[-1], "rare", "common")
    obs["plate"] = np.arange(len(obs)) % 2
    sp.tl.differential(mdata, "plate")
    assert "made from Psi" not in caplog.text
    sp.tl.differential(mdata, "named", groups="rare", reference="common")
    assert "'named' was made from Psi" in caplog.text
    assert sp.get.results(mdata, "differential", group="rare")["delta_psi"].abs()[:5].min() > 0.25
    obs["scattered"] = np.arange(len(obs)) % 20 == 0
    with pytest.raises(ValueError, match="the others no longer find them"):
        sp.tl.differential(mdata, "scattered", made_from_psi=True)


def test_a_graph_of_psi_is_called_circular(populations):
    with pytest.warns(UserWarning, match="noise alone gives hits"):
        sp.tl.autocorrelation(populations[0], copy=True)
