"""Each guard of the tests has a null that holds with it, and fails once it is taken away."""

import numpy as np
import pandas as pd
import pytest
from plain_cells import draw, two_groups
from scipy.special import expit
from study_cells import cells, effects, sloped, study

import scsplice as sp
from scsplice._core.driver import Observations
from scsplice._math.molecules import weights

SECOND = np.arange(600) >= 300


def unequal_amplification(rng):
    """Isoforms of unequal length, and a change of expression."""
    second, bias = np.arange(1200) >= 600, rng.lognormal(0, 0.3, 1500)
    molecules = rng.poisson(np.where(second, 6, 0.75)[:, None] * np.ones((2, 1, 1500)) / 2)
    reads = rng.poisson(rng.gamma(1.2 * molecules, 5 / 1.2) * np.array([2 * bias, 0 * bias + 1])[:, None])
    return sp.io.from_counts(*reads, obs=pd.DataFrame({"group": second}))


def eightfold(rng):
    return two_groups(rng, 400, 1500, fold=8, molecules=1)


def few_varied_cells(rng):
    """Deep cells, which vary far more in the small group."""
    small = np.arange(120) < 30
    concentration = np.where(small, 0.5, 20)[:, None]
    return draw(
        rng,
        np.full((120, 3000), 0.5),
        concentration=concentration,
        molecules=30,
        umi=True,
        obs=pd.DataFrame({"group": small}),
    )


def three_cells(rng):
    return two_groups(rng, 60, 4000, share=0.05, molecules=30, concentration=2, umi=True)


def few_molecules(rng):
    seen = rng.random((40, 20_000)) < 0.8
    included = seen & (rng.random(seen.shape) < 0.15)
    return sp.io.from_counts(
        included * 1, (seen & ~included) * 1, obs=pd.DataFrame({"group": np.arange(40) < 20}), umi=True
    )


def degraded(rng, kinds=("SE",)):
    return sloped(rng, np.where(SECOND, 300, 1000), n_genes=1000, kinds=kinds, molecules=1.5)


def degraded_splice_sites(rng):
    return degraded(rng, ("SE", "A3SS", "A3SS"))


def donors(rng):
    obs = cells(rng, 6, 30).rename(columns={"condition": "group"})
    return study(rng, obs, effects(rng, obs, 3000, 0.3, "donor"), umi=True)


def uneven_types(rng):
    obs = cells(rng, 6, 50, 2, skew=0.6).rename(columns={"cell_type": "group"})
    return study(rng, obs, effects(rng, obs, 3000, 0.4, "donor"), umi=True)


def donors_respond_unequally(rng):
    obs = cells(rng, 6, 60, 2).rename(columns={"cell_type": "group"})
    return study(rng, obs, effects(rng, obs, 3000, 0.4, "donor", "group"), umi=True)


def rare_variants(rng):
    """Bulk samples of which about one carries a strong variant, with a small group."""
    carries = (rng.random((30, 4000)) < 0.04) & (np.arange(4000) < 400)
    psi = expit(rng.uniform(-4, -1, 4000) + 5 * carries + rng.normal(0, 0.1, (30, 4000)))
    obs = pd.DataFrame({"group": np.arange(30) < 5})
    return sp.io.from_counts(rng.poisson(1000 * psi), rng.poisson(500 * (1 - psi)), obs=obs)


def raw_weights(block, *_, **__):
    """Weigh by raw reads."""
    reads = block.inclusion + block.exclusion
    weight = (reads / (0.1 * reads + 1)).astype(np.float32)
    return weights.Weighted(weight, (weight * block.psi).astype(np.float32), weight, 0 * weight, 0 * weight)


MATH, MODEL = "scsplice._math.molecules", "scsplice._model"
GUARDS = {
    "isoform bias": (unequal_amplification, {f"{MODEL}.study._BIAS_TAILS": 0}),
    "thinning": (eightfold, {f"{MATH}.weights.thinned": raw_weights}),
    "own dispersion": (few_varied_cells, {f"{MATH}.weights._LEAST_PRIOR": 1e9}),
    "shrunk dispersion": (three_cells, {f"{MATH}.weights._LEAST_PRIOR": 1e-9, f"{MATH}.weights._LEVEL_PRIOR": 0}),
    "few molecules": (few_molecules, {f"{MATH}.few.correction": lambda *_: 1.0}),
    "one side of exons": (degraded, {f"{MATH}.slope._ERROR_RATE": 0}),
    "slope as an effect": (degraded_splice_sites, {f"{MODEL}.reading._MOST_EXPOSURE": 0}),
    "samples as units": (donors, {f"{MODEL}.samples._WORDS": {}}),
    "each sample's effect": (uneven_types, {f"{MODEL}.study._SAMPLE_EFFECT": 0}),
    "samples that respond unequally": (donors_respond_unequally, {f"{MODEL}.study._TOLERATED_EXCESS": np.inf}),
    "outlying samples": (rare_variants, {f"{MATH}.replicates._USUAL_PEARSON": 1e9}),
}


def excess(data):
    """Return the null's worse share of small p-values, over its limit: 6% under 0.05, and 0.3% under 0.001."""
    sp.tl.differential(data, "group", min_cells=3)
    pval = sp.get.results(data, "differential")["pval"]
    assert pval.notna().mean() > 0.8
    return max((pval.dropna() < 0.05).mean() / 0.06, (pval.dropna() < 0.001).mean() / 0.003)


@pytest.mark.parametrize(("null", "without"), GUARDS.values(), ids=GUARDS)
def test_a_null_needs_its_guard(null, without, monkeypatch):
    data = null(np.random.default_rng(0))
    assert excess(data) <= 1
    for name, value in without.items():
        monkeypatch.setattr(name, value)
    assert excess(data) > 1


def test_copies_of_one_molecule_are_not_taken_for_more(monkeypatch):
    """With few cells rho and the dispersion are mostly their priors, under which the variance must be right."""
    rng, one_level = np.random.default_rng(0), np.zeros(100, np.int32)
    includes = rng.random((100, 2000)) < 0.5
    reads = rng.poisson(rng.exponential(3, includes.shape) * (1 + includes))
    block = Observations(sp.io.from_counts(reads * includes, reads * ~includes)["splicing"]).collect()
    monkeypatch.setattr(weights, "_POOLED_PRIOR", 1e9)
    monkeypatch.setattr(weights, "_LEAST_PRIOR", 1e9)
    weighted = weights.thinned(block, np.full(100, 6.0), np.full(2000, 0.1), np.full(2000, 0.5))
    means = weights.levels(block, weighted, one_level, 1)
    assert 0.7 < np.mean((means.psi - 0.5) ** 2 * means.size) / 0.25 < 1.1
