"""`differential`, `trend`, `autocorrelation` and `smooth` against known truth."""

import numpy as np
import pandas as pd
import pytest
from plain_cells import draw, follow, spearman_pvalue, thin, two_groups
from scipy import stats

import scsplice as sp


def n_hits(pval, changed):
    tested = pval.notna()
    return ((stats.false_discovery_control(pval[tested]) < 0.05) & changed[tested]).sum()


@pytest.mark.parametrize(
    ("options", "keep"),
    [
        ({}, 1),
        ({"molecules": 20}, 0.1),
        ({"fold": 8, "rate": 5}, 1),
        ({"share": 0.15, "molecules": 6}, 1),
        ({"fold": 8, "umi": True}, 1),
    ],
    ids=["permuted", "thinned", "eightfold", "unequal", "UMIs"],
)
def test_nulls_hold(options, keep):
    rng = np.random.default_rng(0)
    adata = two_groups(rng, 200, 4000, **options)["splicing"]
    second = (adata.obs["group"] == "1").to_numpy()
    thin(rng, adata, second, keep)
    follow(rng, adata, second)
    sp.tl.differential(adata, "group")
    sp.tl.trend(adata, "time")
    sp.tl.autocorrelation(adata)
    for key in ("differential", "trend", "autocorrelation"):
        pval = adata.varm[key]["pval"].dropna()
        assert len(pval) >= 0.9 * adata.n_vars
        assert 0.02 <= (pval < 0.05).mean() <= 0.065
        assert (pval < 0.001).mean() <= 0.003


def test_differential_beats_ranks_and_covers_the_truth():
    adata = two_groups(np.random.default_rng(0), 300, 4000, shift=0.1, changed=0.4, rate=0.35)["splicing"]
    sp.tl.differential(adata, "group", reference="0")
    sp.tl.kruskal(adata, "group")
    found, delta = sp.get.results(adata, "differential", group="1").set_index("event"), adata.var["delta"]
    assert n_hits(found["pval"][delta.index], delta != 0) >= 1.25 * n_hits(
        adata.varm["kruskal"]["pval_textbook"], delta != 0
    )
    found = found.dropna(subset="pval")
    assert 0.92 <= delta[found.index].between(found["delta_low"], found["delta_high"]).mean() <= 0.98
    assert sum(len(dots.get_offsets()) for dots in sp.pl.volcano(adata, "1").collections) == len(found)
    with pytest.raises(KeyError, match="group"):
        sp.get.results(adata, "differential", group="0")


def test_three_groups_at_once_and_against_the_rest():
    group = np.repeat(["low", "mid", "high"], 100)
    mean = np.tile(np.repeat([0.2, 0.4, 0.8], 100)[:, None], 40)
    mdata = draw(np.random.default_rng(0), mean, molecules=30, obs=pd.DataFrame({"group": group}))
    sp.tl.differential(mdata, "group")
    deltas = [
        sp.get.results(mdata, "differential", group=name)["delta_psi"].mean() for name in (None, "low", "mid", "high")
    ]
    np.testing.assert_allclose(deltas, [0.6, -0.4, -0.1, 0.5], atol=0.03)


@pytest.mark.parametrize("covariate", ["batch", "dose"])
def test_a_covariate_removes_its_confounding(covariate):
    rng = np.random.default_rng(0)
    dose = rng.random(400)
    obs = pd.DataFrame({"dose": dose, "batch": np.where(dose > 0.5, "b", "a"), "group": rng.random(400) < dose})
    effect = dose if covariate == "dose" else dose > 0.5
    adata = draw(rng, np.tile((0.3 + 0.4 * effect)[:, None], 1000), obs=obs)["splicing"]
    adata.obs["time"] = dose + rng.normal(0, 0.3, 400)
    for tool, column in ((sp.tl.differential, "group"), (sp.tl.trend, "time")):
        tool(adata, column, key_added="plain")
        tool(adata, column, covariates=covariate, key_added="adjusted")
        assert (adata.varm["plain"]["pval"] < 0.05).mean() > 0.5
        assert 0.02 < (adata.varm["adjusted"]["pval"] < 0.05).mean() < 0.07


def donor_cells(rng, *, paired, shift):
    """Six donors, each with its own Psi: three in each group, or all in both."""
    donor = np.repeat(np.arange(6), 60)
    group = np.arange(360) % 2 if paired else donor // 3
    changed = np.arange(2000) < 400
    mean = 0.4 + rng.normal(0, 0.06, (6, 2000))[donor] + shift * np.outer(group, changed)
    obs = pd.DataFrame({"donor": donor, "group": group, "lane": donor % 2})
    return draw(rng, mean.clip(0.02, 0.98), molecules=8, obs=obs)["splicing"], changed


def test_replicates_are_the_units():
    adata, changed = donor_cells(np.random.default_rng(0), paired=False, shift=0.3)
    sp.tl.differential(adata, "group", replicate=None, key_added="cells")
    sp.tl.differential(adata, "group", replicate="donor", reference="0")
    found = sp.get.results(adata, "differential", group="1").set_index("event").loc[adata.var_names]
    assert (adata.varm["cells"]["pval"][~changed] < 0.05).mean() > 0.25
    assert 0.02 <= (found["pval"][~changed] < 0.05).mean() <= 0.08
    assert 0.92 <= ((found["delta_low"] <= 0.3 * changed) & (0.3 * changed <= found["delta_high"])).mean() <= 0.98
    means = sp.get.psi(adata).groupby(adata.obs["donor"]).mean()
    t_test = pd.Series(stats.ttest_ind(means[:3], means[3:]).pvalue, adata.var_names)
    assert n_hits(found["pval"], changed) >= max(n_hits(t_test, changed), 100)


