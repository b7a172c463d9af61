import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scsplice as sp


@given(st.floats(5, 35), st.floats(5, 35))
def test_psi_is_the_share_of_template(inclusion, exclusion):
    psi = sp.get.psi(sp.io.from_qpcr([[inclusion]], [[exclusion]])).iloc[0, 0]
    assert psi == pytest.approx(2**-inclusion / (2**-inclusion + 2**-exclusion))


@pytest.mark.parametrize("none", [np.nan, None, 999, 40, "Undetermined", ""])
def test_reactions_without_signal(none):
    mdata = sp.io.from_qpcr(pd.DataFrame({"e": [20, none, none]}), pd.DataFrame({"e": [none, 20, none]}))
    np.testing.assert_array_equal(sp.get.psi(mdata)["e"], [1, 0, np.nan])


def test_gene_primers_and_markers_are_matched_by_name(tmp_path):
    inclusion = pd.DataFrame({"e1": [20.0, 20, 20], "e2": [21.0, 21, 21]}, index=["a", "b", "c"])
    genes = pd.DataFrame({"POU5F1": [30, 10, 12], "PKM": [20, 25.5, 25], "e2": [20, 20, 999]}, index=["c", "b", "a"])
    var = pd.DataFrame({"gene_name": ["PKM", "other"]}, index=["e1", "e2"])
    exclusion = (inclusion + 2).iloc[::-1, ::-1]
    mdata = sp.io.from_qpcr(inclusion, exclusion, expression=genes, var=var, markers={"POU5F1": 20})
    mdata.write(tmp_path / "qpcr.h5mu")
    mdata = mudata.read_h5mu(tmp_path / "qpcr.h5mu")
    np.testing.assert_allclose(sp.get.psi(mdata).loc[["a", "b"]], [[0.8, np.nan], [np.nan, 0.8]])
    assert mdata["rna"].to_df().T.to_dict("list") == {"a": [13, 0, 0], "b": [15, 0, 5]}


def test_an_array_of_gene_primers_is_matched_by_position():
    mdata = sp.io.from_qpcr([[20, 20]], [[20, 20]], expression=[[26, 24]])
    np.testing.assert_array_equal(sp.get.psi(mdata), [[np.nan, 0.5]])


@pytest.mark.parametrize(
    ("exclusion", "options", "message"),
    [
        ([[0]], {}, "raw Ct"),
        ([["20,5"]], {}, "numbers only"),
        ([[20, 20]], {}, "must match"),
        ([[20]], {"markers": {"a": 20}}, "columns of `expression`"),
        ([[20]], {"expression": pd.DataFrame({"a": [20]}, index=["x"])}, "no row for the cells"),
    ],
)
def test_bad_input_is_named(exclusion, options, message):
    with pytest.raises(ValueError, match=message):
        sp.io.from_qpcr([[20]], exclusion, **options)


def test_modality_and_waypoints_work_without_counts():
    cycles = np.tile([[18.0, 18], [18, 999]], (15, 1))
    mdata = sp.io.from_qpcr(cycles, np.where(cycles == 18, 999, 18))
    sp.tl.modality(mdata, method="anchor")
    sp.tl.waypoints(mdata)
    assert sp.get.results(mdata, "modality")["modality"].tolist() == ["included", "bimodal"]
    assert sp.get.results(mdata, "waypoints")["y"].tolist() == [1, 0.5]
