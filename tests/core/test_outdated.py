"""Results whose cell columns were overwritten, and labels that were removed."""

import mudata
import numpy as np
import pandas as pd
import pytest

import scsplice as sp

CHANGED = "'leiden' has changed since"


@pytest.fixture(scope="module")
def tested():
    mdata = sp.sim.simulate(n_cells=120, n_genes=40, n_groups=3, trajectory=True, delta_psi=0.4, rng=0)
    mdata["rna"].obs["leiden"] = mdata["splicing"].obs["group"]
    sp.tl.differential(mdata, "leiden")
    sp.tl.modality(mdata, "leiden")
    sp.tl.trend(mdata, "pseudotime")
    return mdata


@pytest.mark.parametrize("cells", [slice(None), slice(100, 10, -1)])
def test_new_clusters_are_never_paired_with_old_results(tested, cells, tmp_path):
    mdata = tested[cells].copy()
    mdata["rna"].obs["leiden"] = np.random.default_rng(0).permutation(mdata["rna"].obs["leiden"])
    del mdata["splicing"].varm["trend"]
    with pytest.warns(UserWarning, match=CHANGED):
        assert sp.get.results(mdata, "differential")["outdated"].str.contains(CHANGED).all()
    with pytest.warns(UserWarning, match=CHANGED):
        assert "FDR" not in sp.pl.heatmap(mdata, groupby="leiden", show=False).get_title()
    with pytest.raises(ValueError, match=CHANGED):
        sp.pl.heatmap(mdata, groupby="leiden", key="differential")
    with pytest.raises(ValueError, match=CHANGED):
        sp.tl.permuted_modalities(mdata, n_rounds=1)
    sp.report(mdata, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "leiden has changed since differential" in page
    assert 'id="hits"' not in page

    sp.tl.differential(mdata, "leiden")
    assert "outdated" not in sp.get.results(mdata, "differential")


def test_a_new_pseudotime_is_not_drawn_under_an_old_curve(tested):
    mdata = tested.copy()
    for part in (mdata, *mdata.mod.values()):
        if "pseudotime" in part.obs:
            part.obs["pseudotime"] = 1 - part.obs["pseudotime"]
    with pytest.raises(ValueError, match="'pseudotime' has changed"):
        sp.pl.trend(mdata, mdata["splicing"].var_names[0])


def test_files_and_dtypes_change_nothing(tested, tmp_path):
    tested.copy().write(tmp_path / "saved.h5mu")
    mdata = mudata.read_h5mu(tmp_path / "saved.h5mu")
    mdata["rna"].obs["leiden"] = mdata["rna"].obs["leiden"].astype(int)
    for key in ("differential", "trend"):
        assert "outdated" not in sp.get.results(mdata, key)


@pytest.mark.parametrize("place", ["splicing", "rna", "mdata"])
def test_a_removed_label_stays_removed(tested, place):
    mdata = tested.copy()
    labels = mdata["splicing"].obs["group"]
    for part in (mdata, mdata["rna"], mdata["splicing"]):
        part.obs["kind"] = labels
    mdata.mod.get(place, mdata).obs["kind"] = labels.cat.remove_categories("2")
    sp.tl.differential(mdata, "kind")
    sp.tl.differential(mdata, "leiden", groups=["0", "1"], key_added="two")
    pd.testing.assert_frame_equal(sp.get.results(mdata, "differential"), sp.get.results(mdata, "two"))


@pytest.mark.parametrize("key", ["technical", "pool", "coverage_rate"])
def test_keys_of_our_own_notes_are_refused(tested, key):
    mdata = tested.copy()
    with pytest.raises(ValueError, match="Choose another `key_added`"):
        sp.tl.differential(mdata, "leiden", key_added=key)
    assert key not in mdata["splicing"].varm
