import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from shaped_cells import as_rna, reads_of, thin_half

import scsplice as sp

KEY = "correlated_genes"


def table_of(mdata, *events, **options):
    sp.tl.correlated_genes(mdata, *events, **options)
    return sp.get.results(mdata, KEY)


@pytest.fixture
def mdata():
    rng = np.random.default_rng(0)
    psi, values = rng.random((60, 6)), rng.lognormal(3, 1, (60, 8))
    values[:, 0], values[:, 7] = 100 * psi[:, 2], 0
    psi[rng.random(psi.shape) < 0.3] = np.nan
    psi[:, 4], psi[:, 5] = np.nan, 1
    obs = pd.DataFrame({"group": ["a", "b"] * 30}, index=as_rna(values).obs_names)
    return sp.io.from_psi(psi, obs=obs, expression=as_rna(values))


def test_equals_scipy_without_counts(mdata):
    table, psi, values = table_of(mdata), sp.get.psi(mdata), mdata["rna"].to_df()
    tested = table.dropna(subset="score")
    expected = [stats.spearmanr(psi[row.event], values[row.gene], nan_policy="omit") for row in tested.itertuples()]
    np.testing.assert_allclose(tested[["score", "pval"]], expected, atol=1e-12)
    np.testing.assert_allclose(tested["pval_adj"], stats.false_discovery_control(tested["pval"]))
    assert len(tested) == 4 * 7
    assert table.loc[0, ["event", "gene"]].tolist() == ["event_2", "gene_0"]
    assert table.tail(2)[["event", "n_cells"]].values.tolist() == [["event_5", 60], ["event_4", 0]]


@given(st.integers(0, 10_000), st.booleans())
def test_score_equals_scipy_with_ties_zeros_and_negatives(seed, as_sparse):
    rng = np.random.default_rng(seed)
    values = rng.integers(-2, 4, (40, 3)) * (rng.random((40, 3)) < 0.7)
    mdata = sp.io.from_counts(rng.poisson(1, (40, 2)), rng.poisson(1, (40, 2)), expression=as_rna(values))
    if as_sparse:
        mdata["rna"].X = sparse.csr_matrix(mdata["rna"].X)
    table, psi, values = table_of(mdata), sp.get.psi(mdata), mdata["rna"].to_df()
    expected = np.array([stats.spearmanr(psi[r.event], values[r.gene], nan_policy="omit") for r in table.itertuples()])
    np.testing.assert_allclose(table["score"], expected[:, 0], atol=1e-12)
    assert (table["pval"] >= expected[:, 1] - 1e-12).all()


def test_one_odd_cell_is_no_hit():
    lone = np.eye(30, 1)
    row = table_of(sp.io.from_psi(lone, expression=as_rna(lone))).iloc[0]
    assert row["score"] == pytest.approx(1)
    assert row["pval"] > 0.1 / 30


def test_cells_are_matched_by_name_and_group(mdata):
    psi, values = sp.get.psi(mdata)["event_0"], mdata["rna"].to_df()["gene_1"]
    mdata.mod["rna"] = mdata["rna"][:9:-1].copy()
    row = table_of(mdata, "event_0", genes="gene_1", groupby="group", group="a").iloc[0]
    assert row["score"] == pytest.approx(stats.spearmanr(psi[10::2], values[10::2], nan_policy="omit").statistic)
    assert len(sp.get.results(mdata, KEY, group="a")) == 1
    with pytest.raises(KeyError, match="group"):
        sp.get.results(mdata, KEY, group="b")


def test_results_follow_subsetting_and_files(mdata, tmp_path):
    table = table_of(mdata, ["event_3", "event_2", "event_4"])
    mdata.write(tmp_path / "data.h5mu")
    pd.testing.assert_frame_equal(sp.get.results(mudata.read_h5mu(tmp_path / "data.h5mu"), KEY), table)
    expected = table.query("event == 'event_2'").reset_index(drop=True)
    pd.testing.assert_frame_equal(sp.get.results(mdata["splicing"][:, [2, 0]].copy(), KEY), expected)
    pd.testing.assert_frame_equal(sp.get.results(mdata, KEY, events="event_2"), expected)
    assert sp.get.results(mdata, KEY, events="event_0").empty


def test_most_variable_keeps_the_upper_tail():
    rng = np.random.default_rng(0)
    values = 2 ** rng.normal(8, np.where(np.arange(50) == 3, 3, 1), (80, 50))
    mdata = sp.io.from_psi(rng.random((80, 1)), expression=as_rna(values))
    assert table_of(mdata, most_variable=True)["gene"].tolist() == ["gene_3"]


