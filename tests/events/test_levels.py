"""Results by locus and by gene, and the reasons for untested events."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from spliced_cells import rival_donors

import scsplice as sp
from scsplice._math import fdr


@pytest.fixture(scope="module")
def tested():
    mdata = rival_donors(np.random.default_rng(0), 60, n_cells=120, n_forms=5, molecules=2, changed=0.5)
    sp.pp.find_events(mdata)
    adata = mdata["splicing"]
    adata.obs["time"], adata.obsm["X_time"] = np.arange(120), np.arange(120.0)[:, None]
    sp.pp.gaussian_neighbors(mdata, use_rep="X_time", n_neighbors=10, key_added="neighbors")
    for tool in (sp.tl.differential, sp.tl.kruskal):
        tool(mdata, "group")
    sp.tl.trend(mdata, "time")
    sp.tl.autocorrelation(mdata)
    sp.tl.psix(mdata, use_rep="X_time", n_neighbors=20, rng=0)
    return mdata


@pytest.mark.parametrize("key", ["differential", "kruskal", "trend", "autocorrelation", "psix"])
@pytest.mark.parametrize(("level", "column"), [("locus", "locus"), ("gene", "gene_id")])
def test_levels_equal_simes_rule(tested, key, level, column):
    events, found = sp.get.results(tested, key), sp.get.results(tested, key, level=level).set_index(column)
    by_unit = events.dropna(subset="pval").groupby(column, observed=True)["pval"]
    expected = by_unit.agg(lambda pvals: stats.false_discovery_control(pvals).min())
    np.testing.assert_allclose(found.loc[expected.index, "pval"], expected)
    np.testing.assert_allclose(found.loc[expected.index, "pval_adj"], stats.false_discovery_control(expected))
    np.testing.assert_allclose(found.loc[expected.index, "event_pval"], by_unit.min())
    assert found["n_events"].to_dict() == events[column].value_counts().to_dict()
    assert found["pval"].dropna().is_monotonic_increasing


def test_groups_have_their_own_rows_and_a_subset_keeps_the_fdr_of_all(tested):
    both = sp.get.results(tested, "differential", group=["1", "0"], level="gene")
    one = sp.get.results(tested, "differential", group="1", level="gene")
    np.testing.assert_array_equal(both.loc[both["group"] == "1", "pval_adj"], one["pval_adj"])
    chosen = sp.get.results(tested, "differential", group="1", level="gene", events=one["event"][5])
    pd.testing.assert_frame_equal(chosen, one[5:6].reset_index(drop=True))
    sp.tl.waypoints(tested)
    with pytest.raises(ValueError, match="is for the tests"):
        sp.get.results(tested, "waypoints", level="gene")


@pytest.mark.parametrize("rate", [None, 5])
def test_loci_hold_the_null_under_eightfold_expression(rate):
    mdata = rival_donors(np.random.default_rng(0), 5000, n_cells=200, n_forms=6, molecules=1.5, fold=8, rate=rate)
    sp.pp.find_events(mdata)
    sp.tl.differential(mdata, "group")
    pvals = sp.get.results(mdata, "differential", level="locus")["pval"].dropna()
    assert len(pvals) > 4500
    assert (pvals < 0.05).mean() <= 0.06
    assert (pvals < 0.001).mean() <= 0.003


def test_an_untested_event_says_why():
    inclusion, exclusion = np.zeros((2, 40, 5), int)
    inclusion[:, 0], exclusion[::2, 0] = 3, 2
    inclusion[:5, 2] = exclusion[:5, 2] = inclusion[:, 3] = inclusion[:25, 4] = exclusion[:25:2, 4] = 1
    mdata = sp.io.from_counts(inclusion, exclusion, obs=pd.DataFrame({"group": np.repeat(["a", "b"], 20)}), umi=True)
    sp.pp.calculate_qc_metrics(mdata)
    assert mdata["splicing"].var["testable"].tolist() == [True, False, False, False, True]
    reasons = ["no reads", "too few cells", "one isoform only", "too few cells or replicates in a group"]
    for tool in ("differential", "kruskal"):
        getattr(sp.tl, tool)(mdata, "group")
        found = sp.get.results(mdata, tool).sort_values("event")["untested"]
        assert found.isna().tolist() == [True] + [False] * 4
        assert found[1:].tolist() == reasons
    assert sp.get.results(mdata, "kruskal", level="locus")["locus"][0] == "event_0"
    with pytest.raises(ValueError, match="No event has a gene"):
        sp.get.results(mdata, "kruskal", level="gene")


def test_weighted_rules_follow_their_definitions():
    pvals, weights = np.array([0.01, 0.04, np.nan, 0.3, 0.02]), np.array([1.0, 6, 9, 1, 2])
    # Ordered, the first unit has 0.01 with 1 of its weight of 8, 0.04 with 7, and 0.3 with all.
    np.testing.assert_allclose(fdr.simes(pvals, np.array([0, 0, 0, 0, 1]), weights), [0.04 * 8 / 7, 0.02])
    # The mean weight is 2.5, so the p-values become 0.025, 1 / 60, 0.75 and 0.025. None falls below its own.
    np.testing.assert_allclose(fdr.adjust(pvals, weights), [0.1 / 3, 0.04, np.nan, 0.75, 0.1 / 3])
