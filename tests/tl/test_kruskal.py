import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from plain_cells import intermediate, thin, two_groups
from scipy import stats

import scsplice as sp

counts = arrays(np.int64, (18, 3), elements=st.integers(0, 5), fill=st.nothing())


@given(counts, counts)
def test_h_equals_scipy(inclusion, exclusion):
    groups = np.repeat(["a", "b", "c"], [9, 8, 1])
    mdata = sp.io.from_counts(inclusion, exclusion, obs=pd.DataFrame({"group": groups}))
    sp.tl.kruskal(mdata, "group", min_cells=2)
    found = sp.get.results(mdata, "kruskal").set_index("event")
    for event, psi in sp.get.psi(mdata).round(12).items():
        samples = [values for _, each in psi.groupby(groups) if len(values := each.dropna()) >= 2]
        is_testable = len(samples) > 1 and pd.concat(samples).nunique() > 1
        expected = stats.kruskal(*samples) if is_testable else (np.nan, np.nan)
        np.testing.assert_allclose(found.loc[event, ["statistic", "pval_textbook"]].astype(float), expected, atol=1e-7)
    assert not (found["pval"] < found["pval_textbook"]).any()


def test_chen_equals_the_reference(chen, shared):
    expected = pd.read_csv(shared / "chen/kruskal_from_counts.tsv", sep="\t", index_col=0)
    sp.tl.kruskal(chen, "cluster", min_share=0.5, min_groups=5, intermediate=0.05, key_added="paper")
    assert set(sp.get.results(chen, "paper").dropna(subset="pval")["event"]) == set(expected.index)
    sp.tl.kruskal(chen, "cluster")
    found = sp.get.results(chen, "kruskal").set_index("event").loc[expected.index]
    np.testing.assert_allclose(found[["statistic", "pval_textbook"]], expected, rtol=1e-8)


def assert_holds_the_null(tables, textbook_at_least):
    found = pd.concat(tables)
    tested = found.dropna(subset="pval")
    assert len(tested) >= 0.9 * len(found)
    assert (tested["pval"] < 0.05).mean() <= 0.055
    assert (tested["pval_textbook"] < 0.05).mean() > textbook_at_least


def test_thinned_reads_are_no_difference(chen):
    cells = chen["splicing"][chen["splicing"].obs["cluster"] == "ES"]
    cells = cells[:, intermediate(cells)]

    def trial(rng):
        adata = cells.copy()
        adata.obs["half"] = half = rng.permutation(adata.n_obs) % 2 == 1
        thin(rng, adata, half)
        sp.tl.kruskal(adata, "half")
        return sp.get.results(adata, "kruskal")

    assert_holds_the_null([trial(np.random.default_rng(seed)) for seed in range(10)], 0.15)


def test_an_expression_change_is_no_difference():
    def trial(seed):
        mdata = sp.sim.simulate(n_cells=2000, n_genes=240, n_groups=2, expression_fold=8, rng=seed)
        sp.tl.kruskal(mdata, "group")
        return sp.get.results(mdata, "kruskal", events=intermediate(mdata))

    assert_holds_the_null([trial(seed) for seed in range(10)], 0.4)


def test_without_counts_it_says_that_there_is_no_guard():
    source = two_groups(np.random.default_rng(0), 60, 20)
    mdata = sp.io.from_psi(sp.get.psi(source), obs=source["splicing"].obs)
    with pytest.warns(UserWarning, match="no guard"):
        sp.tl.kruskal(mdata, "group")
    found = sp.get.results(mdata, "kruskal")
    np.testing.assert_array_equal(found["pval"], found["pval_textbook"])


def test_a_test_of_no_event_says_so(caplog):
    sp.tl.kruskal(sp.sim.simulate(n_cells=12, n_genes=30, n_groups=2, rng=0), "group")
    assert "tested no event" in caplog.text
