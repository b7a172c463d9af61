"""Cells are aligned by name, and what is missing is named."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import scsplice as sp

TOOLS = {
    "kruskal": lambda data: sp.tl.kruskal(data, "kind"),
    "waypoints": lambda data: sp.tl.waypoints(data, "kind"),
    "modality": lambda data: sp.tl.modality(data, "kind", method="anchor"),
    "autocorrelation": lambda data: sp.tl.autocorrelation(data, method="geary", n_permutations=50),
    "differential": lambda data: sp.tl.differential(data, "kind"),
}


@pytest.fixture(scope="module")
def _clustered():
    mdata = sp.sim.simulate(n_cells=80, n_genes=60, n_groups=2, delta_psi=0.3, rng=0)
    rna = mdata["rna"]
    rna.obs["kind"] = mdata["splicing"].obs["group"].cat.rename_categories(["L2/3", "L5 @ 50%"])
    sc.pp.log1p(rna)
    sc.pp.pca(rna, 5)
    sc.pp.neighbors(rna, method="gauss")
    sp.tl.fit_technical(mdata)
    return mdata


@pytest.fixture
def mdata(_clustered):
    return _clustered.copy()


@pytest.mark.parametrize("tool", TOOLS)
def test_reordering_rna_alone_changes_nothing(mdata, tool):
    shuffled = mdata.copy()
    shuffled.mod["rna"] = shuffled["rna"][np.random.default_rng(0).permutation(80)].copy()
    for each in (mdata, shuffled):
        TOOLS[tool](each)
    pd.testing.assert_frame_equal(sp.get.results(mdata, tool), sp.get.results(shuffled, tool))


@pytest.mark.parametrize("tool", ["kruskal", "waypoints", "modality", "autocorrelation"])
def test_filtering_rna_alone_equals_filtering_everything(mdata, tool):
    keep = np.arange(80) % 3 > 0
    whole = mdata[keep].copy()
    mdata.mod["rna"] = mdata["rna"][keep].copy()
    for each in (mdata, whole):
        TOOLS[tool](each)
    pd.testing.assert_frame_equal(sp.get.results(mdata, tool), sp.get.results(whole, tool))


def test_conflicting_columns_need_a_prefix(mdata):
    mdata["splicing"].obs["kind"] = np.tile(["a", "b"], 40)
    with pytest.raises(ValueError, match="ambiguous"):
        sp.tl.waypoints(mdata, "kind")
    sp.tl.waypoints(mdata, "splicing:kind")
    assert list(sp.get.results(mdata, "waypoints")["group"].cat.categories) == ["a", "b"]


def test_a_stale_pulled_column_is_ignored(mdata):
    mdata.obs["rna:kind"] = "stale"
    mdata.obs["own"] = np.tile([10.0, 2.0], 40)
    sp.tl.waypoints(mdata, "rna:kind")
    sp.tl.waypoints(mdata, "own", key_added="own")
    assert set(sp.get.results(mdata, "waypoints")["group"]) == {"L2/3", "L5 @ 50%"}
    assert list(sp.get.results(mdata, "own")["group"].cat.categories) == ["2", "10"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda data: sp.tl.kruskal(data, "knid"), KeyError, "Did you mean 'kind'"),
        (lambda data: sp.tl.kruskal(data, "pseudotime"), ValueError, "continuous"),
        (lambda data: sp.tl.kruskal(data, "donor"), ValueError, "only one group"),
        (lambda data: sp.tl.kruskal(data, "kind", mask="reliable"), ValueError, "filter_molecules"),
        (lambda data: sp.tl.kruskal(data, "kind", mask="inclusion"), ValueError, "not boolean"),
        (lambda data: sp.tl.kruskal(data, "kind", key_added="a/b"), ValueError, "without '/'"),
        (lambda data: sp.tl.kruskal(data[:40], "kind"), ValueError, "view"),
        (lambda data: sp.tl.kruskal(data["rna"], "kind"), ValueError, "no layers"),
        (lambda data: sp.tl.modality(data, method="ancor"), ValueError, "must be one of"),
        (lambda data: sp.tl.trend(data, "kind"), ValueError, "numeric"),
        (lambda data: sp.tl.autocorrelation(data, neighbors_key="other"), ValueError, "sc.pp.neighbors"),
        (lambda data: sp.tl.psi(data, key_added="inclusion"), ValueError, "destroy"),
        (lambda data: sp.get.results(data, "kruskal"), ValueError, "sp.tl.kruskal"),
        (lambda data: sp.get.psi(data, "Gnee11"), KeyError, "Did you mean"),
    ],
)
def test_mistakes_are_named_and_change_nothing(mdata, call, error, message):
    before = repr(mdata), dict(mdata["splicing"].uns["scsplice"]["records"])
    with pytest.raises(error, match=message):
        call(mdata)
    assert (repr(mdata), mdata["splicing"].uns["scsplice"]["records"]) == before


def test_cells_that_do_not_match_are_an_error(mdata):
    mdata["rna"].obs_names = [f"other{number}" for number in range(80)]
    with pytest.raises(ValueError, match="shares no cell"):
        sp.tl.kruskal(mdata, "kind")


def test_copy_leaves_the_original(mdata):
    changed = sp.tl.kruskal(mdata, "kind", copy=True)
    assert "kruskal" in changed["splicing"].varm
    assert "kruskal" not in mdata["splicing"].varm
