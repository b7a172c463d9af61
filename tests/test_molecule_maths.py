"""The molecule model's kernels against plain calculations."""

import numpy as np
import plain_model as plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_cells import two_groups
from scipy import sparse, stats
from scipy.special import softmax

import scsplice as sp
from scsplice._core.driver import Observations
from scsplice._math.molecules import (
    autocorrelation,
    cell_rates,
    evidence,
    few,
    likelihood,
    regression,
    shapes,
    strata,
    weights,
)
from scsplice._math.molecules.regression import Design, Term


def one_event(seed, n_cells=90, **options):
    """Return an event's block, and each cell's kappa and level."""
    rng = np.random.default_rng(seed)
    adata = two_groups(rng, n_cells, 1, molecules=8, concentration=4, **options)["splicing"]
    return Observations(adata).collect(), rng.uniform(0.5, 4, n_cells), rng.integers(3, size=n_cells, dtype=np.int32)


def some_strata(rng, n):
    means = np.column_stack([rng.random(n), np.zeros(n), rng.normal(size=n)])
    return strata.Strata(
        np.array([n]), np.arange(n), rng.uniform(5, 50, n), rng.uniform(2, 40, n), rng.beta(2, 3, n), means
    )


@given(st.integers(0, 60), st.integers(0, 20), st.floats(0, 20), st.floats(0.01, 1))
def test_weights_are_the_expectation_over_thinning(included, skipped, kappa, rho):
    skipped = skipped or int(not included)
    block = Observations(sp.io.from_counts([[included]], [[skipped]])["splicing"]).collect()
    found = np.ravel(weights.thinned(block, np.array([kappa]), np.array([rho]), np.array([0.4])))
    expected = plain.weights(included, skipped, kappa, rho, 0.4)
    np.testing.assert_allclose(found[:3], expected[:3], rtol=1e-5 if included < 3 else 2e-3 if skipped else 5e-3)
    np.testing.assert_allclose(found[3:], expected[3:], atol=found[0] * (1e-4 if included < 3 else 0.06))


