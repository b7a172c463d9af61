import mudata
import numpy as np
import pandas as pd
import pytest

import scsplice as sp

# Inclusion and exclusion reads in two cells of group a, then two of group b.
EVENTS = {
    "even": ([20, 20, 20, 2], [10, 10, 10, 1]),
    "twin": ([20, 20, 20, 2], [10, 10, 10, 1]),
    "switch": ([2, 2, 0, 0], [0, 0, 1, 1]),
    "included": ([9, 9, 9, 9], [0, 0, 0, 0]),
    "only_a": ([2, 2, 0, 0], [1, 0, 0, 0]),
    "unseen": ([0, 0, 0, 0], [0, 0, 0, 0]),
}


@pytest.fixture
def mdata():
    tables = (pd.DataFrame({name: reads[side] for name, reads in EVENTS.items()}) for side in (0, 1))
    return sp.io.from_counts(*tables, obs=pd.DataFrame({"group": list("aabb")}))


@pytest.mark.parametrize(
    ("options", "removed"),
    [
        ({"min_cells": 0}, []),
        ({"min_cells": 3}, ["only_a", "unseen"]),
        ({"min_share": 0.5}, ["unseen"]),
        ({"min_reads": 6}, ["only_a", "unseen"]),
        ({"min_isoform_cells": 2}, ["included", "only_a", "unseen"]),
        ({"intermediate": 0.25}, ["included", "unseen"]),
        ({"intermediate": 0.2, "groupby": "group"}, ["included", "only_a", "unseen"]),
        ({"groupby": "group", "min_groups": 1}, ["unseen"]),
        ({"min_share": 0.75, "mask": "enough_reads"}, ["switch", "included", "only_a", "unseen"]),
    ],
)
def test_each_condition(mdata, options, removed, caplog):
    sp.tl.filter_reads(mdata)
    sp.pp.filter_events(mdata, **{"min_cells": 1} | options)
    assert mdata["splicing"].var_names.tolist() == [name for name in EVENTS if name not in removed]
    assert mdata.n_vars == 6 - len(removed)
    assert f"Removed {len(removed)} of 6" in caplog.text


def test_exclusion_counts_and_results_follow_the_subset(mdata, tmp_path):
    sp.tl.binary_share(mdata)
    psi, results = sp.get.psi(mdata), sp.get.results(mdata, "binary_share").set_index("event")
    sp.pp.filter_events(mdata, min_cells=1, intermediate=0.1)
    mdata.write(tmp_path / "cells.h5mu")
    for each in (mdata, mudata.read(tmp_path / "cells.h5mu")):
        kept = each["splicing"].var_names
        assert each["splicing"].X is None
        np.testing.assert_array_equal(each["splicing"].layers["exclusion"].toarray().T, [EVENTS[e][1] for e in kept])
        np.testing.assert_array_equal(sp.get.psi(each), psi[kept])
        np.testing.assert_array_equal(sp.get.results(each, "binary_share").set_index("event"), results.iloc[:4])


def test_leaving_nothing_is_an_error_that_changes_nothing(mdata):
    with pytest.raises(ValueError, match=r"filter_events.*no event.*6 fail min_cells=10"):
        sp.pp.filter_events(mdata)
    assert mdata["splicing"].n_vars == 6
    assert "scsplice" not in mdata["splicing"].uns


def test_bad_options_and_views_are_refused(mdata):
    for options in ({"min_share": 50}, {"intermediate": 0.8}, {"min_groups": 2}, {"min_cells": -1}):
        with pytest.raises(ValueError, match=f"`{next(iter(options))}` must"):
            sp.pp.filter_events(mdata, **options)
    with pytest.raises(ValueError, match="view"):
        sp.pp.filter_events(mdata["splicing"][:2])
    with pytest.raises(ValueError, match="only Psi"):
        sp.pp.filter_events(sp.io.from_psi([[0.5]]), min_reads=1)


def test_bare_psi_can_be_filtered():
    adata = sp.io.from_psi([[0.5, np.nan], [0.0, 1.0]])["splicing"]
    assert sp.pp.filter_events(adata, min_cells=2, copy=True).var_names.tolist() == ["event_0"]
    assert adata.n_vars == 2
