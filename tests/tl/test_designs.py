"""Studies with donors, conditions and cell types, deep samples, and planning."""

import mudata
import numpy as np
import pandas as pd
import pytest
from plain_cells import draw, follow, two_groups
from scipy import stats
from spliced_cells import GENE, cassette_umis
from study_cells import cells, deep_samples, effects, geuvadis, gtex, shares, sloped, study, t_test, true_hits

import scsplice as sp
from scsplice._core import store

N_EVENTS = 2000
CHANGED = np.arange(N_EVENTS) < 400


def table(adata, key="differential", **options):
    """Return results in the order of the events."""
    rows = sp.get.results(adata, key, **options)
    return rows.iloc[np.argsort(adata.var_names.get_indexer(rows["event"]), kind="stable")].reset_index(drop=True)


def params(adata, key="differential"):
    return store.records(adata)[key].params


def assert_null(pval):
    under_5, under_01 = shares(pval)
    assert 0.015 < under_5 <= 0.06
    assert under_01 <= 0.003


@pytest.fixture
def small():
    rng = np.random.default_rng(0)
    obs = cells(rng)
    return study(rng, obs, effects(rng, obs, 60, 0.5, "cell_type"), umi=True)


@pytest.mark.parametrize(
    "name", ["donor", "Patient ID", "mouse_id", "orig.ident", "sample", "run", "experiment", "batch"]
)
def test_a_column_of_samples_is_found(small, name, caplog):
    small.obs = small.obs.rename(columns={"donor": name})
    sp.tl.differential(small, "condition")
    sp.tl.differential(small, "condition", replicate=name, key_added="named")
    pd.testing.assert_frame_equal(small.varm["differential"], small.varm["named"])
    assert f"6 samples in {name!r}" in caplog.text


def test_a_group_without_donors_is_one_sample(small, caplog):
    small.obs["donor"] = small.obs["donor"].where(small.obs["condition"] == "treated")
    sp.tl.differential(small, "condition")
    assert "4 samples in 'donor'" in caplog.text


def test_a_column_that_names_each_cell_is_no_sample(small):
    small.obs = small.obs.drop(columns="donor").assign(sample=small.obs_names, sample_quality=small.obs["donor"])
    sp.tl.differential(small, "condition")
    assert params(small)["units"] == "cells"


def test_differences_between_donors_are_no_hits_of_any_test():
    rng = np.random.default_rng(0)
    obs = cells(rng, 6, 40).assign(age=np.repeat([20, 35, 41, 50, 66, 80], 40))
    adata = study(rng, obs, effects(rng, obs, 3000, 0.3, "donor"), umi=True)
    follow(rng, adata, (obs["condition"] == "treated").to_numpy())
    sp.tl.trend(adata, "age")
    sp.tl.kruskal(adata, "condition")
    sp.tl.autocorrelation(adata)
    for key in ("trend", "kruskal", "autocorrelation"):
        assert_null(adata.varm[key]["pval"])
    curves = pd.concat([sp.get.trend(adata, event) for event in adata.var_names[:3]]).dropna()
    assert curves["psi"].between(curves["psi_low"], curves["psi_high"]).all()


def test_one_sample_a_group_is_said_to_compare_samples(small, tmp_path):
    adata = small[small.obs["donor"].isin(["d0", "d5"])].copy()
    sp.tl.differential(adata, "condition")
    assert table(adata)["caution"].str.contains("compare the samples 'd0', 'd5'").all()
    sp.report(adata, tmp_path / "report.html", n_top=0)
    assert "compare the samples" in (tmp_path / "report.html").read_text("utf-8")


def test_cell_types_that_cross_donors_keep_their_power():
    rng = np.random.default_rng(0)
    obs = cells(rng, 4, 80, 2)
    adata = study(
        rng, obs, effects(rng, obs, N_EVENTS, 0.3, "donor"), 0.1 * np.outer(obs["cell_type"] == "t0", CHANGED), umi=True
    )
    sp.tl.differential(adata, "cell_type")
    sp.tl.differential(adata, "cell_type", replicate=None, key_added="cells")
    ours, plain = (true_hits(adata.varm[key]["pval"], CHANGED) for key in ("differential", "cells"))
    assert ours >= 0.97 * plain > 100


