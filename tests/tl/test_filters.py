import mudata
import numpy as np
import pytest
from census_cells import counts, known_molecules
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import scsplice as sp


@pytest.fixture
def mdata():
    return sp.pp.coverage_rate(known_molecules(), copy=True)


def reliable(mdata, **options):
    sp.tl.filter_molecules(mdata, **options)
    return mdata["splicing"].layers["reliable"].toarray()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_molecule_filter_equals_the_papers_formula(mdata, form, monkeypatch):
    monkeypatch.setattr(sp.settings, "block_size", 500)
    rates, molecules = mdata["splicing"].obs[["coverage_rate"]].to_numpy(), mdata["rna"].layers["mrna"]
    mdata["rna"].layers["mrna"] = form(molecules)
    deep = sum(counts(mdata)) >= 10 * (1 + sp.get.psi(mdata).to_numpy()) * rates
    np.testing.assert_array_equal(reliable(mdata), deep & (molecules >= 10))
    np.testing.assert_array_equal(reliable(mdata, use_census=False), deep)
    assert (deep & (molecules < 10)).any()


def test_expected_reads_follow_the_junctions_of_the_event():
    mdata = sp.io.from_counts([[0], [0], [20]], [[20], [19], [0]])
    mdata["splicing"].var["n_exclusion_junctions"] = 2
    mdata["splicing"].obs["coverage_rate"] = 1.0
    assert reliable(mdata, use_census=False).ravel().tolist() == [True, False, True]


def test_nothing_passes_where_molecules_are_unknown(mdata, caplog):
    expected = reliable(mdata)
    assert expected[:3].any(axis=1).all()
    mdata["rna"].obs.loc["c1", "census_outlier"] = True
    mdata["splicing"].obs.loc["c2", "coverage_rate"] = np.nan
    mdata.mod["rna"] = mdata["rna"][:0:-1, -2::-1].copy()
    expected[:3] = expected[:, -1] = False
    np.testing.assert_array_equal(reliable(mdata), expected)
    assert "1 Census outliers" in caplog.text


def test_umis_need_neither_census_nor_rate():
    mdata = sp.io.from_counts([[6], [6], [0]], [[4], [3], [0]], umi=True)
    assert reliable(mdata).ravel().tolist() == [True, False, False]


@settings(deadline=None, max_examples=25)
@given(arrays(int, (2, 5, 3), elements=st.integers(0, 15)), st.integers(0, 12), st.booleans())
def test_read_filter_equals_its_definition(both, min_reads, scaled):
    both[:, 0, 0] = 15
    inclusion, exclusion = both
    mdata = sp.io.from_counts(inclusion, exclusion)
    sp.tl.filter_reads(mdata, min_reads=min_reads, scaled=scaled)
    total, psi = inclusion + exclusion, sp.get.psi(mdata).to_numpy()
    expected = (total > 0) & (total >= min_reads * (1 + scaled * psi) - 1e-9)
    np.testing.assert_array_equal(mdata["splicing"].layers["enough_reads"].toarray(), expected)


def test_a_filter_that_leaves_nothing_is_named(mdata):
    for name in ("inclusion", "exclusion"):
        mdata["splicing"].layers[name].data[:] = 0
    with pytest.warns(UserWarning, match="filter_molecules.*min_molecules=10.*leaves nothing"):
        assert not reliable(mdata).any()


def test_bad_input_is_named(mdata):
    with pytest.raises(ValueError, match=r"sp\.pp\.coverage_rate"):
        sp.tl.filter_molecules(known_molecules())
    with pytest.raises(ValueError, match="only Psi"):
        sp.tl.filter_reads(sp.io.from_psi([[0.5]]))
    with pytest.raises(ValueError, match="key_added"):
        sp.tl.filter_reads(mdata, key_added="inclusion")
    with pytest.raises(ValueError, match="min_molecules"):
        sp.tl.filter_molecules(mdata, min_molecules=np.nan)
    mdata["splicing"].obs["coverage_rate"] *= -1
    with pytest.raises(ValueError, match="negative"):
        sp.tl.filter_molecules(mdata)
    assert "reliable" not in mdata["splicing"].layers


def test_flags_and_summaries_survive_a_file(mdata, tmp_path):
    expected = reliable(mdata)
    mdata.write(tmp_path / "cells.h5mu")
    np.testing.assert_array_equal(
        mudata.read(tmp_path / "cells.h5mu")["splicing"].layers["reliable"].toarray(), expected
    )
