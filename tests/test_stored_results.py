"""A file of format version 1 stays usable."""

from pathlib import Path

import h5py
import mudata
import numpy as np
import pytest

import scsplice as sp
from scsplice._core import keys
from scsplice._core.container import quiet_mudata

FILE = Path(__file__).parent / "stored" / "version_1.h5mu"
TABLES = "modality kruskal differential waypoints trend autocorrelation psix modules binary_share compare_bulk charge"


@pytest.fixture
def stored():
    with quiet_mudata():
        return mudata.read_h5mu(FILE)


def test_opens_whole(stored):
    with h5py.File(FILE) as file:
        for name, modality in file["mod"].items():
            for slot in ("layers", "obsm", "varm", "obsp", "uns"):
                assert set(modality.get(slot, ())) == set(getattr(stored[name], slot)) - {None}
        np.testing.assert_allclose(sp.get.psi(stored), file["mod/splicing/layers/psi"][:], rtol=1e-6)


@pytest.mark.parametrize("key", TABLES.split())
def test_results_are_readable(stored, key):
    table = sp.get.results(stored, key)
    assert len(table) > 0
    assert set(table["event"]) <= set(stored["splicing"].var_names)


def test_plots_draw(stored):
    event = sp.get.results(stored, "trend")["event"].iloc[0]
    assert sp.pl.volcano(stored, "1", show=False).has_data()
    assert sp.pl.modality(stored, show=False).has_data()
    assert sp.pl.trend(stored, event, show=False).has_data()
    assert sp.pl.voyages(stored, "0", "1", show=False).has_data()


def test_newer_format_is_refused(stored):
    stored["splicing"].uns[keys.RECORDS]["format_version"] += 1
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade scsplice"):
        sp.get.results(stored, "kruskal")
