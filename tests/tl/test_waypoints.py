import numpy as np
import pandas as pd
import pytest

import scsplice as sp


@pytest.mark.parametrize("cell_type", ["ES2i", "Motor neuron"])
def test_waypoints_equal_bonvoyage(chen, shared, cell_type):
    name = f"waypoints_{cell_type.replace(' ', '_')}.tsv.gz"
    expected = pd.read_csv(shared / "chen/expedition" / name, sep="\t", index_col="event")
    sp.tl.waypoints(chen, "cell_type")
    found = sp.get.results(chen, "waypoints", group=cell_type).dropna(subset="x").set_index("event")
    assert set(found.index) == set(expected.index)
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-8)


def test_voyages_equal_bonvoyage(chen, shared):
    expected = pd.read_csv(shared / "chen/expedition/voyages_ES2i_to_Motor_neuron.tsv.gz", sep="\t", index_col=0)
    sp.tl.waypoints(chen, "cell_type")
    found = sp.get.voyages(chen, "ES2i", "Motor neuron").set_index("event")
    assert set(found.index) == set(expected.index)
    found, numbers = found.loc[expected.index], ["dx", "dy", "magnitude"]
    np.testing.assert_allclose(found[numbers], expected[numbers], atol=1e-8)
    assert found["direction"].astype(object).fillna("").tolist() == expected["direction"].fillna("").tolist()


def test_bin_edges_are_closed_on_the_left():
    mdata = sp.io.from_counts([[2], [18], [0], [0]], [[9], [1], [5], [0]])
    sp.tl.waypoints(mdata, min_cells=3)
    assert sp.get.results(mdata, "waypoints").loc[0, ["x", "y", "n_cells"]].tolist() == [1 / 3, 1 / 3, 3]
