import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgba
from plotted_cells import gene_cells

import scsplice as sp
from scsplice._core.resolve import Groups
from scsplice.pl._colors import MISSING
from scsplice.pl._heatmap import _columns


def pixels(ax):
    return ax.images[0].get_array().filled(np.nan)


def test_cells_follow_group_then_order_and_missing_is_grey():
    mdata = gene_cells()
    obs = mdata["splicing"].obs
    obs.loc["cell0", "time"] = obs.loc["cell1", "group"] = np.nan
    ax = sp.pl.heatmap(mdata, "Nrxn1", groupby="group", order_by="time")
    expected = sp.get.psi(mdata).loc[obs.dropna().sort_values(["group", "time"]).index].T.to_numpy()
    np.testing.assert_array_equal(pixels(ax), expected)
    colors = ax.images[0].to_rgba(ax.images[0].get_array())
    np.testing.assert_array_equal((colors == to_rgba(MISSING)).all(axis=2), np.isnan(expected))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "L2/3", "c"]


def test_binned_columns_average_observed_cells_of_one_group():
    group = np.repeat(["low", "unseen", "single", "high"], [3001, 2000, 1, 2999])
    psi = pd.Series(group).map({"low": 0.2, "single": 0.5, "high": 0.9}).to_numpy(copy=True)
    psi[:3000:2] = np.nan
    obs = pd.DataFrame({"group": pd.Categorical(group, pd.unique(group))})
    row = pixels(sp.pl.heatmap(sp.io.from_psi(psi[:, None], obs=obs), groupby="group"))[0]
    assert len(row) < 700
    np.testing.assert_array_equal(pd.unique(row.round(9)), [0.2, np.nan, 0.5, 0.9])


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.integers(1, 9))
def test_columns_are_full_ordered_and_within_a_group(codes, per_column):
    codes = np.array(codes)
    cells = np.argsort(codes, kind="stable")
    columns, edges = _columns(cells, Groups(codes, list("abcd")), per_column)
    assert ((edges[codes] <= columns) & (columns < edges[codes + 1])).all()
    assert (np.diff(columns[cells]) >= 0).all()
    assert set(np.bincount(columns, minlength=edges[-1])) <= set(range(1, per_column + 1))


def test_default_events_are_variable_and_well_observed():
    psi = pd.DataFrame({"flat": [0.5] * 20, "wide": [0.1, 0.9] * 10, "mid": [0.4, 0.6] * 10, "rare": np.nan})
    psi.loc[:1, "rare"] = [0, 1]
    ax = sp.pl.heatmap(sp.io.from_psi(psi), n_events=1)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["wide"]


def test_default_events_are_hits_of_the_test_on_the_same_column():
    mdata = gene_cells()
    mdata["splicing"].obs["half"] = mdata["splicing"].obs["time"] > 0.5
    sp.tl.kruskal(mdata, "half")
    sp.tl.kruskal(mdata, "group", key_added="by_group")
    ax = sp.pl.heatmap(mdata, groupby="group", n_events=1)
    assert "by_group" in ax.get_title()
    assert sp.get.results(mdata, "by_group")["type"][0] in ax.get_yticklabels()[0].get_text()


def test_mask_hides_observations():
    mdata = gene_cells()
    sp.tl.filter_reads(mdata)
    expected = sp.get.psi(mdata, mask="enough_reads").T
    assert expected.count().sum() < sp.get.psi(mdata).count().sum()
    np.testing.assert_array_equal(pixels(sp.pl.heatmap(mdata, "G1", mask="enough_reads")), expected)


def test_distributions_are_histograms_per_group():
    mdata = gene_cells()
    psi, group = sp.get.psi(mdata), mdata["splicing"].obs["group"]
    shares = pixels(sp.pl.psi_distributions(mdata, "Nrxn1", groupby="group", groups=["c", "a"], n_bins=4))
    for row, event in zip(shares, psi[group != "L2/3"].mean().sort_values(ascending=False).index, strict=True):
        counts = [np.histogram(psi.loc[group == name, event].dropna(), 4, (0, 1))[0] for name in "ca"]
        np.testing.assert_allclose(row, np.concatenate([each / each.sum() for each in counts]))


def test_distributions_choose_deep_intermediate_events():
    mdata = sp.io.from_counts([[2, 20, 900]] * 3, [[1, 30, 0]] * 3)
    ax = sp.pl.psi_distributions(mdata, n_events=1)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["event_1"]


@pytest.mark.parametrize("plot", [sp.pl.heatmap, sp.pl.psi_distributions])
def test_nothing_to_draw_is_an_error_and_leaves_no_figure(plot):
    with pytest.raises(ValueError, match="No event"):
        plot(sp.io.from_counts([[0], [0]], [[0], [0]]))
    with pytest.raises(ValueError, match="empty"):
        plot(gene_cells(), [])
    assert not plt.get_fignums()


def test_events_that_are_no_hits_have_grey_names():
    mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.5, rng=0)
    sp.tl.differential(mdata, "group")
    hits = set(sp.get.results(mdata, "differential").query("pval_adj < 0.05")["gene_name"])
    labels = sp.pl.heatmap(mdata, groupby="group").get_yticklabels()
    assert 0 < len(hits) < len(labels)
    assert {label.get_text().split()[0] for label in labels if label.get_color() == "black"} == hits
