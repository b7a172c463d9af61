import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scsplice as sp


def test_widths_are_the_papers(shared):
    table = pd.read_csv(shared / "simulation/theory_likelihood_width.tsv", sep="\t", index_col=0)
    found = sp.theory.likelihood_width(table.columns.astype(float), table.index.to_numpy()[:, None])
    np.testing.assert_allclose(found, table, atol=1e-12)


def test_binomial_widths_have_closed_forms():
    n = np.array([1, 2, 50, 10_000])
    for observed, expected in ((0, 1 - 0.9 ** (1 / n)), (1, 1 - 0.9 ** (1 / n)), (0.5, np.sqrt(1 - 0.9 ** (2 / n)))):
        np.testing.assert_allclose(sp.theory.likelihood_width(observed, n, method="binomial"), expected, rtol=1e-6)


def test_the_two_widths_are_alike():
    np.testing.assert_allclose(
        sp.theory.likelihood_width(0.25, [4, 8, 20]),
        sp.theory.likelihood_width(0.25, [4, 8, 20], method="binomial"),
        atol=0.02,
    )


@given(st.integers(0, 20), st.sampled_from([0.2, 0.3]), st.sampled_from([0.6, 0.95]), st.sampled_from([1, 0.9, 0.3]))
def test_needed_molecules_are_the_first_that_always_suffice(twentieths, delta, confidence, capture):
    psi = twentieths / 20
    needed = sp.theory.molecules_needed(psi, delta, confidence=confidence, capture=capture)
    chances = sp.theory.p_within(psi, delta, molecules=np.arange(1, needed + 40), capture=capture)
    assert (chances[needed - 1 :] >= confidence - 1e-9).all()
    assert needed == 1 or chances[needed - 2] < confidence


def test_many_needed_molecules_approach_the_normal_rule():
    found = sp.theory.molecules_needed(0.5, 0.01, capture=[1, 0.05])
    assert found == pytest.approx(1.96**2 * 0.25 / 0.01**2 / np.array([1, 0.05]), rel=0.015)
