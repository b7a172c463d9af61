import mudata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given, settings
from hypothesis import strategies as st
from paper_simulation import coverage_against_truth, published_shares, simulated_shares
from sklearn.metrics import adjusted_rand_score

import scsplice as sp
from scsplice.sim._library import amplify


def reads(adata):
    return (adata.layers["inclusion"] + adata.layers["exclusion"]).toarray()


def by_group(adata, values, column="group"):
    return pd.DataFrame(values).groupby(adata.obs[column].array, observed=True).mean()


@pytest.mark.parametrize(("regime", "capture"), [("unimodal", 0.1), ("bimodal", 0.02)])
def test_observed_and_binary_shares_match_the_paper(shared, regime, capture):
    ours = simulated_shares(regime, capture, range(5), n_cells=40)
    assert np.abs((ours - published_shares(shared).loc[regime, capture]).to_numpy()).max() < 0.03


def test_molecules_are_as_bursty_as_the_papers():
    molecules = sp.sim.simulate(n_cells=40, n_genes=6000, umi=True, rng=0)["splicing"].layers["true_molecules"]
    assert (molecules == 0).mean() == pytest.approx(0.126, abs=0.015)
    assert np.quantile(molecules, [0.25, 0.5, 0.75]) == pytest.approx([4, 19, 56], rel=0.1)


def test_each_molecule_is_amplified_on_its_own():
    rng, rate = np.random.default_rng(0), np.full(20_000, 0.8, np.float32)
    single, four = (amplify(np.full(len(rate), count), rate, rng) for count in (1, 4))
    growth, squared_growth = 1.4, 1.4**2 + 0.8**2 / 12
    assert single.mean() == pytest.approx(1.8 * growth**15, rel=0.02)
    assert single.var() / single.mean() ** 2 > (squared_growth / growth**2) ** 15 - 1
    assert four.var() / single.var() == pytest.approx(4, rel=0.15)


@settings(max_examples=10)
@given(st.integers(1, 20), st.integers(1, 30), st.booleans(), st.booleans(), st.sampled_from([1e-4, 0.1, 1]))
def test_modalities_agree_with_each_other(n_cells, n_genes, umi, trajectory, capture):
    mdata = sp.sim.simulate(n_cells=n_cells, n_genes=n_genes, umi=umi, trajectory=trajectory, capture=capture, rng=1)
    adata, junctions = mdata["splicing"], mdata["junctions"].to_df()
    for side in ("inclusion", "exclusion"):
        own = [junctions[ids.split(",")] for ids in adata.var[f"{side}_junctions"]]
        expected = np.column_stack([each.sum(axis=1) for each in own])
        np.testing.assert_array_equal(adata.layers[side].toarray(), expected)
    captured = adata.layers["true_captured"]
    assert (captured <= adata.layers["true_molecules"]).all()
    assert not reads(adata)[captured == 0].any()
    assert not umi or (junctions.to_numpy().reshape(n_cells, n_genes, -1) <= captured[..., None]).all()
    assert set(np.rint(mdata["rna"].X.toarray().sum(axis=1) / 10)) <= {0, 100_000}
    assert adata.uns["umi"] == mdata["junctions"].uns["umi"] == umi


def test_true_coverage_rate_predicts_constitutive_reads():
    mdata = sp.sim.simulate(n_cells=30, rng=0)
    adata, junctions = mdata["splicing"], mdata["junctions"]
    seen = junctions.X[:, junctions.var["constitutive"].to_numpy()].toarray().sum(axis=1)
    expected = 2 * adata.obs["true_coverage_rate"] * adata.layers["true_captured"].sum(axis=1)
    np.testing.assert_allclose(seen, expected, rtol=0.05)
    assert "coverage_rate" not in adata.obs


@pytest.mark.parametrize("n_groups", [2, 3])
def test_delta_psi_is_the_shift_in_mean_psi(n_groups):
    adata = sp.sim.simulate(n_cells=1500, n_genes=60, n_groups=n_groups, delta_psi=0.3, umi=True, rng=0)["splicing"]
    planted = adata.varm["true_mean_psi"].to_numpy()
    np.testing.assert_allclose(np.ptp(planted, axis=1), 0.3 * adata.var["changed"], atol=1e-12)
    np.testing.assert_allclose(by_group(adata, adata.layers["true_psi"]).T, planted, atol=0.03)
    np.testing.assert_allclose(adata.layers["true_psi"].mean(axis=0), adata.var["true_mean_psi"], atol=0.02)
    assert set(adata.var.query("changed")["truth"]) == {"alternative"}


def test_modules_rise_fall_and_peak_along_a_trajectory():
    adata = sp.sim.simulate(n_genes=300, trajectory=True, n_groups=5, delta_psi=0.4, umi=True, rng=0)["splicing"]
    curves = by_group(adata, adata.layers["true_psi"]).T.groupby(adata.var["module"].to_numpy()).mean()
    assert np.ptp(curves.loc[-1]) < 0.01
    assert curves.loc[0].is_monotonic_increasing
    assert curves.loc[1, "0"] - curves.loc[1, "4"] == pytest.approx(0.4, abs=0.03)
    assert curves.loc[2, "2"] - curves.loc[2, ["0", "4"]].max() > 0.3


