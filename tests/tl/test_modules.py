import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import scsplice as sp
from scsplice._math import modules as clustering


def planted(sizes, n_flat=30, n_cells=300, depth=3):
    """UMI counts along a time, with modules that rise, fall and peak."""
    rng = np.random.default_rng(0)
    time = rng.random(n_cells)
    shapes = np.column_stack([time, 1 - time, np.sin(np.pi * time) ** 2, np.full(n_cells, 0.5)])
    truth = np.repeat([0, 1, 2, -1], [*sizes, n_flat])
    molecules = rng.poisson(depth, (n_cells, len(truth)))
    included = rng.binomial(molecules, 0.2 + 0.6 * shapes[:, truth])
    adata = sp.io.from_counts(included, molecules - included, umi=True)["splicing"]
    adata.obs["time"], adata.obsm["X_pca"] = time, np.column_stack([time, rng.normal(0, 0.05, n_cells)])
    return adata, truth


@pytest.mark.parametrize("sizes", [(8, 7, 6), (150, 40, 6)])
@pytest.mark.parametrize("source", ["psix", "autocorrelation", "trend"])
def test_planted_modules_are_recovered(source, sizes):
    adata, truth = planted(sizes)
    if source == "psix":
        sp.tl.psix(adata, n_permutations=1000)
    elif source == "trend":
        sp.tl.trend(adata, "time")
        del adata.obsm["X_pca"]
    else:
        sp.pp.gaussian_neighbors(adata, n_neighbors=30)
        sp.tl.autocorrelation(adata)
    sp.tl.modules(adata)
    found = adata.varm["modules"]["module"].to_numpy()
    assert adjusted_rand_score(truth[truth >= 0], np.nan_to_num(found, nan=-1)[truth >= 0]) > 0.95
    assert np.nanmax(found) == 2
    assert (found[truth < 0] >= 0).sum() <= 3


def test_modules_are_recovered_from_sparse_cells():
    adata, truth = planted((12, 10, 8), n_flat=0, n_cells=10_000, depth=0.05)
    sp.tl.trend(adata, "time")
    sp.tl.modules(adata)
    np.testing.assert_array_equal(adata.varm["modules"]["module"], truth)

    sp.tl.psix(adata, n_permutations=1000)
    sp.tl.modules(adata, "psix")
    hits = adata.varm["psix"].query("pval_adj <= 0.05")
    assert (hits["score"] < 0).any()
    assert adata.varm["modules"]["module"][hits.index].notna().all()


def test_the_simulators_modules_are_recovered():
    adata = sp.sim.simulate(n_genes=300, trajectory=True, delta_psi=0.5, umi=True, rng=1)["splicing"]
    sp.tl.trend(adata, "pseudotime")
    sp.tl.modules(adata)
    truth, found = adata.var["module"], adata.varm["modules"]["module"]
    is_hit = (truth >= 0) & found.notna()
    assert is_hit.sum() >= 20
    assert adjusted_rand_score(truth[is_hit], found[is_hit]) > 0.85


def test_results_list_modules_by_size_after_a_round_trip(tmp_path):
    adata, _ = planted((6, 9, 3), n_flat=2)
    sp.tl.trend(adata, "time", key_added="along")
    sp.tl.modules(adata, fdr=1e-3)
    adata.write(tmp_path / "data.h5ad")
    table = sp.get.results(anndata.read_h5ad(tmp_path / "data.h5ad"), "modules")
    np.testing.assert_array_equal(table["module"], [0] * 9 + [1] * 6 + [-1] * 3 + [np.nan] * 2)
    assert table["correlation"][:9].is_monotonic_decreasing


@given(st.integers(0, 1000), st.floats(0.1, 1))
def test_correlation_is_pairwise_complete(seed, share):
    rng = np.random.default_rng(seed)
    values, stored = rng.integers(0, 5, (25, 6)) / 4, rng.random((25, 6)) < share
    values[:, 0] = 0.3
    expected = pd.DataFrame(np.where(stored, values, np.nan)).corr(min_periods=3).fillna(0).to_numpy(copy=True)
    np.fill_diagonal(expected, 1)
    matrix = sparse.csr_matrix((values[stored], np.nonzero(stored)), shape=values.shape)
    np.testing.assert_allclose(clustering.pairwise_correlation(matrix), expected, atol=1e-9)


def test_the_cut_follows_psixs_rules():
    # A tight and a loose branch, an event that joins both later, and a pair that stays apart.
    correlation = np.zeros((9, 9))
    for span, value in ((slice(7), 0.4), (slice(6), 0.6), (slice(3), 0.9), (slice(3, 6), 0.7), (slice(7, 9), 0.9)):
        correlation[span, span] = value
    np.fill_diagonal(correlation, 1)
    labels = clustering.cut_tree(correlation, 3, 0.3)
    assert clustering.describe(correlation, labels)["module"].tolist() == [1, 1, 1, 0, 0, 0, 0, -1, -1]
    assert len(set(clustering.join_alike(correlation, labels, 0.95)[:7])) == 2
    assert len(set(clustering.join_alike(correlation, labels, 0.6)[:7])) == 1


def test_no_hit_gives_no_module():
    adata, _ = planted((0, 0, 0))
    sp.tl.trend(adata, "time")
    sp.tl.modules(adata, fdr=1e-4)
    assert sp.get.results(adata, "modules")["module"].isna().all()
    with pytest.raises(ValueError, match="no module"):
        sp.pl.modules(adata)


def test_errors_name_the_remedy():
    adata, _ = planted((2, 2, 2))
    with pytest.raises(ValueError, match=r"sp\.tl\.psix"):
        sp.tl.modules(adata)
    sp.tl.waypoints(adata)
    sp.tl.psix(adata, n_permutations=0)
    for options, message in (
        ({"key": "waypoints"}, "Give a result of psix"),
        ({}, "with permutations"),
        ({"min_size": 1}, "between 2 and"),
    ):
        with pytest.raises(ValueError, match=message):
            sp.tl.modules(adata, **options)
    assert "modules" not in adata.varm


def test_the_plot_shows_each_modules_course_and_its_gaps():
    adata, _ = planted((9, 6, 0), n_flat=0)
    adata.obs["stage"] = np.where(adata.obs["time"] < 0.5, "early", "late")
    for name in ("inclusion", "exclusion"):
        adata.layers[name] = sparse.csc_matrix(adata.layers[name].multiply(adata.obs[["time"]].to_numpy() < 0.9))
    sp.tl.trend(adata, "time")
    sp.tl.modules(adata)
    ax = sp.pl.modules(adata)
    values = ax.images[0].get_array()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0 (9)", "1 (6)"]
    assert values.mask[:, -1].all()
    assert values[:9, 0].mean() < -1 < 1 < values[9:, 0].mean()
    by_stage = sp.pl.modules(adata, groupby="stage").images[0].get_array()
    np.testing.assert_allclose(by_stage, [[-1, 1]] * 9 + [[1, -1]] * 6)
