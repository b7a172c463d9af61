import mudata
import numpy as np
import pytest
import scanpy as sc
from anndata import AnnData
from scipy.spatial.distance import cdist

import scsplice as sp
from scsplice._core import resolve
from scsplice._core.container import quiet_mudata
from scsplice._math import gaussian_graph


def embedded(n_cells=40, n_dimensions=3):
    rng = np.random.default_rng(0)
    rna = AnnData(rng.random((n_cells, 5)), obsm={"X_pca": rng.normal(size=(n_cells, n_dimensions))})
    rna.obs_names = [f"cell_{number}" for number in range(n_cells)]
    return sp.io.from_psi(rng.random((n_cells, 2)), expression=rna)


@pytest.mark.parametrize(("n_neighbors", "n_pcs"), [(None, None), (2, 2), (40, 1)])
def test_weights_follow_the_definition(n_neighbors, n_pcs):
    mdata = embedded()
    sp.pp.gaussian_neighbors(mdata, n_neighbors=n_neighbors, n_pcs=n_pcs)
    points = mdata["rna"].obsm["X_pca"][:, :n_pcs]
    distances = cdist(points, points)
    widths = np.sort(distances)[:, [(n_neighbors or 20) - 1]]
    expected = np.where(distances <= widths, np.exp(-((distances / widths) ** 2)), 0)
    np.testing.assert_allclose(resolve.graph(mdata, None).weights.toarray(), expected, atol=1e-10)


def test_default_stays_sparse_on_many_cells():
    mdata = embedded(4000, 2)
    sp.pp.gaussian_neighbors(mdata)
    assert mdata["rna"].obsp["connectivities"].nnz == 2_000_000


def test_identical_cells_and_the_order_of_rna_do_not_matter():
    mdata = embedded()
    mdata["rna"].obsm["X_pca"][:12] = 0
    reordered = mdata.copy()
    reordered.mod["rna"] = reordered["rna"][::-1].copy()
    graphs = [
        resolve.graph(sp.pp.gaussian_neighbors(each, n_neighbors=5, copy=True), None) for each in (mdata, reordered)
    ]
    first, second = (graph.weights.toarray() for graph in graphs)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first[:12].sum(axis=1), 5)


def test_a_graph_of_scanpy_is_never_replaced():
    mdata = embedded()
    sc.pp.neighbors(mdata["rna"], n_neighbors=5, use="obsm.X_pca", method="gauss")
    before = mdata["rna"].obsp["connectivities"].copy()
    with pytest.raises(ValueError, match="key_added='gaussian'"):
        sp.pp.gaussian_neighbors(mdata)
    sp.pp.gaussian_neighbors(mdata, key_added="gaussian")
    assert (mdata["rna"].obsp["connectivities"] != before).nnz == 0
    assert resolve.graph(mdata, "gaussian").weights.nnz == 40 * 20


def test_our_own_graph_is_replaced_after_a_round_trip(tmp_path):
    mdata = embedded()
    sp.pp.gaussian_neighbors(mdata)
    with quiet_mudata():
        mdata.write(tmp_path / "data.h5mu")
        mdata = mudata.read(tmp_path / "data.h5mu")
    sp.pp.gaussian_neighbors(mdata, n_neighbors=3)
    assert resolve.graph(mdata, None).weights.nnz == 40 * 3


def test_a_graph_in_splicing_that_rna_would_hide_is_pointed_out():
    mdata = embedded()
    mdata["splicing"].obsm["X_pca"] = mdata["rna"].obsm["X_pca"][:, :1]
    sp.pp.gaussian_neighbors(mdata)
    with pytest.warns(UserWarning, match="splicing:neighbors"):
        sp.pp.gaussian_neighbors(mdata, use_rep="splicing:pca", n_neighbors=4)
    assert resolve.graph(mdata, "splicing:neighbors").weights.nnz == 40 * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 41}, "from 2 to 40"),
        ({"n_neighbors": 1}, "from 2 to 40"),
        ({"n_pcs": 4}, "3 columns"),
        ({"use_rep": "X_umap"}, "sc.tl.umap"),
        ({"key_added": "a/b"}, "without '/'"),
    ],
)
def test_bad_options_change_nothing(options, message):
    mdata = embedded()
    with pytest.raises(ValueError, match=message):
        sp.pp.gaussian_neighbors(mdata, **options)
    assert not mdata["rna"].obsp
    assert not mdata["rna"].uns


def test_the_approximate_search_finds_nearly_all_neighbours():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(gaussian_graph.MOST_EXACT + 1, 20)) * 0.85 ** np.arange(20)
    points[:3] = points[3]
    rough = gaussian_graph.nearest_others(points, 15)
    found, distances = rough.indices.reshape(-1, 15), rough.data.reshape(-1, 15)
    assert (found != np.arange(len(points))[:, None]).all()
    exact = np.sort(cdist(points[:300], points))[:, 1:16]
    assert np.isclose(distances[:300], exact, atol=1e-3).mean() > 0.98
