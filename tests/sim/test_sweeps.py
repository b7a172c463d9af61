import numpy as np
import pandas as pd
import pytest

import scsplice as sp


def test_half_of_the_observations_are_binary_where_the_paper_says():
    table = sp.sim.sweep_expression(n_cells=5, rng=0)
    halves = sp.sim.half_binary(table)
    assert halves.to_dict() == pytest.approx({0.1: 128, 0.2: 66, 0.5: 45}, rel=0.15)
    np.testing.assert_allclose(sp.pl.sweep_expression(table).collections[0].get_offsets()[:, 0], halves)


def test_a_curve_that_does_not_cross_one_half_has_no_crossing():
    table = pd.DataFrame({"psi": 0.1, "molecules": [1, 2, 3], "binary_share": [np.nan, 1, 0.9]})
    assert sp.sim.half_binary(table).isna().all()


def test_the_capture_sweep_matches_the_papers(shared):
    published = pd.read_csv(shared / "simulation" / "sim_capture_binary.tsv.gz", sep="\t", index_col=0)
    ours = sp.sim.sweep_capture([0.01, 0.1], repeats=10, rng=0).groupby("capture")["binary_share"].mean()
    np.testing.assert_allclose(ours, published[["0.01", "0.1"]].mean(), atol=0.03)


def test_many_capture_rates_are_drawn_as_ten_lines_from_the_lowest_to_the_highest():
    table = sp.sim.sweep_capture(np.arange(1, 26) / 100, n_genes=20, n_cells=5, repeats=1, rng=0)
    labels = [text.get_text() for text in sp.pl.sweep_capture(table).get_legend().get_texts()]
    assert (len(labels), labels[0], labels[-1]) == (10, "0.01", "0.25")


def test_low_capture_inflates_the_variance_and_leaves_the_mean():
    table = sp.sim.sweep_error([0.01, 0.25], n_genes=150, n_cells=100, rng=0)
    errors = table.groupby("capture")[["mean_error", "variance_error"]].median()
    assert errors["mean_error"].abs().max() < 0.05
    assert errors.loc[0.01, "variance_error"] > 1.5 * errors.loc[0.25, "variance_error"] > 0
    heights = [line.get_ydata()[0] for line in sp.pl.sweep_error(table, "variance").lines]
    assert all(np.isclose(heights, median).any() for median in errors["variance_error"])


def test_bad_sweeps_are_refused():
    with pytest.raises(ValueError, match="`psi` must be from 0 to 1"):
        sp.sim.sweep_expression([0.5, 50])
    with pytest.raises(ValueError, match="empty"):
        sp.sim.sweep_capture([])
    with pytest.raises(ValueError, match=r"table that `sp\.sim\.sweep_error` returns"):
        sp.pl.sweep_error(pd.DataFrame({"capture": [0.1]}))
