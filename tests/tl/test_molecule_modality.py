import numpy as np
import pandas as pd
import pytest
from plain_cells import draw, intermediate, thin, two_groups

import scsplice as sp


def alternative_labels(mdata):
    sp.tl.modality(mdata)
    return sp.get.results(mdata, "modality", events=mdata["splicing"].var.query("truth == 'alternative'").index)


@pytest.mark.parametrize("rate_given", [True, False])
def test_coverage_is_not_called_bimodal_but_biology_is(rate_given):
    unimodal, bimodal = (sp.sim.simulate(regime=regime, rng=0) for regime in ("unimodal", "bimodal"))
    for obs in (unimodal["splicing"].obs, bimodal["splicing"].obs) * rate_given:
        obs["coverage_rate"] = obs["true_coverage_rate"]
    found = alternative_labels(unimodal)
    assert (found["modality"] == "bimodal").mean() <= 0.02
    assert found["modality"].isin(["excluded", "included", "middle", "multimodal"]).mean() >= 0.75
    assert (alternative_labels(bimodal)["modality"] == "bimodal").mean() >= 0.8

    found = found.dropna(subset="psi").set_index("event")
    truth = unimodal["splicing"].var.loc[found.index, "true_mean_psi"]
    assert 0.92 <= truth.between(found["psi_low"], found["psi_high"]).mean() <= 0.98


def test_poor_capture_is_not_called_bimodal():
    assert (alternative_labels(sp.sim.simulate(capture=0.02, rng=1))["modality"] == "bimodal").mean() <= 0.05


def test_chens_stem_cells_are_not_bimodal(chen):
    exons = intermediate(chen["splicing"][chen["splicing"].obs["cluster"] == "ES"])
    sp.tl.modality(chen, "cluster")
    labels = sp.get.results(chen, "modality", group="ES", events=exons)["modality"]
    assert len(labels) == 471
    assert (labels == "bimodal").mean() <= 0.03
    assert (labels != "undetermined").mean() >= 0.8


@pytest.mark.parametrize("umi", [False, True])
@pytest.mark.parametrize("molecules", [30, 3000])
def test_well_covered_shapes_get_their_names(umi, molecules):
    names = np.repeat(["excluded", "included", "middle", "bimodal", "multimodal"], 20)
    mean, concentration = np.repeat([[0.05, 0.95, 0.5, 0.5, 0.5], [30, 30, 30, 0.1, 1.7]], 20, axis=1)
    rng = np.random.default_rng(0)
    mdata = draw(rng, np.tile(mean, (200, 1)), concentration=concentration, molecules=molecules, umi=umi)
    sp.tl.modality(mdata)
    labels = sp.get.results(mdata, "modality").set_index("event").loc[mdata["splicing"].var_names, "modality"]
    assert (labels == names).groupby(names).mean().min() >= 0.85


def test_one_molecule_a_cell_is_undetermined():
    included = np.random.default_rng(0).random((2000, 40)) < 0.5
    mdata = sp.io.from_counts(included, ~included, umi=True)
    sp.tl.modality(mdata)
    assert set(sp.get.results(mdata, "modality")["modality"]) == {"undetermined"}


@pytest.mark.parametrize("rate", [1, 10])
def test_the_rate_is_estimated_from_counts(rate):
    obs = sp.tl.fit_technical(two_groups(np.random.default_rng(0), rate=rate), copy=True)["splicing"].obs
    assert 0.5 < (obs["fitted_coverage_rate"] / obs["true_coverage_rate"]).median() < 1.5
    assert obs["fitted_coverage_rate"].corr(obs["true_coverage_rate"]) > 0.9


def test_a_given_rate_is_used_unless_it_would_invent_molecules():
    adata = two_groups(np.random.default_rng(0), rate=5)["splicing"]
    adata.obs["coverage_rate"] = adata.obs["true_coverage_rate"]
    sp.tl.modality(adata)
    np.testing.assert_allclose(adata.obs["fitted_coverage_rate"], adata.obs["coverage_rate"])
    adata.obs["coverage_rate"] /= 10
    with pytest.warns(UserWarning, match="follows the counts"):
        sp.tl.modality(adata)
    assert (sp.get.results(adata, "modality")["modality"] == "bimodal").mean() < 0.03


def test_the_fit_is_kept_until_the_counts_change():
    rng = np.random.default_rng(0)
    adata = two_groups(rng, 100, 200, rate=10)["splicing"]
    sp.tl.fit_technical(adata)
    fitted, fewer = sp.get.technical(adata), adata[:, :5].copy()
    sp.tl.differential(fewer, "group")
    pd.testing.assert_series_equal(sp.get.technical(fewer), fitted)
    thin(rng, adata, np.ones(100, bool))
    sp.tl.differential(adata, "group")
    assert sp.get.technical(adata)["coverage_rate"] < fitted["coverage_rate"] / 4


@pytest.mark.parametrize(
    ("call", "other"),
    [
        (sp.tl.modality, "anchor"),
        (sp.tl.autocorrelation, "geary"),
        (lambda data: sp.tl.differential(data, "group"), "kruskal"),
        (lambda data: sp.tl.trend(data, "group"), "kruskal"),
    ],
)
def test_psi_alone_names_the_methods_that_work(call, other):
    with pytest.raises(ValueError, match=f"needs read counts.*{other}"):
        call(sp.io.from_psi(np.full((4, 2), 0.5), obs=pd.DataFrame({"group": [0, 0, 1, 1]})))


@pytest.mark.parametrize(("concentration", "alike"), [(1000, True), (0.1, False)])
def test_sampling_alone_explains_a_constant_psi_only(concentration, alike):
    mdata = two_groups(np.random.default_rng(0), 1000, 60, concentration=concentration, rate=3)
    sp.tl.fit_technical(mdata)
    event = sp.get.psi(mdata).count().sort_values().index[40]
    table = sp.get.sampling(mdata, event)
    assert table["expected"].sum() == pytest.approx(table["observed"].sum())
    assert ((table["expected"] - table["observed"]).abs().sum() / table["observed"].sum() < 0.25) == alike
    assert len(sp.pl.sampling(mdata, event).patches) == 20


def test_a_mask_does_not_turn_bimodal_events_unimodal():
    mdata = sp.sim.simulate(n_genes=600, regime="bimodal", rng=0)
    sp.tl.filter_reads(mdata)
    sp.tl.modality(mdata, mask="enough_reads")
    found = sp.get.results(mdata, "modality", events=mdata["splicing"].var.query("truth == 'alternative'").index)
    labels = found["modality"].dropna()
    assert (labels == "bimodal").mean() > 0.6
    assert labels.isin(["bimodal", "undetermined"]).mean() > 0.97


@pytest.mark.parametrize("n_events", [2, 100])
def test_a_rate_from_a_handful_of_events_is_called_vague(n_events, caplog):
    sp.tl.fit_technical(two_groups(np.random.default_rng(0), 60, n_events))
    assert ("Fit on all events first" in caplog.text) == (n_events == 2)
