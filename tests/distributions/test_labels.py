import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from shaped_cells import as_rna, reads_of, shaped

import scsplice as sp
from scsplice._math import perturb
from scsplice._math.enrichment import enrichment
from scsplice._model import technical as _technical

PAIRS = [
    *[("included", "included")] * 6,
    *[("excluded", "bimodal")] * 4,
    ("included", "excluded"),
    ("middle", "middle"),
    ("bimodal", None),
]


@pytest.fixture
def mdata():
    return shaped(PAIRS, expression=np.tile(2.0 ** np.arange(len(PAIRS)) - 1, (160, 1)))


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    psi = np.tile(np.resize([0.02, 0.5, 0.98], 45), (80, 1))
    obs = pd.DataFrame({"group": ["a", "b"] * 39 + ["alone", None]})
    return sp.io.from_counts(*reads_of(psi, np.geomspace(0.5, 30, 45), rng), obs=obs)


@given(st.lists(st.integers(1, 30), min_size=4, max_size=4))
def test_enrichment_is_fishers_one_sided_test(table):
    both, class_only, property_only, _ = table
    found = enrichment([both, 0], [both + class_only, 0], both + property_only, sum(table))
    expected = stats.fisher_exact(np.reshape(table, (2, 2)), alternative="greater").pvalue
    np.testing.assert_allclose(found["pval_adj"], [expected, np.nan])


def test_switches_and_their_tests(mdata):
    table = sp.get.switches(mdata, "a", "b").stack()
    assert table[table > 0].to_dict() == pd.Series(PAIRS[:-1]).value_counts().to_dict()
    best = sp.get.switch_enrichment(mdata, "a", "b").iloc[0]
    assert best[["modality_a", "modality_b", "is_switch", "share"]].tolist() == ["excluded", "bimodal", True, 1]
    assert best[["pval", "pval_adj"]].tolist() == pytest.approx([1 / 495, 4 / 495])
    assert sp.get.switch_summary(mdata).iloc[0].tolist() == ["a", "b", 12, 5, 5 / 12, 4 / 5]
    with pytest.raises(KeyError, match="no group 'c'"):
        sp.get.switches(mdata, "a", "c")


def test_undetermined_is_no_switch(mdata):
    mdata["splicing"].varm["modality"].loc[["e0", "e6"], "modality@b"] = "undetermined"
    assert sp.get.switches(mdata, "a", "b").to_numpy().sum() == 10
    assert sp.get.switch_summary(mdata).loc[0, "n_switches"] == 4
    assert sp.get.modality_overlap(mdata, "included")["n_events"].to_dict() == {(True, True): 5, (True, False): 1}


def test_switches_of_song_equal_a_crosstab(song):
    sp.tl.modality(song, "cell_type", method="anchor")
    labels = sp.get.results(song, "modality").pivot(index="event", columns="group", values="modality")
    a, b = labels.columns[:2]
    expected = labels[[a, b]].dropna().astype(str).value_counts().to_dict()
    table = sp.get.switches(song, a, b).stack()
    assert table[table > 0].to_dict() == expected


def test_overlap(mdata):
    assert sp.get.modality_overlap(mdata)["n_events"].to_dict() == {(True, True): 12, (True, False): 1}
    assert sp.get.modality_overlap(mdata, "bimodal")["n_events"].to_dict() == {(False, True): 4}
    assert sp.get.modality_overlap(mdata, "multimodal").empty


def test_voyages_on_the_limit_are_large():
    low = np.arange(10)[:, None] < np.array([[1, 1, 5], [3, 2, 0]])[:, None]
    mdata = sp.io.from_psi(np.where(np.vstack(low), 0, 0.5), obs=pd.DataFrame({"group": np.repeat(["a", "b"], 10)}))
    sp.tl.waypoints(mdata, "group")
    table = sp.get.voyage_counts(mdata, "a", "b").set_index("towards")
    assert table[["n_events", "n_large"]].values.tolist() == [[0, 0], [2, 1], [0, 0], [1, 1]]


def test_shares_by_expression(mdata):
    table = sp.get.modality_by_expression(mdata, [0, 5.5, 20]).query("n_events > 0 and group == 'b'")
    assert table["modality"].tolist() == ["included", "excluded", "middle", "bimodal"]
    assert table["share"].tolist() == pytest.approx([1, 1 / 6, 1 / 6, 4 / 6])
    mdata["rna"].layers["tpm"] = np.log1p(mdata["rna"].X)
    with pytest.raises(ValueError, match="logged"):
        sp.get.modality_by_expression(mdata)


def test_bulk_differences_and_flags(mdata):
    psi = sp.get.psi(mdata)
    bulk = psi.groupby(mdata["splicing"].obs["group"], observed=True).mean().iloc[:, :0:-1].assign(other=0.5)
    sp.tl.compare_bulk(mdata, bulk, "group")
    table = sp.get.results(mdata, "compare_bulk", group="b").set_index("event")
    expected = (psi[80:] - bulk.loc["b"]).abs().mean().dropna()
    np.testing.assert_allclose(table["difference"].sort_index(), expected.sort_index())
    shares = sp.get.bulk_agreement(mdata).query("group == 'b'").set_index("modality")["share"]
    assert shares.to_dict() == {"excluded": 0, "included": 0, "middle": 0, "bimodal": 1}
    for wrong, message in ((bulk.T, "shares no event"), (100 * bulk, "outside"), (bulk.set_axis([1, 2]), "`samples`")):
        with pytest.raises(ValueError, match=message):
            sp.tl.compare_bulk(mdata, wrong, "group")


