import numpy as np
import pandas as pd
import pytest
from census_cells import counts, known_molecules
from scipy import sparse, stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import scsplice as sp
from scsplice._core import store


def test_binary_share_gives_figure_2(chen, caplog):
    sp.tl.binary_share(chen)
    events = sp.get.results(chen, "binary_share").dropna(subset="binary_share")
    cells = chen["splicing"].obsm["binary_share"].query("total_reads > 0")
    assert len(events) == 1688
    assert events["binary_share"].corr(np.log10(1 + events["mean_reads"])) == pytest.approx(-0.9161, abs=1e-4)
    assert cells["binary_share"].corr(np.log10(cells["total_reads"])) == pytest.approx(-0.8276, abs=1e-4)
    assert "r = -0.916 per event, -0.828 per cell" in caplog.text


def test_binary_share_of_psi_alone_with_a_tolerance():
    mdata = sp.io.from_psi([[0.05, 1], [0.95, 1], [0.5, 0.9], [np.nan, 1]])
    sp.tl.binary_share(mdata, tolerance=0.05)
    np.testing.assert_allclose(sp.get.results(mdata, "binary_share")["binary_share"], [2 / 3, np.nan])
    np.testing.assert_allclose(mdata["splicing"].obsm["binary_share"]["binary_share"], [1, 1, 0, np.nan])
    with pytest.raises(ValueError, match="No event has a mean Psi"):
        sp.tl.binary_share(sp.io.from_psi([[1.0]]))


def test_table_1_p_values_follow_from_its_counts(shared):
    published = pd.read_csv(shared / "simulation/table1_published.tsv", sep="\t")
    psi, passes = np.full((16, 4, 700), np.nan), np.zeros((16, 4, 700), dtype=bool)
    for group, row in enumerate(published.itertuples()):
        psi[group, :, : row.total_exons] = 0.5
        psi[group, :, : row.bimodal_exons] = [[0], [0], [1], [1]]
        first = row.bimodal_exons - row.selected_bimodal
        passes[group, :, first : first + row.selected_exons] = True
    mdata = sp.io.from_psi(psi.reshape(64, -1), obs=pd.DataFrame({"group": np.arange(16).repeat(4)}))
    mdata["splicing"].layers["reliable"] = sparse.csc_matrix(passes.reshape(64, -1))
    table = sp.tl.bimodality_table(mdata, "group")
    np.testing.assert_allclose(table[["pval", "pval_adj"]], published[["p-val", "p-val (adj)"]], rtol=1e-9)


def test_table_1_counts_of_chen(chen):
    sp.tl.filter_reads(chen)
    table = sp.tl.bimodality_table(chen, "cluster", mask="enough_reads")
    assert table["n_cells"].tolist() == [217, 98, 104, 47, 22]
    assert table["n_events"].tolist() == [471, 430, 551, 381, 556]
    assert table["n_bimodal"].tolist() == [117, 108, 142, 116, 144]