def test_donors_in_both_groups_are_paired():
    adata, changed = donor_cells(np.random.default_rng(0), paired=True, shift=0.1)
    sp.tl.differential(adata, "group", replicate="donor", covariates="lane")
    pval = adata.varm["differential"]["pval"]
    assert (pval[~changed] < 0.05).mean() <= 0.08
    assert (pval[changed] < 0.05).mean() > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "group"}, "confounded"),
        ({"covariates": "name"}, "pass it as `replicate=`"),
        ({"replicate": "group"}, "fewer than two replicates"),
        ({"replicate": "name", "covariates": ["u", "v"]}, "use up all replicates"),
        ({"reference": "7"}, "no group '7'"),
    ],
)
def test_a_design_that_cannot_be_estimated_says_why(options, message):
    adata = two_groups(np.random.default_rng(0), 40, 5)["splicing"]
    adata.obs["name"] = np.repeat(list("abcd"), 10)
    adata.obs["u"], adata.obs["v"] = adata.obs["name"] == "a", adata.obs["name"] == "c"
    with pytest.raises((ValueError, KeyError), match=message):
        sp.tl.differential(adata, "group", **options)
    assert "scsplice" not in adata.uns


@pytest.fixture(scope="module")
def trajectory():
    """A third each of rising, peaking and flat events."""
    rng = np.random.default_rng(0)
    time = rng.random(300)
    mean = 0.35 + 0.3 * np.repeat(np.column_stack([time, np.sin(np.pi * time), 0 * time]), 600, axis=1)
    adata = draw(rng, mean, obs=pd.DataFrame({"time": time}))["splicing"]
    adata.obsm["X_pca"], adata.layers["truth"] = time[:, None], mean
    sp.pp.gaussian_neighbors(adata, n_neighbors=30)
    sp.tl.trend(adata, "time")
    return adata


def test_trend_beats_spearman_on_lines_and_finds_peaks(trajectory):
    time, found, kind = trajectory.obs["time"], trajectory.varm["trend"], np.arange(1800) // 600
    spearman = sp.get.psi(trajectory).apply(lambda psi: spearman_pvalue(psi, time))
    assert n_hits(found["pval"][kind != 1], kind[kind != 1] == 0) > n_hits(spearman[kind != 1], kind[kind != 1] == 0)
    assert n_hits(found["pval"], kind == 1) > 300
    np.testing.assert_allclose(found["delta_psi"].groupby(kind).median(), [0.3, 0, 0], atol=0.04)


def test_the_trend_band_covers_the_truth(trajectory):
    curves = pd.concat([sp.get.trend(trajectory, event) for event in trajectory.var_names[:100]]).dropna()
    assert 0.92 <= (0.35 + 0.3 * curves["value"]).between(curves["psi_low"], curves["psi_high"]).mean() <= 0.98
    drawn = sp.pl.trend(trajectory, "event_0").lines[-1].get_ydata()
    np.testing.assert_array_equal(drawn, sp.get.trend(trajectory, "event_0")["psi"])


def test_autocorrelation_beats_geary(trajectory):
    sp.tl.autocorrelation(trajectory)
    sp.tl.autocorrelation(trajectory, method="geary", cell_norm=False, n_permutations=500, key_added="geary")
    ours, geary = (n_hits(trajectory.varm[key]["pval"], np.arange(1800) < 1200) for key in ("autocorrelation", "geary"))
    assert ours > geary > 50


def test_equal_observations_are_not_autocorrelated():
    adata = sp.io.from_counts(np.ones((40, 3)), np.ones((40, 3)))["splicing"]
    follow(np.random.default_rng(0), adata, np.arange(40) < 20)
    sp.tl.autocorrelation(adata)
    assert adata.varm["autocorrelation"]["pval"].isna().all()


def test_smoothing_is_nearer_the_truth_and_feeds_no_test(trajectory):
    adata = sp.tl.smooth(trajectory, copy=True)
    error = adata.layers["psi_smooth"] - adata.layers["truth"]
    assert np.nanstd(error) < 0.4 * np.nanstd(sp.get.psi(adata) - adata.layers["truth"])
    assert 0.9 < np.mean((np.abs(error) < 2 * adata.layers["psi_smooth_sd"])[~np.isnan(error)]) < 0.98
    sp.tl.trend(adata, "time")
    pd.testing.assert_frame_equal(adata.varm["trend"], trajectory.varm["trend"])


def test_every_test_ranks_chens_known_exons_in_the_top_twentieth(chen):
    sp.pp.gaussian_neighbors(chen, n_neighbors=15)
    sp.tl.kruskal(chen, "cluster")
    sp.tl.differential(chen, "cluster")
    sp.tl.trend(chen, "pseudotime")
    sp.tl.autocorrelation(chen)
    for key in ("kruskal", "differential", "trend", "autocorrelation"):
        tested = sp.get.results(chen, key).dropna(subset="pval")["event"]
        assert {"Nsfl1c_2", "Rpn2_1", "Zfp207_1", "Tecr_4", "Cadm1_2"} <= set(tested[: len(tested) // 20])