def test_uneven_batches_get_a_caution(small):
    small.obs["plate"] = np.where(np.random.default_rng(0).random(360) < 0.5, small.obs["cell_type"], "mixed")
    sp.tl.differential(small, "cell_type")
    assert "give 'plate' as a covariate" in params(small)["cautions"][0]
    sp.tl.differential(small, "cell_type", covariates="plate")
    assert not params(small)["cautions"]


def test_exons_that_all_shift_one_way_get_a_caution():
    adata = two_groups(np.random.default_rng(0), 200, 300, shift=0.2, umi=False)["splicing"]
    sp.tl.differential(adata, "group")
    assert not params(adata)["cautions"]
    adata = adata[:, adata.var["delta"] > 0].copy()
    sp.tl.differential(adata, "group")
    assert "same direction" in params(adata)["cautions"][0]


@pytest.fixture(scope="module")
def treated():
    """Treated donors have more of one cell type. In another, the treatment shifts some events."""
    rng = np.random.default_rng(0)
    obs = cells(rng, 8, 90, skew=0.4)
    logits = effects(rng, obs, N_EVENTS, 0.7, "cell_type") + effects(rng, obs, N_EVENTS, 0.2, "donor")
    responds = (obs["condition"] == "treated") & (obs["cell_type"] == "t1")
    return study(rng, obs, logits + 1.5 * np.outer(responds, CHANGED), umi=True)


def test_a_covariate_may_vary_within_donors(treated):
    sp.tl.differential(treated, "condition", covariates="cell_type", key_added="adjusted")
    sp.tl.differential(treated, "condition", key_added="confounded")
    assert_null(treated.varm["adjusted"]["pval"][~CHANGED])
    assert shares(treated.varm["confounded"]["pval"][~CHANGED])[0] > 0.2


def test_within_tests_each_cell_type_with_one_fdr(treated, tmp_path):
    sp.tl.differential(treated, "condition", within="cell_type", reference="control")
    rows = table(treated, group="treated")
    responds = np.repeat(CHANGED, 3) & (rows["within"] == "t1")
    assert_null(rows["pval"][~responds])
    assert true_hits(rows["pval"], responds) > 250
    tested = rows.dropna(subset="pval")
    np.testing.assert_allclose(tested["pval_adj"], stats.false_discovery_control(tested["pval"]))
    interaction = rows["pval_interaction"][::3]
    assert_null(interaction[~CHANGED])
    assert true_hits(interaction, CHANGED) > 200

    alone = treated[treated.obs["cell_type"] == "t1"].copy()
    sp.tl.differential(alone, "condition", reference="control")
    own, expected = rows[rows["within"] == "t1"], table(alone, group="treated")
    assert np.nanquantile(np.abs(own["delta_psi"].to_numpy() - expected["delta_psi"]), 0.95) < 0.01
    mudata.MuData({"splicing": treated}).write_h5mu(tmp_path / "within.h5mu")
    stored = table(mudata.read_h5mu(tmp_path / "within.h5mu")["splicing"], group="treated")
    pd.testing.assert_frame_equal(stored, rows, check_dtype=False, check_categorical=False)


@pytest.mark.parametrize("scale", ["Psi", "logit"])
def test_an_equal_effect_in_all_cell_types_is_no_interaction(scale):
    rng = np.random.default_rng(0)
    obs = cells(rng, 2, 300, 2).drop(columns="donor")
    is_treated = (obs["condition"] == "treated").to_numpy()[:, None]
    logits = np.tile(-2.0 * (obs["cell_type"] == "t0").to_numpy()[:, None], 1000) + 1.5 * is_treated * (
        scale == "logit"
    )
    adata = study(rng, obs, logits, 0.25 * is_treated * (scale == "Psi"), umi=True)
    sp.tl.differential(adata, "condition", within="cell_type")
    assert shares(table(adata)["pval_interaction"])[0] <= 0.06


def test_groups_and_several_columns(small):
    sp.tl.differential(small, ["cell_type", "condition"], groups="t1_treated", reference="t1_control")
    alone = small[small.obs["cell_type"] == "t1"].copy()
    sp.tl.differential(alone, "condition", reference="control")
    columns = ["delta_psi", "pval", "psi", "psi_reference", "n_cells", "n_cells_reference"]
    pd.testing.assert_frame_equal(table(small, group="t1_treated")[columns], table(alone, group="treated")[columns])