@pytest.mark.parametrize("share", [1, 0.5])
def test_expression_fold_changes_reads_but_not_psi_or_reads_per_molecule(share):
    adata = sp.sim.simulate(n_cells=600, n_genes=150, n_groups=2, expression_fold=8, expression_share=share, rng=0)
    adata = adata["splicing"][:, ~adata["splicing"].var["marker"]]
    for values in (reads(adata), adata.layers["true_molecules"]):
        means = by_group(adata, values)
        folds = (means.loc["1"] / means.loc["0"]).groupby(adata.var["expression_changed"].to_numpy()).median()
        np.testing.assert_allclose(folds, np.where(folds.index, 8, 1), rtol=0.15)
    per_molecule = by_group(adata, reads(adata)) / by_group(adata, adata.layers["true_captured"])
    assert (per_molecule.loc["1"] / per_molecule.loc["0"]).median() == pytest.approx(1, abs=0.1)
    assert np.ptp(by_group(adata, adata.layers["true_psi"]), axis=0).max() < 0.04


def test_donors_are_nested_and_differ_without_bias():
    options = {"n_cells": 900, "n_genes": 300, "n_groups": 2, "group_sizes": (2, 1), "n_donors": 6}
    adata = sp.sim.simulate(**options, umi=True, rng=0)["splicing"]
    expected = [[200, 200, 200, 0, 0, 0], [0, 0, 0, 100, 100, 100]]
    assert pd.crosstab(adata.obs["group"], adata.obs["donor"]).to_numpy().tolist() == expected
    adata = adata[:, adata.var["truth"] == "alternative"]
    shifts = by_group(adata, adata.layers["true_psi"], "donor").to_numpy() - adata.var["true_mean_psi"].to_numpy()
    assert (shifts.mean(), shifts.std()) == pytest.approx((0, 0.05), abs=0.007)


def test_leiden_finds_the_groups():
    mdata = sp.sim.simulate(n_cells=150, n_genes=200, n_groups=3, rng=0)
    rna = mdata["rna"]
    sc.pp.log1p(rna)
    sc.pp.pca(rna, n_comps=10)
    sc.pp.neighbors(rna, method="gauss", transformer="sklearn")
    sc.tl.leiden(rna, flavor="igraph", n_iterations=2)
    assert adjusted_rand_score(rna.obs["leiden"], mdata["splicing"].obs["group"]) > 0.95
    assert rna.layers["tpm"].max() > 1000


def test_a_seed_gives_the_same_counts_with_any_threads_and_without_the_true_layers(monkeypatch):
    first = sp.sim.simulate(n_cells=90, capture=0.01, rng=3)
    monkeypatch.setattr(sp.settings, "n_jobs", 1)
    monkeypatch.setattr(sp.settings, "max_dense_size", 10)
    second = sp.sim.simulate(n_cells=90, capture=0.01, rng=np.random.default_rng(3))
    assert (first["junctions"].X != second["junctions"].X).nnz == 0
    assert "true_psi" not in second["splicing"].layers


def test_the_truth_survives_h5mu(tmp_path):
    mdata = sp.sim.simulate(n_cells=20, n_genes=30, n_groups=2, n_donors=4, delta_psi=0.2, rng=0)
    mdata.write(tmp_path / "cells.h5mu")
    before, after = mdata["splicing"], mudata.read_h5mu(tmp_path / "cells.h5mu")["splicing"]
    assert before.var.to_dict() == after.var.to_dict()
    assert before.varm["true_mean_psi"].to_dict() == after.varm["true_mean_psi"].to_dict()


def test_census_coverage_rate_and_filter_come_near_the_truth():
    figures = coverage_against_truth(sp.sim.simulate(n_cells=100, rng=0))
    assert figures["census_ratio"] == pytest.approx(1, abs=0.25)
    assert figures["rate_ratio"] == pytest.approx(1, abs=0.25)
    assert figures["rate_r"] > 0.7
    assert figures["filter_precision"] > 0.55
    assert figures["psi_error_passing"] < 0.6 * figures["psi_error_all"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regime": "flat"}, "`regime` must be one of"),
        ({"capture": 10}, "`capture` must be above 0"),
        ({"capture": np.nan}, "`capture` must be above 0"),
        ({"n_cells": 2.5}, "whole number"),
        ({"delta_psi": 0.1}, "needs cells that differ"),
        ({"expression_fold": 2}, "needs cells that differ"),
        ({"n_groups": 3, "n_donors": 2}, "at least `n_groups=3`"),
        ({"n_groups": 2, "group_sizes": [1]}, "for each of"),
        ({"n_groups": 5, "n_cells": 3}, "empty"),
        ({"umi": True, "depth": 100}, "no `depth`"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sp.sim.simulate(**options)
