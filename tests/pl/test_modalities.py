import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import scsplice as sp
from scsplice.pl._colors import MODALITY_COLORS


@pytest.fixture
def mdata():
    psi = pd.DataFrame({"switch": [0.0] * 20 + [1.0] * 20, "both": [0.0, 1.0] * 20, "early": [1.0] * 20 + [None] * 20})
    mdata = sp.io.from_psi(psi, obs=pd.DataFrame({"group": ["a"] * 20 + ["b"] * 20}))
    sp.tl.waypoints(mdata, "group")
    sp.tl.modality(mdata, "group", method="quartiles")
    return mdata


def colors_by_place(ax):
    dots = ax.collections[0]
    return dict(zip(map(tuple, dots.get_offsets().tolist()), map(to_hex, dots.get_facecolor()), strict=True))


def test_bars_count_labelled_events(mdata):
    widths = {bars.get_label(): bars.datavalues.tolist() for bars in sp.pl.modality(mdata).containers}
    assert widths == {"excluded": [1, 0], "included": [1, 1], "bimodal": [1, 1]}
    assert sp.pl.modality(mdata, normalize=True).containers[1].datavalues == pytest.approx([1 / 3, 1 / 2])


def test_waypoints_take_the_colour_of_their_modality(mdata):
    expected = {(1, 0): "excluded", (0.5, 0.5): "bimodal", (0, 1): "included"}
    assert colors_by_place(sp.pl.waypoints(mdata, "a")) == {at: MODALITY_COLORS[name] for at, name in expected.items()}


def test_waypoints_ignore_modalities_of_other_groups(mdata):
    mdata["splicing"].obs["other"] = ["b"] * 20 + ["a"] * 20
    sp.tl.modality(mdata, "other", method="quartiles")
    del mdata["splicing"].obs["group"]
    assert len(set(colors_by_place(sp.pl.waypoints(mdata, "a")).values())) == 1


def test_voyages_point_from_a_to_b(mdata):
    arrows = sp.pl.voyages(mdata, "a", "b").collections[0]
    np.testing.assert_array_equal([arrows.X, arrows.Y, arrows.U, arrows.V], [[1], [0], [-1], [1]])
    assert to_hex(arrows.get_facecolor()[0]) == MODALITY_COLORS["included"]
    assert "0 of 3" in sp.pl.voyages(mdata, "a", "a").get_title()


def test_no_event_with_enough_cells(mdata):
    sp.tl.waypoints(mdata, "group", min_cells=99)
    sp.tl.modality(mdata, "group", method="quartiles", min_cells=99)
    assert not len(sp.pl.waypoints(mdata, "a", events="both").collections[0].get_offsets())
    assert not sp.pl.modality(mdata, normalize=True).containers


@pytest.mark.parametrize("plot", [sp.pl.modality, sp.pl.waypoints])
def test_missing_step_or_other_mask_is_refused(mdata, plot):
    with pytest.raises(ValueError, match="not computed with the mask"):
        plot(mdata, mask="reliable")
    with pytest.raises(ValueError, match=rf"sp\.tl\.{plot.__name__}"):
        plot(sp.io.from_psi([[0.5]]))