def test_bad_input_is_named_and_writes_nothing(mdata):
    with pytest.raises(KeyError, match="gene_1"):
        sp.tl.correlated_genes(mdata, genes=["gene1"])
    with pytest.raises(ValueError, match="both `groupby` and `group`"):
        sp.tl.correlated_genes(mdata, groupby="group")
    with pytest.raises(ValueError, match="0 events"):
        sp.tl.correlated_genes(mdata, [])
    mdata["rna"].X[0, 0] = np.nan
    with pytest.raises(ValueError, match="missing or infinite"):
        sp.tl.correlated_genes(mdata)
    assert not mdata["splicing"].varm


def textbook(table):
    freedom = table["n_cells"] - 2
    return 2 * stats.t.sf(table["score"].abs() * np.sqrt(freedom / (1 - table["score"] ** 2)), freedom)


def test_genes_that_follow_depth_or_coverage_are_no_hits_but_planted_ones_are():
    rng, n_cells, n_events = np.random.default_rng(0), 1500, 40
    depth, own = rng.lognormal(0, 0.8, (n_cells, 1)), rng.lognormal(0, 0.8, (n_cells, n_events))
    state, psi = rng.normal(size=(n_cells, 1)), np.tile(rng.uniform(0.1, 0.3, n_events), (n_cells, 1))
    psi[:, :5] = 0.5 + 0.25 * np.tanh(state)
    values = np.hstack([np.exp(state), depth, depth * rng.lognormal(0, 0.3, (n_cells, 8)), own])
    table = table_of(sp.io.from_counts(*reads_of(psi, 3 * depth * own, rng), expression=as_rna(values)))
    event, gene = (table[name].astype(str).str.split("_").str[1].astype(int) for name in ("event", "gene"))
    planted, decoys = (
        table[(gene == 0) & (event < 5)],
        table[(event >= 5) & (gene.between(1, 9) | (gene == event + 10))],
    )
    assert (planted["pval_adj"] < 1e-6).all()
    assert (textbook(decoys) < 0.05).mean() > 0.5
    assert (decoys["pval"] < 0.05).mean() < 0.08
    assert decoys["pval_adj"].min() > 0.05


@pytest.mark.parametrize("follows", ["molecules", "reads", "reads per junction"])
def test_own_coverage_is_no_hit_in_many_cells(follows):
    rng = np.random.default_rng(0)
    molecules = rng.lognormal(1, 1, (6000, 12))
    inclusion, exclusion = reads_of(0.2, molecules, rng)
    values = {"molecules": molecules, "reads": inclusion + exclusion, "reads per junction": inclusion / 2 + exclusion}
    table = table_of(sp.io.from_counts(inclusion, exclusion, expression=as_rna(values[follows])))
    own = table[table["event"].str[6:] == table["gene"].astype(str).str[5:]]
    assert np.median(textbook(own)) < 1e-6
    assert own["pval"].min() > 0.001


@pytest.mark.parametrize("reads_per_including_molecule", [1, 2])
def test_planted_gene_is_found_where_depth_is_constant(reads_per_including_molecule):
    rng = np.random.default_rng(0)
    psi = rng.random((100, 1))
    including = rng.binomial(30, psi, (100, 3))
    mdata = sp.io.from_counts(reads_per_including_molecule * including, 30 - including, expression=as_rna(psi))
    assert table_of(mdata)["pval_adj"].max() < 1e-6


def test_depth_is_no_hit_in_thinned_chen_cells(chen):
    adata, rng = chen["splicing"], np.random.default_rng(1)
    adata = adata[adata.obs["cluster"] == "ES"]
    layers, _ = thin_half(adata, 0.1)
    depth = np.asarray((layers[0] + layers[1]).sum(axis=1))
    values = depth * rng.lognormal(0, [0, 0.1, 0.3, 0.5], (adata.n_obs, 4))
    mdata = sp.io.from_counts(*layers, obs=adata.obs, expression=as_rna(values, adata.obs_names))
    psi = sp.get.psi(mdata)
    table = table_of(mdata, psi.columns[(psi.count() >= 100) & psi.mean().between(0.05, 0.95)][:300])
    assert (textbook(table) < 0.001).mean() > 0.02
    assert (table["pval"] < 0.05).mean() < 0.05
    assert table["pval_adj"].min() > 0.05