def test_the_rest_is_the_other_cells_together():
    """A small group that varies little must not stand for the rest."""
    group = np.repeat(["own", "large", "rest"], [100, 200, 20])
    mean = np.tile(np.repeat([0.5, 0.4, 0.9], [100, 200, 20])[:, None], 50)
    concentration = np.where(group == "rest", 500, 1)[:, None]
    options = {"concentration": concentration, "molecules": 300, "umi": True, "obs": pd.DataFrame({"group": group})}
    adata = draw(np.random.default_rng(0), mean, **options)["splicing"]
    psi = sp.get.psi(adata)
    for reference, others in ((None, group != "own"), ("rest", group == "rest")):
        sp.tl.differential(adata, "group", reference=reference)
        found = table(adata, group="own")
        np.testing.assert_allclose(found["psi_reference"], psi[others].mean(), atol=0.01)
        np.testing.assert_allclose(found["psi"] - found["psi_reference"], found["delta_psi"])
        np.testing.assert_array_equal(found["n_cells_reference"], psi[others].count())
    assert set(table(adata)["highest"]) == {"rest"}


@pytest.mark.parametrize("groupby", ["condition", "cell_type"])
def test_a_range_is_never_negative(small, groupby):
    sp.tl.differential(small, groupby)
    found = table(small).dropna(subset="pval")
    assert ((found["delta_low"] >= 0) & found["delta_psi"].between(found["delta_low"], found["delta_high"])).all()
    np.testing.assert_allclose(found["psi_highest"] - found["psi_lowest"], found["delta_psi"])
    assert (found["highest"] != found["lowest"]).all()


