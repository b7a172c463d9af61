import mudata
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from shaped_cells import as_rna, reads_of, thin_half

import scsplice as sp
from scsplice._math.components import _leading_eigenvectors


def explained(values, labels):
    values = pd.DataFrame(values)
    return (values.groupby(np.asarray(labels)).transform("mean").var() / values.var()).to_numpy()


@pytest.fixture
def mdata():
    """Two groups that differ in 60 events, crossed with a tenfold depth and with events that only half express."""
    rng, n_cells, n_events = np.random.default_rng(0), 480, 1100
    group, deep = np.arange(n_cells) % 2, np.arange(n_cells) % 4 < 2
    psi = np.tile(rng.uniform(0.2, 0.5, n_events), (n_cells, 1))
    psi[:, :60] += 0.45 * group[:, None]
    molecules = np.where(deep, 8, 0.8)[:, None] * (deep[:, None] | (np.arange(n_events) < 800))
    molecules[0] = 0
    obs = pd.DataFrame({"group": group, "deep": deep}, index=[f"cell_{n}" for n in range(n_cells)])
    return sp.io.from_counts(*reads_of(psi, molecules, rng), obs=obs)


@pytest.mark.parametrize("tool", ["pca", "ica"])
def test_components_follow_groups_and_not_depth(mdata, tool):
    getattr(sp.tl, tool)(mdata, 3)
    obs, scores = mdata["splicing"].obs, mdata["splicing"].obsm[f"X_psi_{tool}"]
    assert explained(scores, obs["group"])[0] > 0.7
    assert explained(scores, obs["deep"]).max() < 0.03
    means = pd.Series(scores[:, 0], obs.index).groupby([obs["deep"], obs["group"]]).mean().unstack()
    gaps = means[1] - means[0]
    assert gaps[False] / gaps[True] == pytest.approx(1, abs=0.25)
    np.testing.assert_allclose(scores[0], 0, atol=1e-4)
    assert (np.argsort(-np.abs(mdata["splicing"].varm[f"X_psi_{tool}_loadings"][:, 0]))[:40] < 60).all()


def test_settings_do_not_matter_and_results_survive_a_file(mdata, monkeypatch, tmp_path):
    first = sp.tl.pca(mdata, 2, copy=True)["splicing"].obsm["X_psi_pca"]
    monkeypatch.setattr(sp.settings, "n_jobs", 1)
    monkeypatch.setattr(sp.settings, "block_size", 50_000)
    sp.tl.pca(mdata, 2)
    mdata.write(tmp_path / "data.h5mu")
    np.testing.assert_allclose(mudata.read_h5mu(tmp_path / "data.h5mu")["splicing"].obsm["X_psi_pca"], first, atol=1e-5)


@pytest.mark.parametrize("rank", [2, 20, 400])
def test_krylov_solver_equals_svd(rank):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(600, rank)) / np.arange(1, rank + 1) ** 0.5).astype(np.float32)
    values, vectors = _leading_eigenvectors(lambda block: matrix @ (matrix.T @ block), 600, 5, rng)
    left, sizes, _ = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(values, sizes[:5] ** 2, rtol=1e-4)
    np.testing.assert_allclose(np.abs((vectors * left[:, :5]).sum(axis=0)), 1, atol=1e-4)


def test_complete_psi_gives_ordinary_components():
    rng = np.random.default_rng(0)
    psi = np.clip(0.5 + np.outer(rng.normal(size=50), rng.normal(0, 0.05, 30)) + rng.normal(0, 0.03, (50, 30)), 0, 1)
    scores = sp.tl.pca(sp.io.from_psi(psi), 100, copy=True)["splicing"].obsm["X_psi_pca"]
    assert scores.shape == (50, 30)
    assert abs(np.corrcoef(scores[:, 0], np.linalg.svd(psi - psi.mean(axis=0))[0][:, 0])[0, 1]) > 0.999


def test_the_papers_fill_finds_detection(mdata):
    sp.tl.ica(mdata, fill=100, events=mdata["splicing"].var_names[700:900])
    assert explained(mdata["splicing"].obsm["X_psi_ica"], mdata["splicing"].obs["deep"]).max() > 0.8


def test_other_embeddings_are_not_overwritten_and_empty_data_are_named(mdata):
    mdata["splicing"].obsm["X_pca"] = np.ones((480, 2))
    with pytest.raises(ValueError, match="did not write"):
        sp.tl.pca(mdata, key_added="X_pca")
    with pytest.raises(ValueError, match="No event varies"):
        sp.tl.pca(sp.io.from_psi(np.ones((20, 3))))


def test_non_de_genes_equal_scipy_and_choose_the_events():
    rng, group = np.random.default_rng(0), np.arange(90) % 3
    values = rng.poisson(1 + 6 * np.outer(group == 0, np.arange(30) < 10))
    values[:, 29] = 0
    obs = pd.DataFrame({"group": group}, index=as_rna(values).obs_names)
    var = pd.DataFrame({"gene_name": as_rna(values).var_names[::-1]})
    mdata = sp.io.from_psi(rng.random((90, 30)), obs=obs, var=var, expression=as_rna(values))
    table = sp.tl.non_de_genes(mdata, "group")
    expected = stats.kruskal(*(values[group == each, :29] for each in range(3))).pvalue
    np.testing.assert_allclose(table["pval"][:29], expected)
    assert table["non_de"].tolist() == [*(expected * 29 > 1), True]
    sp.tl.pca(mdata, 2, non_de="group")
    assert mdata["splicing"].varm["X_psi_pca_loadings"].any(axis=1).tolist() == table["non_de"][::-1].tolist()


def test_thinned_chen_cells_separate_by_type_and_not_by_half(chen):
    obs, (layers, half) = chen["splicing"].obs, thin_half(chen["splicing"], 0.1)
    mdata = sp.io.from_counts(*layers, obs=obs)
    sp.tl.pca(mdata, 10)
    sp.tl.ica(mdata)
    for scores in mdata["splicing"].obsm.values():
        assert explained(scores, obs["cluster"]).max() > 0.7
        assert explained(scores, obs["cell_type"]).max() > 0.3
        assert explained(scores, half).max() < 0.02
