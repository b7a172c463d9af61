import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from census_cells import counts, known_molecules
from matplotlib.colors import to_hex

import scsplice as sp


@pytest.fixture
def mdata():
    mdata = sp.pp.coverage_rate(known_molecules(), copy=True)
    mdata["splicing"].obs["pseudotime"] = np.linspace(0, 1, 40)
    sp.tl.filter_molecules(mdata)
    yield mdata
    plt.close("all")


def points(ax, layer=0):
    return np.asarray(ax.collections[layer].get_offsets())


@pytest.mark.parametrize(("per", "reads"), [("event", "mean_reads"), ("cell", "total_reads")])
def test_binary_share_draws_the_tools_table(mdata, per, reads):
    unstored = points(sp.pl.binary_share(mdata, per=per))
    assert not mdata["splicing"].varm
    sp.tl.binary_share(mdata)
    table = (mdata["splicing"].varm if per == "event" else mdata["splicing"].obsm)["binary_share"].dropna()
    np.testing.assert_allclose(unstored, table[[reads, "binary_share"]])
    sp.tl.binary_share(mdata, intermediate=0.45)
    assert not np.array_equal(points(sp.pl.binary_share(mdata, per=per)), unstored)
    assert "observed" in sp.pl.binary_share(sp.io.from_psi(sp.get.psi(mdata)), per=per).get_xlabel()


def test_census_marks_outliers_and_uses_scanpys_colours(mdata):
    mdata["rna"].obs.loc["c0", ["total_mrna", "census_outlier"]] = 1e6, True
    mdata["rna"].obs.loc["c2", "total_mrna"] = 0
    mdata["splicing"].uns["group_colors"] = ["#112233", "#445566"]
    ax = sp.pl.census(mdata, "group")
    np.testing.assert_allclose(points(ax)[:, 1], mdata["rna"].obs["total_mrna"][4::2])
    assert to_hex(ax.collections[0].get_facecolor()[0]) == "#112233"
    assert points(ax, -1)[:, 1].tolist() == [1e6]
    assert "no value: 1" in ax.get_title()
    assert len(points(sp.pl.census(mdata["rna"]))) == 38


def test_coverage_rate_draws_on_the_given_axes(mdata):
    ax = plt.subplots()[1]
    assert sp.pl.coverage_rate(mdata, ax=ax) is ax
    np.testing.assert_allclose(points(ax)[:, 1], mdata["splicing"].obs["coverage_rate"])


def test_molecules_and_reads_are_means_over_the_same_cells(mdata):
    expected = np.column_stack([mdata["rna"].layers["mrna"][10:].mean(axis=0), sum(counts(mdata))[10:].mean(axis=0)])
    mdata.mod["rna"] = mdata["rna"][:9:-1].copy()
    np.testing.assert_allclose(points(sp.pl.molecules_vs_reads(mdata, intermediate=0)), expected)


def test_pseudotime_tells_filtered_from_unobserved_cells(mdata):
    psi, kept = (sp.get.psi(mdata, "e22", mask=mask)["e22"] for mask in (None, "reliable"))
    ax = sp.pl.pseudotime(mdata, "e22", mask="reliable", groupby="group")
    np.testing.assert_allclose(points(ax, 0)[:, 1], psi[kept.isna()].dropna())
    np.testing.assert_allclose(points(ax, 1)[:, 1], kept.dropna())
    assert len(set(ax.collections[0].get_facecolor()[0, :3])) == 1
    assert len(ax.lines[0].get_xdata()) == psi.isna().sum() > 0
    assert max(ax.lines[0].get_ydata()) < 0
    assert f"filter {kept.corr(mdata['splicing'].obs['pseudotime'], method='spearman'):.2f}" in ax.get_title()
    assert "undefined (0 cells)" in sp.pl.pseudotime(mdata, "e0", mask="reliable").get_title()


def test_qq_and_filter_scores(mdata):
    sp.tl.kruskal(mdata, "group")
    pvals = sp.get.results(mdata, "kruskal")["pval"].dropna().sort_values()
    uniform = np.arange(1, len(pvals) + 1) / (len(pvals) + 1)
    np.testing.assert_allclose(10 ** -points(sp.pl.qq(mdata), -1), np.column_stack([uniform, pvals]))
    table = sp.tl.evaluate_filter(mdata, thresholds=[0.2, 0.5])
    np.testing.assert_allclose(sp.pl.evaluate_filter(table, "f1").lines[0].get_xydata(), table[["threshold", "f1"]])


def test_bars_have_the_tables_values(mdata):
    def lengths(ax):
        return [bar.get_width() for bar in ax.patches]

    table = sp.tl.bimodality_table(mdata, "group").assign(
        bimodal_share=[0.3, 0.2], selected_bimodal_share=[0.1, np.nan]
    )
    assert lengths(sp.pl.bimodality_table(table)) == [30, 20, 10, 0]
    table = pd.concat([sp.tl.dataset_summary(mdata), sp.tl.dataset_summary(mdata, "group")])
    assert lengths(sp.pl.dataset_summary(table)) == [*table["n_observed_events"], *table["n_events"]]
    table = pd.DataFrame({"model": ["size", "reads"], "r_squared": [0.1, 0.8], "n_events": 20})
    assert lengths(sp.pl.burst_regression(table)) == [0.1, 0.8]


@pytest.mark.parametrize(
    ("plot", "step"),
    [
        ("census", "pp.census"),
        ("coverage_rate", "pp.coverage_rate"),
        ("molecules_vs_reads", "expression="),
        ("qq", "tl.differential"),
        ("bimodality_table", "tl.bimodality_table"),
    ],
)
def test_a_missing_step_is_named(plot, step):
    with pytest.raises(ValueError, match=step):
        getattr(sp.pl, plot)(sp.io.from_counts([[1]], [[1]]))