def test_the_interval_of_a_range_allows_for_picking_its_pair():
    obs = pd.DataFrame({"group": np.arange(240) // 30})
    adata = draw(np.random.default_rng(0), np.full((240, 1000), 0.5), obs=obs, umi=True)["splicing"]
    sp.tl.differential(adata, "group")
    assert (table(adata)["delta_low"] > 0).mean() <= 0.06


@pytest.mark.parametrize(
    ("groupby", "options", "message"),
    [
        ("condition", {"within": "donor"}, "No level of 'donor' has two groups of 'condition'"),
        ("condition", {"covariates": ["cell_type", "donor"]}, "confounded with 'donor':"),
        ("condition", {"covariates": "empty"}, "'empty' is empty"),
        ("condition", {"groups": "control", "reference": "control"}, "no group besides the reference"),
        ("condition", {"covariates": "controls_only"}, "fewer than two groups"),
    ],
)
def test_an_impossible_design_names_its_columns(small, groupby, options, message):
    small.obs["controls_only"] = small.obs["cell_type"].where(small.obs["condition"] == "control")
    small.obs["empty"] = np.nan
    with pytest.raises(ValueError, match=message):
        sp.tl.differential(small, groupby, **options)
    assert "differential" not in small.varm


@pytest.mark.parametrize("end", ["3'", "5'"])
def test_degraded_rna_is_no_hit_of_any_test(end):
    rng, second = np.random.default_rng(1), np.arange(400) >= 200
    mdata = sloped(rng, np.where(second, 300, 1000), end, 2000, kinds=("SE", "MXE", "SE", "A3SS", "A5SS"), molecules=2)
    follow(rng, mdata["splicing"], second)
    sp.tl.differential(mdata, "group")
    sp.tl.trend(mdata, "time")
    sp.tl.autocorrelation(mdata)
    for key in ("differential", "trend", "autocorrelation"):
        assert params(mdata["splicing"], key)["coverage_end"] == end
        assert_null(mdata["splicing"].varm[key]["pval"])


def test_an_equal_slope_costs_nothing():
    mdata = sloped(np.random.default_rng(0), np.full(400, 400), n_genes=300, shift=0.2)
    sp.tl.differential(mdata, "group")
    sp.tl.differential(mdata["splicing"], "group", key_added="unguarded")
    pd.testing.assert_frame_equal(mdata["splicing"].varm["differential"], mdata["splicing"].varm["unguarded"])


@pytest.mark.parametrize(("depth", "sd"), [(7.5, 0.02), (4, 0.05)])
def test_deep_samples_match_a_t_test(depth, sd):
    adata, changed = deep_samples(np.random.default_rng(0), n_events=3000, depth=depth, sd=sd)
    sp.tl.differential(adata, "group")
    pval = adata.varm["differential"]["pval"]
    assert_null(pval[~changed])
    assert true_hits(pval, changed) >= max(true_hits(t_test(adata, adata.obs["group"] == "a"), changed), 200)
    assert sp.get.technical(adata)["source"] == "deep samples"


def test_cells_with_a_few_deep_events_are_still_cells():
    adata = two_groups(np.random.default_rng(0), 100, 500, molecules=1.5, concentration=1000, umi=True)["splicing"]
    sp.tl.differential(adata, "group")
    assert params(adata)["units"] == "cells"


def test_real_bulk_samples(shared):
    tissues = gtex(shared)[[0, 1, 2, 6, 7, 8]].copy()
    tissues.obs["is_cortex"] = np.arange(6) < 3
    sp.tl.differential(tissues, "is_cortex")
    ours, theirs = tissues.varm["differential"]["pval"], t_test(tissues, tissues.obs["is_cortex"])
    assert true_hits(ours, ours.notna()) >= true_hits(theirs, theirs.notna()) > 100
    people, found = geuvadis(shared), []
    for seed in range(10):
        people.obs["side"] = np.random.default_rng(seed).permutation(58) % 2
        sp.tl.differential(people, "side")
        found.append(people.varm["differential"]["pval"])
    assert_null(pd.concat(found))


@pytest.mark.parametrize(("n_cells", "n_donors"), [(40, 0), (240, 3)])
def test_planned_power_is_that_of_a_simulation(n_cells, n_donors):
    rng = np.random.default_rng(0)
    obs = cells(rng, 4, 40)
    pilot = study(rng, obs, effects(rng, obs, 1000, 0.25, "donor"), umi=True)
    planned = sp.tl.power(
        pilot, 0.15, n_cells=n_cells, n_donors=n_donors, events=pilot.var_names[::-1], changed_share=0.2
    )
    assert planned["donor_sd"][0] == pytest.approx(0.25 / 4, abs=0.01)
    obs = cells(rng, 6, n_cells // 3) if n_donors else cells(rng, 2, n_cells).assign(donor="all")
    shift = 0.15 * np.outer(obs["condition"] == "treated", CHANGED)
    adata = study(rng, obs, effects(rng, obs, N_EVENTS, 0.25, "donor"), shift, umi=True)
    sp.tl.differential(adata, "condition")
    found = (adata.varm["differential"].loc[CHANGED, ["pval", "pval_adj"]] < 0.05).mean()
    np.testing.assert_allclose(planned.loc[0, ["power", "power_fdr"]].astype(float), found, atol=0.1)


def test_the_power_plot_draws_the_table(small):
    planned = sp.tl.power(small, [0.1, 0.2], n_cells=[300, 30], n_donors=[0, 3])
    drawn = [y for line in sp.pl.power(planned, fdr=True).lines for y in line.get_ydata()]
    np.testing.assert_array_equal(drawn, planned["power_fdr"])
    assert "scsplice" not in small.uns


@pytest.mark.parametrize("options", [{"shift": 10}, {"n_donors": 1}, {"n_cells": 2.5}, {"n_cells": 2, "n_donors": 3}])
def test_a_plan_that_makes_no_sense_is_refused(small, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sp.tl.power(small, **options)


@pytest.mark.parametrize("side", ["psi", "psi_reference"])
def test_each_sides_interval_covers_its_psi(side):
    rng = np.random.default_rng(0)
    psi = rng.uniform(0.1, 0.9, 1500)
    mdata = cassette_umis(rng, psi, n_cells=200, molecules=1, both=0.3)
    sp.pp.find_events(mdata)
    sp.tl.differential(mdata, "group")
    rows = sp.get.results(mdata, "differential", group="1").dropna(subset="pval")
    truth = psi[rows["exon_start"] // GENE - 1]
    assert 0.93 < ((rows[f"{side}_low"] <= truth) & (truth <= rows[f"{side}_high"])).mean() < 0.97
