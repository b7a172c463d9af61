"""The molecule model's kernels against plain calculations."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import scsplice as sp
from scsplice._core.driver import Observations
from scsplice._math.molecules import likelihood, regression, weights


@given(st.integers(0, 60), st.integers(1, 20), st.floats(0, 20), st.floats(0.01, 1))
def test_weights_are_the_expectation_over_thinning(included, skipped, kappa, rho):
    block = Observations(sp.io.from_counts([[included]], [[skipped]])["splicing"]).collect()
    found = weights.thinned(block, np.array([kappa]), np.array([rho]), np.array([0.5]))
    kept = np.arange(included + 1)
    depth = kept + skipped
    weight = stats.binom.pmf(kept, included, 0.5) / (rho + (1 - rho) * (1 + kappa) / (depth + kappa))
    expected = weight.sum(), (weight * kept / depth).sum()
    np.testing.assert_allclose([found.weight[0], found.weighted_psi[0]], expected, rtol=1e-5 if included < 3 else 2e-3)


@given(st.integers(0, 1000))
def test_regression_equals_statsmodels(seed):
    rng = np.random.default_rng(seed)
    matrix, size = np.column_stack([np.ones(12), rng.normal(size=(12, 3))]), rng.uniform(1, 50, 12)
    psi = rng.beta(1, 2, 12)
    with_alias = np.column_stack([matrix, matrix[:, 1] + matrix[:, 3]])
    design = regression.Design(with_alias, np.array([2, 5]), np.zeros((1, 3)))
    fit = regression.fit(regression.strata_of_levels(size[None], psi[None], np.zeros((1, 12))), design, 0.0)
    expected = [
        sm.GLM(psi, matrix[:, :stop], sm.families.Binomial(), var_weights=size).fit().deviance for stop in (2, 4)
    ]
    np.testing.assert_allclose(fit.deviance[0], expected, atol=1e-4)
    assert fit.rank[0].tolist() == [2, 4]


def test_tables_equal_simulated_molecules():
    rng, rate, spread, n = np.random.default_rng(0), 2.0, 0.8, 400_000
    shape = np.flatnonzero((likelihood.SHAPE_MEAN == 0.3) & (likelihood.SHAPE_CONCENTRATION == 5))[0]
    captured = rng.poisson(rng.gamma(1.5, 4 / 1.5, n))
    cell = np.repeat(np.arange(n), captured)
    includes = rng.random(len(cell)) < rng.beta(1.5, 3.5, n)[cell]
    sigma = np.sqrt(np.log1p(spread**2))
    reads = rng.poisson(rate * (1 + includes) * rng.lognormal(-(sigma**2) / 2, sigma, len(cell)))
    tables = likelihood.tabulate(np.array([rate]), spread, (2, 1), 1000)
    included, skipped = (
        tables.bin_of[np.bincount(cell, reads * side, n).astype(int)] for side in (includes, ~includes)
    )
    pair = included * tables.of_level.shape[2] + skipped
    in_pair, in_level = (
        np.bincount(pair, minlength=len(tables.level_of)),
        np.bincount(tables.level_of[pair], minlength=20),
    )
    common = in_pair > 2000
    mean_four_shape_one_and_a_half = 5 * 7 + 2
    tabulated = np.exp(tables.of_pair[0, mean_four_shape_one_and_a_half, common, shape])
    assert tabulated == pytest.approx(in_pair[common] / in_level[tables.level_of[common]], rel=0.08)