@given(st.integers(0, 30), st.integers(1, 30), st.floats(0, 1), st.floats(0.01, 1))
def test_umi_weights(included, skipped, twice, rho):
    block = Observations(sp.io.from_counts([[included]], [[skipped]])["splicing"]).collect()
    found = weights.thinned(block._replace(seen_twice=np.array([twice])), np.zeros(1), np.array([rho]), np.array([0.5]))
    np.testing.assert_allclose(np.ravel(found[:2]), plain.umi_weights(included, skipped, twice, rho), rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_spread_and_levels(seed):
    block, kappa, level = one_event(seed)
    (rho,), _ = weights.spread(block, kappa, level, 3)
    assert rho == pytest.approx(
        plain.rho(block.inclusion, block.exclusion, kappa[block.cells], level[block.cells]), rel=1e-4
    )
    weighted = weights.weigh(block, kappa, level, 3)
    found = weights.levels(block, weighted, level, 3)
    expected = plain.levels(weighted, level[block.cells])
    np.testing.assert_allclose([found.psi[0], found.size[0], found.shielded[0]], expected, rtol=1e-6)


def test_strata_are_sums_of_cells_and_join_as_cells():
    block, kappa, level = one_event(0)
    weighted, own = weights.weigh(block, kappa, level, 3), level[block.cells]
    found = strata.of_cells(block, weighted, level, np.arange(3), kappa[:, None], None)
    total, psi, number = (
        np.bincount(own, values)[found.stratum]
        for values in (weighted.weight, weighted.weighted_psi, weighted.weight * kappa[block.cells])
    )
    np.testing.assert_allclose(
        [found.size, found.psi, found.means[:, strata.NUMBERS]], [total, psi / total, number / total]
    )
    joined, kept = found.merged(np.array([0, -1, 0])), found.stratum != 1
    expected = plain.together(found.n_cells[kept], found.size[kept], found.psi[kept])
    np.testing.assert_allclose([*joined.size, *joined.psi], expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_regression_finds_the_least_deviance(seed):
    rows, side, sample = some_strata(np.random.default_rng(seed), 12), np.arange(12) % 3, np.arange(12) // 3
    null = Term(0 * side), Term(0 * side, mean=strata.NUMBERS), Term(sample, 0.7, is_random=True)
    design = Design((*null, Term(0 * side, 0.3, strata.SHIELDED, is_random=True)), ((Term(side),),), np.eye(3))
    fit = regression.fit(rows, design)
    number, random = (
        rows.means[:, [strata.NUMBERS]],
        np.c_[0.7 * np.eye(4)[sample], 0.3 * rows.means[:, strata.SHIELDED]],
    )
    models = np.c_[np.ones(12), number], np.c_[np.eye(3)[side], number]
    expected = [plain.deviance(rows.psi, rows.size, fixed, random) for fixed in models]
    np.testing.assert_allclose(fit.deviance[0], expected, atol=1e-3)
    assert fit.rank.tolist() == [[2, 4]]


@pytest.mark.parametrize(("sizes", "psi"), [((12, 12), 0.3), ((10, 200), 0.2), ((40, 40), 0.05), ((30, 60), 0.5)])
def test_the_correction_is_the_mean_of_the_statistic(sizes, psi):
    counts = np.meshgrid(*(np.arange(size + 1) for size in sizes))
    chances = np.prod([stats.binom.pmf(count, size, psi) for count, size in zip(counts, sizes, strict=True)], axis=0)
    pooled = sum(counts) / sum(sizes)
    ratio = sum(
        stats.binom.logpmf(count, size, count / size) - stats.binom.logpmf(count, size, pooled)
        for count, size in zip(counts, sizes, strict=True)
    )
    size = np.array(sizes, float)
    rows = strata.Strata(np.array([2]), np.arange(2), size, size, np.full(2, psi), np.zeros((2, strata.NUMBERS)))
    assert few.correction(rows, np.arange(2))[0] == pytest.approx(2 * (chances * ratio).sum(), abs=0.04)


def test_sums_over_neighbours():
    block, kappa, level = one_event(1, n_cells=40)
    graph = sparse.random(40, 40, 0.2, "csr", random_state=0)
    dense = (graph + graph.T).toarray() * (1 - np.eye(40))
    weighted = weights.weigh(block, kappa, 0 * level, 1, pairs=False)
    found = autocorrelation._sums(block, weighted, autocorrelation.edges(graph))[:, 0]
    np.testing.assert_allclose(found, plain.neighbour_sums(weighted, block.cells, dense / dense.max()), rtol=1e-4)


@pytest.mark.parametrize("n_cells", [60, 400, 4000])
def test_evidence_is_the_tempered_likelihood(n_cells):
    block, steps = one_event(0, n_cells)[0], np.array([-1.0, 0, 1])
    ladder, log_prior = evidence.ladder(np.ones(n_cells), steps), np.log([0.2, 0.5, 0.3])
    tables, one_group = ladder.tables(1.0, (2, 1)), np.zeros(n_cells, np.int32)
    found = evidence.likelihoods(block, np.arange(1), one_group, 1, ladder, tables, log_prior, by_step=True)[0][0, 0]
    logs = [plain.evidence(block.inclusion, block.exclusion, n_cells, tables, rung) for rung in range(3)]
    logs = np.array(logs) + log_prior[:, None]
    np.testing.assert_allclose(found / found.sum(), softmax(logs), atol=3e-3)
    assert np.log(found.max() / np.sort(found, axis=None)[-2]) == pytest.approx(
        np.ptp(np.sort(logs, axis=None)[-2:]), rel=0.03, abs=0.01
    )


def test_cell_totals():
    adata = two_groups(np.random.default_rng(0), 50, 200)["splicing"]
    included, skipped = (adata.layers[name].toarray() for name in ("inclusion", "exclusion"))
    reads = included + skipped
    in_class = np.eye(4)[np.searchsorted([0.35 * 50, 0.7 * 50, 0.92 * 50], (reads > 0).sum(axis=0))]
    amount = np.c_[np.log(reads.clip(1)) @ in_class[:, :3], (included / 2 + skipped).sum(axis=1)]
    expected = np.stack([(reads > 0) @ in_class, amount], axis=-1)
    np.testing.assert_allclose(cell_rates.totals(Observations(adata).collect()), expected, rtol=3e-3)


def test_the_prior_of_shapes_is_that_of_the_manual():
    np.testing.assert_allclose(shapes._PRIOR.sum(axis=0), [27, 9 * 0.5, 27, 42 * 0.7])


def test_other_events_move_the_odds_of_bimodality_twofold_at_most():
    unsure = [1.0, 0.5, 0.5, 0]
    for others, odds in (([1.0, 0, 0, 0], 2), ([0, 0, 1.0, 0], 0.5)):
        bimodal = shapes.posterior(np.array([unsure] + [others] * 2000))[0, 0]
        assert bimodal / (1 - bimodal) == pytest.approx(odds)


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
