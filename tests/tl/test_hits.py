"""Expression beside hits, scores of signed events, and the ranking of regulators."""

import numpy as np
import pytest
from regulated_cells import N_EVENTS, SIGNS, regulated, signed
from scipy import stats

import scsplice as sp
from scsplice._core.container import set_modality


def test_score_follows_the_state_and_not_depth():
    mdata = regulated(n_cells=1000)
    sp.tl.score_events(mdata, signed(mdata))
    obs = mdata["splicing"].obs.dropna()
    assert obs["splicing_score"].corr(obs["state"]) > 0.8
    error = obs["splicing_score"] - np.polyval(np.polyfit(obs["state"], obs["splicing_score"], 3), obs["state"])
    for _, own in error.groupby(obs["cluster"].to_numpy()):
        assert abs(own.corr(np.log(obs["depth"]))) < 0.12


def test_score_is_exact_whatever_is_missing():
    rng, truth = np.random.default_rng(0), np.linspace(-0.2, 0.2, 60)
    psi = rng.uniform(0.3, 0.7, N_EVENTS) + truth[:, None] * SIGNS
    psi[:40, :15] = psi[20:, 25:] = psi[rng.random(psi.shape) < 0.3] = np.nan
    mdata = sp.io.from_psi(np.vstack([psi, [0.5] + [np.nan] * (N_EVENTS - 1)]))
    sp.tl.score_events(mdata, signed(mdata))
    np.testing.assert_allclose(mdata["splicing"].obs["splicing_score"], [*truth, np.nan], atol=1e-4)


def test_score_takes_one_groups_table():
    mdata = regulated()
    sp.tl.differential(mdata, "cluster")
    sp.tl.score_events(mdata, sp.get.results(mdata, "differential", group="0"))
    assert mdata["splicing"].obs["splicing_score"].corr(mdata["splicing"].obs["state"]) < -0.8
    for table, message in ((sp.get.results(mdata, "differential"), "no signed"), (sp.get.markers(mdata), "of one")):
        with pytest.raises(ValueError, match=message):
            sp.tl.score_events(mdata, table)


@pytest.mark.parametrize("seed", range(3))
def test_the_planted_regulator_comes_first(seed):
    mdata = regulated(seed)
    table = sp.tl.regulators(mdata, list(signed(mdata)), [*mdata["rna"].var_names[:30], "absent"], groupby="cluster")
    assert table.loc[table["pval_adj"] < 0.01, "gene"].tolist() == ["factor"] == [table["gene"][0]]
    assert table.set_index("gene")["score"].isna()["silent"]


def test_regulators_null():
    pvals = []
    for mdata in (regulated(seed, effect=0) for seed in range(3)):
        pvals += sp.tl.regulators(mdata, list(signed(mdata)), mdata["rna"].var_names, groupby="cluster")[
            "pval"
        ].tolist()
    assert 0.02 < np.mean(np.array(pvals) < 0.05) < 0.08


@pytest.mark.parametrize("n_donors", [None, 12])
def test_expression_is_told_from_splicing(n_donors):
    design = {"delta_psi": 0.4, "expression_fold": 4, "expression_share": 0.2, "n_donors": n_donors}
    mdata = sp.sim.simulate(n_cells=240, n_genes=200, n_groups=2, rng=0, **design)
    sp.tl.differential(mdata, "group")
    table = sp.get.results(mdata, "differential", group="1", expression=True).set_index("event")
    var = mdata["splicing"].var.query("not marker")
    verdicts = table["expression"][var.index].groupby(var["expression_changed"]).value_counts(normalize=True)
    assert verdicts[True, "steady"] == verdicts[True, "down"] == 0
    assert verdicts[False, "up"] + verdicts[False, "down"] < 0.05
    assert min(verdicts[True, "up"], verdicts[False, "steady"]) > 0.5  # The others are too scarce, and unclear.
    overall = sp.get.results(mdata, "differential", expression=True).set_index("event").dropna(subset="highest")
    sign = np.where(overall["highest"] == "1", 1, -1)
    np.testing.assert_allclose(sign * overall["expression_log2fc"], table["expression_log2fc"][overall.index])


def test_expression_is_welchs_test_of_shares_logged_or_not():
    mdata = regulated()
    set_modality(mdata, "rna", mdata["rna"][:, [1, *range(4, 12)]].copy())
    adata, counts = mdata["splicing"], mdata["rna"].X.toarray()
    adata.var["gene_name"] = "marker"
    sp.tl.differential(mdata, "cluster", groups="1")
    share, is_first = counts[:, 0] / counts.sum(axis=1), adata.obs["cluster"] == "1"
    for values in (counts, np.log1p(counts * 0.37)):
        mdata["rna"].X = values
        row = sp.get.results(mdata, "differential", group="1", expression=True).iloc[0]
        assert row["expression_log2fc"] == pytest.approx(
            np.log2(share[is_first].mean() / share[~is_first].mean()), 1e-4
        )
        test = stats.ttest_ind(share[is_first].astype(float), share[~is_first].astype(float), equal_var=False)
        assert np.log(row["expression_pval_adj"]) == pytest.approx(np.log(test.pvalue), 1e-3)