def test_bimodality_table_equals_pandas():
    mdata = known_molecules()
    for first, name in enumerate(("inclusion", "exclusion")):  # Make the deepest events bimodal.
        reads = mdata["splicing"].layers[name].toarray()
        reads[np.arange(40) // 2 % 2 == first, -8:] = 0
        mdata["splicing"].layers[name] = sparse.csc_matrix(reads)
    groups = mdata["splicing"].obs["group"] = pd.Categorical(["alone", None, *["a", "b"] * 19])
    sp.tl.filter_reads(mdata, min_reads=2)
    table = sp.tl.bimodality_table(mdata, "group", mask="enough_reads").set_index("group")

    def bimodal(psi):
        return ((psi.quantile(0.25) <= 0.25) & (psi.quantile(0.75) >= 0.75)).sum()

    for name in groups.categories:
        before, after = (sp.get.psi(mdata, mask=mask)[groups == name] for mask in (None, "enough_reads"))
        before = before.loc[:, before.mean().between(0.2, 0.8) & (before.notna().mean() >= 0.5)]
        after = after[before.columns].loc[:, after.notna().mean() >= 0.5]
        found = table.loc[name, ["n_events", "n_bimodal", "n_selected", "n_selected_bimodal"]]
        assert found.tolist() == [before.shape[1], bimodal(before), after.shape[1], bimodal(after)]
    assert table["n_selected_bimodal"].sum() > 0
    with pytest.raises(ValueError, match="filter_molecules"):
        sp.tl.bimodality_table(mdata)


@pytest.fixture
def tested():
    mdata = known_molecules()
    pvals = np.random.default_rng(0).random(30) ** np.linspace(1, 8, 30)
    pvals[[3, 28]], pvals[20] = np.nan, 0.05
    store.write(mdata["splicing"], "kruskal", tool="kruskal", params={}, rank_by=["pval"], overall={"pval": pvals})
    sp.tl.filter_reads(mdata)
    return mdata, pvals


@pytest.mark.parametrize("groupby", [None, "group"])
def test_filter_scores_equal_scikit_learn(tested, groupby):
    mdata, pvals = tested
    passes = sp.get.psi(mdata, mask="enough_reads").notna()
    shares = [passes[::2].mean(), passes[1::2].mean()] if groupby else [passes.mean()]
    selected, pvals = (np.min(shares, axis=0) >= 0.5)[~np.isnan(pvals)], pvals[~np.isnan(pvals)]
    table = sp.tl.evaluate_filter(mdata, mask="enough_reads", groupby=groupby, thresholds=[0.3, 0.05, 0.01])
    for row in table.itertuples():
        hits = pvals <= row.threshold
        assert row.precision == pytest.approx(metrics.precision_score(hits, selected))
        assert row.recall == pytest.approx(metrics.recall_score(hits, selected))
        assert row.specificity == pytest.approx(metrics.recall_score(~hits, ~selected))
        assert row.accuracy == pytest.approx(metrics.accuracy_score(hits, selected))
        assert row.f1 == pytest.approx(metrics.f1_score(hits, selected))
        assert row.enrichment == pytest.approx(hits[selected].mean() / hits.mean())
        assert row.pval == pytest.approx(stats.fisher_exact(metrics.confusion_matrix(hits, selected), "greater").pvalue)
    np.testing.assert_allclose(table["pval_adj"], stats.false_discovery_control(table["pval"]))


def test_filters_are_compared_over_the_papers_thresholds(tested):
    mdata, _ = tested
    sp.tl.filter_reads(mdata, min_reads=300, key_added="strict")
    with pytest.warns(UserWarning, match="'strict' selects none"):
        table = sp.tl.evaluate_filter(mdata, mask=["enough_reads", "strict"])
    np.testing.assert_allclose(np.log10(table["threshold"]), np.tile(-1 - 0.05 * np.arange(81), 2))
    assert table.query("mask == 'strict'")["precision"].isna().all()


def test_evaluate_filter_names_bad_input(tested):
    mdata, _ = tested
    sp.tl.waypoints(mdata)
    for options, message in (
        ({"key": "autocorrelation"}, r"sp\.tl\.autocorrelation"),
        ({"key": "waypoints"}, "has no 'pval'"),
        ({"thresholds": [5]}, "thresholds"),
        ({}, "filter_molecules"),
    ):
        with pytest.raises(ValueError, match=message):
            sp.tl.evaluate_filter(mdata, **options)


def test_burst_regression_gives_the_papers_five_values(shared):
    logs = pd.read_csv(shared / "simulation/burst_regression_input.tsv", sep="\t", index_col=0)
    events = (10 ** logs[["size", "frequency", "read_counts"]] - 1).rename(columns={"read_counts": "mean_reads"})
    table = sp.tl.burst_regression(events.assign(binary_share=1 / (1 + np.exp(-logs["psi_binary"]))))
    np.testing.assert_allclose(table["r_squared"], [0.0427, 0.1137, 0.1874, 0.7873, 0.7898], atol=5e-5)
    assert (table["n_events"] == 619).all()


@pytest.fixture
def kinetics():
    rates = np.random.default_rng(1).uniform(0.5, 9, (50, 3))
    return pd.DataFrame(rates, index=[f"g{gene % 28}" for gene in range(50)], columns=["k_on", "k_off", "k_syn"])[::-1]


@pytest.mark.parametrize("trim", [0, 0.05])
def test_burst_regression_of_one_group_equals_scikit_learn(kinetics, trim):
    mdata = known_molecules()
    psi = sp.get.psi(mdata)[::2].set_axis(mdata["rna"].var_names, axis=1)
    events = pd.DataFrame({"binary": psi.isin([0, 1]).sum() / psi.count(), "reads": sum(counts(mdata))[::2].mean(0)})
    events = events.assign(mrna=mdata["rna"].layers["mrna"][::2].mean(axis=0))[psi.mean().between(0.2, 0.8)]
    events = events[events["mrna"].between(*events["mrna"].quantile([trim, 1 - trim]))]
    bursts = kinetics.assign(size=kinetics["k_syn"] / kinetics["k_off"]).groupby(level=0).mean()
    events = events.join(bursts, how="inner").query("0 < binary < 1")
    table = sp.tl.burst_regression(mdata, kinetics, groupby="group", group="L2/3", trim=trim).set_index("model")
    for model, column in (("size", "size"), ("frequency", "k_on"), ("reads", "reads")):
        x, y = np.log10(1 + events[[column]]), stats.logistic.ppf(events["binary"])
        assert table.loc[model, "r_squared"] == pytest.approx(LinearRegression().fit(x, y).score(x, y))


def test_burst_regression_names_bad_input(kinetics):
    mdata = known_molecules()
    for table, error, message in (
        (None, ValueError, "table of `kinetics`"),
        (kinetics.drop(columns="k_on"), KeyError, "'size', 'frequency'"),
        (np.log(kinetics), ValueError, "negative"),
        (kinetics.astype(str), ValueError, "text"),
        (kinetics.reset_index(), ValueError, "genes are in `kinetics`"),
        (kinetics[:7], ValueError, "needs 8"),
    ):
        with pytest.raises(error, match=message):
            sp.tl.burst_regression(mdata, table)


def test_dataset_summary_gives_table_2(chen, song):
    row = sp.tl.dataset_summary(chen).iloc[0]
    assert row[["n_cells", "n_events"]].tolist() == [488, 3442]
    assert row["reads_per_event"] == pytest.approx(3.881, abs=1e-3)
    assert sp.tl.dataset_summary(song, "cell_type")[["reads_per_event", "median_mrna"]].isna().all(axis=None)


def test_dataset_summary_per_group_equals_pandas():
    mdata = sp.pp.coverage_rate(known_molecules(), copy=True)
    psi, totals = sp.get.psi(mdata)[1::2], mdata["rna"].obs["total_mrna"][1::2]
    counted = psi.mean().between(0.3, 0.7) & (psi.notna().mean() >= 0.6)
    mdata.mod["rna"] = mdata["rna"][::-1].copy()
    row = sp.tl.dataset_summary(mdata, "group", intermediate=0.3, min_share=0.6).set_index("group").loc["L5"]
    assert row["n_events"] == counted.sum()
    assert row["reads_per_event"] == pytest.approx(sum(counts(mdata))[1::2, counted].mean())
    assert row["binary_share"] == pytest.approx(psi.isin([0, 1]).sum()[counted].sum() / psi.count()[counted].sum())
    assert row["median_mrna"] == totals.median()
    assert row["median_coverage_rate"] == mdata["splicing"].obs["coverage_rate"][1::2].median()