def test_trapnell_cells_against_bulk(shared):
    names = ("psi_read_filter", "bulk_psi", "cells")
    psi, bulk, cells = (pd.read_csv(shared / f"trapnell/{name}.tsv.gz", sep="\t", index_col=0) for name in names)
    obs = cells.dropna(subset="run").set_index("run")
    mdata = sp.io.from_psi(psi.T.loc[obs.index], obs=obs)
    sp.tl.modality(mdata, "Hours", method="anchor")
    sp.tl.compare_bulk(mdata, bulk.T, "Hours", samples={name: int(name[1:3]) for name in bulk})
    table = sp.get.results(mdata, "compare_bulk").query("sample == 'H24_rep2'").set_index("event")
    apart = psi[obs.index[obs["Hours"] == 24]].sub(bulk["H24_rep2"], axis=0).abs().dropna(thresh=10)
    np.testing.assert_allclose(table["difference"].sort_index(), apart.mean(axis=1).sort_index())
    totals = sp.get.bulk_agreement(mdata).groupby("modality", observed=True)[["n_flagged", "n_events"]].sum()
    shares = totals["n_flagged"] / totals["n_events"]
    assert shares["bimodal"] > 0.9
    assert shares["bimodal"] > max(shares["included"], shares["excluded"])


@given(st.integers(0, 10_000))
def test_shuffle_keeps_whole_observations_in_their_group_and_kind(seed):
    rng, codes, kinds = np.random.default_rng(seed), np.arange(12) % 2, np.array([[0, 0], [0, -1], [1, 0], [1, 1]])
    cells, events = np.nonzero((rng.random((12, 4)) < 0.6) & (kinds.T[codes] >= 0))
    entries = perturb.Entries(cells, events, rng.poisson(3, (2, len(cells))))
    moved = perturb.shuffle(entries, codes, kinds, rng)
    assert len(set(zip(moved.cells, moved.events, strict=True))) == len(cells)
    np.testing.assert_array_equal(codes[moved.cells], codes[cells])
    np.testing.assert_array_equal(kinds[moved.events, codes[cells]], kinds[events, codes[cells]])


def test_shuffling_included_and_excluded_events_makes_them_bimodal():
    mdata = sp.io.from_psi(np.tile([0.0, 1.0], (60, 5)))
    sp.tl.modality(mdata, method="anchor")
    table = sp.tl.permuted_modalities(mdata, n_rounds=5).set_index("modality")
    assert table["observed"].tolist() == [0.5, 0.5, 0, 0, 0]
    assert table.loc["bimodal", ["permuted_low", "permuted", "permuted_high"]].tolist() == [1, 1, 1]


@pytest.mark.parametrize("method", ["anchor", "quartiles", "molecules"])
def test_controls_repeat_the_stored_call(counts, method, monkeypatch):
    adata = counts["splicing"]
    adata.layers["deep"] = (adata.layers["inclusion"] + adata.layers["exclusion"]) > 1
    sp.tl.modality(counts, "group", method=method, min_cells=12, threshold=3, mask="deep", key_added="mine")
    monkeypatch.delattr(_technical, "_fit")  # The fit to the real counts must serve.
    table = sp.tl.modality_robustness(counts, [0, 1], key="mine", n_rounds=1)
    assert (table.query("noise == 0")["unchanged"] == 1).all()
    assert table.query("noise == 1 and modality == 'included'")["unchanged"].max() < 0.2
    np.testing.assert_allclose(table[["unchanged", "switched", "undetermined"]].sum(axis=1), 1)
    shares = sp.tl.permuted_modalities(counts, key="mine", n_rounds=2).groupby("group", observed=True)
    assert shares["permuted"].sum().to_dict() == pytest.approx({"a": 1, "b": 1, "alone": 0})


def test_controls_sample_events_from_large_data(counts, monkeypatch):
    sp.tl.modality(counts, method="anchor")
    monkeypatch.setattr("scsplice.tl._distributions.controls.MAX_OBSERVATIONS", 1000)
    table = sp.tl.modality_robustness(counts, [0], n_rounds=1)
    assert 5 < table["n_events"].sum() < 25
    assert (table["unchanged"] == 1).all()


@pytest.mark.parametrize("n_cells", [60, 1100])
def test_kmeans_flags_mislabelled_cells(n_cells):
    rng, truth = np.random.default_rng(0), np.arange(n_cells) % 3
    values = 2 ** (rng.normal(6, 2, (3, 80))[truth] + rng.normal(size=(n_cells, 80)))
    values[5] = 0
    obs = pd.DataFrame({"group": np.where(np.arange(n_cells) == 1, 0, truth)}, index=as_rna(values).obs_names)
    mdata = sp.io.from_psi(np.ones((n_cells, 1)), obs=obs, expression=as_rna(values)[::-1])
    with pytest.raises(ValueError, match="Lower `min_genes`"):
        sp.tl.kmeans_outliers(mdata, "group")
    sp.tl.kmeans_outliers(mdata, "group", min_genes=20, n_starts=5)
    assert np.flatnonzero(mdata["splicing"].obs["kmeans_outlier"]).tolist() == [1]
    assert np.flatnonzero(~mdata["splicing"].obs["kmeans_keep"]).tolist() == [1, 5]
