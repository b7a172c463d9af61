import matplotlib.pyplot as plt
import numpy as np
import pytest

import scsplice as sp


@pytest.mark.parametrize(
    ("name", "options", "formula"),
    [
        ("p_binary", {}, lambda x: 0.2**x + 0.8**x),
        ("p_binary", {"capture": 0.1}, lambda x: (0.98**x + 0.92**x - 2 * 0.9**x) / (1 - 0.9**x)),
        ("p_within", {"delta": 0.3}, lambda x: sp.theory.p_within(0.2, 0.3, captured=x)),
        ("likelihood_width", {"max_molecules": 6}, lambda x: sp.theory.likelihood_width(0.2, x)),
        ("molecules_needed", {"capture": 0.5}, lambda x: sp.theory.molecules_needed(x, 0.2, capture=0.5)),
    ],
)
def test_lines_show_the_formulas(name, options, formula):
    _, ax = plt.subplots()
    assert getattr(sp.pl, name)(0.2, ax=ax, **options) is ax
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, formula(x))


def test_stems_show_each_possible_observation():
    tops = [segment[1] for segment in sp.pl.p_observed(0.5, captured=2).collections[0].get_segments()]
    np.testing.assert_allclose(tops, [[0, 0.25], [0.5, 0.5], [1, 0.25]])


def test_bad_values_leave_no_figure():
    with pytest.raises(ValueError, match="`psi`"):
        sp.pl.p_binary(50)
    assert not plt.get_fignums()
