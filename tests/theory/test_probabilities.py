from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import scsplice as sp

shares = st.integers(0, 20).map(lambda twentieths: Fraction(twentieths, 20))
captures = st.sampled_from([0.01, 0.1, 0.5, 1.0])


def outcomes(psi, molecules, capture):
    """Every observed Psi of a detected gene with its probability, by enumeration."""
    found = {}
    for n in range(1, molecules + 1):
        chances = stats.binom.pmf(n, molecules, capture) * stats.binom.pmf(range(n + 1), n, float(psi))
        for k, chance in enumerate(chances):
            found[Fraction(k, n)] = found.get(Fraction(k, n), 0) + chance / (1 - (1 - capture) ** molecules)
    return found


@given(shares, st.integers(1, 12), captures, shares.filter(bool))
def test_a_cell_with_known_molecules_agrees_with_enumeration(psi, molecules, capture, delta):
    expected, options = outcomes(psi, molecules, capture), {"molecules": molecules, "capture": capture}
    found = sp.theory.p_observed([float(value) for value in expected], float(psi), **options)
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-12)
    assert sp.theory.p_binary(float(psi), **options) == pytest.approx(expected[0] + expected[1])
    near = sum(chance for value, chance in expected.items() if abs(value - psi) < delta)
    assert sp.theory.p_within(float(psi), float(delta), **options) == pytest.approx(near)


@given(shares, st.integers(1, 200), shares.filter(bool))
def test_captured_molecules_are_a_binomial_sample(psi, n, delta):
    chances = stats.binom.pmf(range(n + 1), n, float(psi))
    np.testing.assert_allclose(sp.theory.p_observed(np.arange(n + 1) / n, float(psi), captured=n), chances, atol=1e-12)
    assert sp.theory.p_binary(float(psi), captured=n) == pytest.approx(chances[0] + chances[-1])
    near = [abs(Fraction(k, n) - psi) < delta for k in range(n + 1)]
    assert sp.theory.p_within(float(psi), float(delta), captured=n) == pytest.approx(chances[near].sum())


def test_the_papers_formula_is_hypergeometric_for_whole_numbers():
    found = sp.theory.p_observed(np.arange(9) / 8, 0.25, captured=8, molecules=20, method="paper")
    np.testing.assert_allclose(found, stats.hypergeom.pmf(range(9), 20, 5, 8))


@pytest.mark.parametrize(("psi", "n", "capture"), [(0.05, 1, 0.1), (0.3, 4, 0.1), (0.5, 12, 0.5), (0.97, 6, 0.02)])
def test_the_papers_sum_and_integral_agree_with_the_plain_ones(psi, n, capture):
    observed, m = np.linspace(0, 1, 1001)[:, None], np.arange(n, np.floor(10 * n / capture))

    def choose(total, k):
        return np.where(k <= total, special.binom(total, k), 0)

    ways = choose(m * psi, n * observed) * choose(m * (1 - psi), n * (1 - observed))
    density = (ways * capture ** (n + 1) * (1 - capture) ** (m - n)).sum(axis=1)
    options = {"captured": n, "capture": capture, "method": "paper"}
    np.testing.assert_allclose(sp.theory.p_observed(observed[:, 0], psi, **options), density, rtol=1e-9)
    near = np.abs(observed[:, 0] - psi) < 0.1
    assert sp.theory.p_within(psi, **options) == pytest.approx(density[near].sum() / density.sum(), abs=0.005)


def test_reference_tables(shared):
    table = pd.read_csv(shared / "simulation/theory_binary_given_captured.tsv", sep="\t")
    for method, column in (("paper", "p_binary_authors_formula"), ("binomial", "p_binary_binomial")):
        found = sp.theory.p_binary(table["psi"], captured=table["captured"], method=method)
        np.testing.assert_allclose(found, table[column], rtol=1e-9)
    table = pd.read_csv(shared / "simulation/theory_binary_given_molecules.tsv", sep="\t")
    for method, column in (("paper", "p_binary_authors_formula"), ("binomial", "p_binary_binomial_splicing")):
        found = sp.theory.p_binary(0.5, molecules=table["molecules"], method=method)
        np.testing.assert_allclose(found, table[column], rtol=1e-9)


def test_logarithms_outlast_floats():
    assert sp.theory.p_binary(0.5, captured=5000, log=True) == pytest.approx(-4999 * np.log(2))
    assert sp.theory.p_binary(0.5, molecules=50_000, log=True) == pytest.approx(np.log(2) + 50_000 * np.log(0.95))
    assert -4000 < sp.theory.p_binary(0.5, captured=5000, method="paper", log=True) < -3000


@pytest.mark.parametrize("method", ["binomial", "paper"])
@pytest.mark.parametrize("count", ["captured", "molecules"])
def test_a_single_isoform_is_always_observed_as_it_is(method, count):
    options = {count: [[3], [20]], "method": method, "capture": [[0.1], [1]]}
    for found in (sp.theory.p_binary([0, 1], **options), sp.theory.p_within([0, 1], **options)):
        np.testing.assert_allclose(found, np.ones((2, 2)), atol=1e-6)
    assert isinstance(sp.theory.p_within(0.5, method=method, **{count: 4}), float)


@pytest.mark.parametrize(
    ("psi", "options", "message"),
    [
        (50, {"captured": 3}, "`psi` must be a number from 0 to 1"),
        (np.nan, {"captured": 3}, "`psi`"),
        (0.5, {"captured": 2.5}, "whole number"),
        (0.5, {"molecules": 1e12}, "1,000,000"),
        (0.5, {"molecules": 5, "capture": 0}, "`capture`"),
        (0.5, {}, "Give `captured`"),
        (0.5, {"captured": 6, "molecules": 5}, "exceeds"),
        (0.5, {"captured": 3, "method": "exact"}, "`method`"),
        (0.5, {"captured": 500_000, "method": "paper"}, "method='binomial'"),
        ([0.1, 0.2], {"captured": [1, 2, 3]}, "do not broadcast"),
    ],
)
def test_bad_arguments(psi, options, message):
    with pytest.raises(ValueError, match=message):
        sp.theory.p_binary(psi, **options)
