import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import scsplice as sp

TABLE = pd.DataFrame([[4, 0], [1, 6], [0, 0]], index=["c1", "c2", "c3"], columns=["e1", "e2"])


def test_tables_are_aligned_by_name():
    obs = pd.DataFrame({"kind": ["z", "extra", "y", "x"]}, index=["c3", "c9", "c2", "c1"])
    mdata = sp.io.from_counts(TABLE, TABLE.iloc[::-1, ::-1], obs=obs)
    assert mdata["splicing"].obs["kind"].tolist() == ["x", "y", "z"]
    np.testing.assert_allclose(sp.get.psi(mdata), np.where(TABLE > 0, 1 / 3, np.nan))


def test_umis_count_one_junction_per_isoform():
    assert sp.get.psi(sp.io.from_counts(TABLE, TABLE, umi=True)).loc["c1", "e1"] == 0.5


def test_inputs_are_not_shared_with_the_result():
    counts, tpm = sparse.csc_matrix(TABLE, dtype=np.int32), AnnData(np.ones((3, 2)), obs=TABLE[[]])
    mdata = sp.io.from_counts(counts, counts, obs=TABLE[[]], expression=tpm)
    mdata["splicing"].layers["inclusion"].data[:] = 9
    mdata["rna"].X[:] = 9
    assert (counts.max(), tpm.X.max(), mdata["rna"].layers["tpm"].max()) == (6, 1, 1)
    assert "tpm" not in tpm.layers


@pytest.mark.parametrize(
    ("exclusion", "options", "message"),
    [
        (-TABLE, {}, "negative"),
        (TABLE / 3, {}, "fractional"),
        (TABLE.where(TABLE > 0), {}, "missing"),
        (TABLE.astype("Int64").where(TABLE > 0), {}, "missing"),
        (TABLE * 2**40, {}, "limit"),
        (TABLE.assign(e1="many"), {}, "numbers only"),
        (TABLE.rename(index={"c2": "c1"}), {}, "duplicate cell"),
        (TABLE.rename(index={"c2": "c7"}), {}, "same cells"),
        (np.ones((2, 3)), {}, "shape"),
        (TABLE, {"obs": pd.DataFrame(index=["c1", "c2", "other"])}, "no row for the cells 'c3'"),
        (TABLE, {"var": pd.DataFrame({"n_inclusion_junctions": 0}, index=["e1", "e2"])}, "at least 1"),
        (TABLE, {"expression": AnnData(np.ones((1, 1)), obs=pd.DataFrame(index=["x"]))}, "shares no cell"),
    ],
)
def test_bad_counts_are_refused(exclusion, options, message):
    with pytest.raises(ValueError, match=message):
        sp.io.from_counts(TABLE, exclusion, **options)


@pytest.mark.parametrize(("psi", "message"), [(TABLE, "outside"), (-TABLE / 9, "outside"), (sparse.eye(2), "sparse")])
def test_bad_psi_is_refused(psi, message):
    with pytest.raises(ValueError, match=message):
        sp.io.from_psi(psi)


def test_sparse_frames_are_counts_but_no_psi():
    counts = pd.DataFrame({"chr1:100-200:+": [3, 0, 1], "chr1:100-500:+": [0, 2, 1]}, index=["a", "b", "c"])
    frame = counts.astype(pd.SparseDtype(int, 0))
    pd.testing.assert_frame_equal(
        sp.get.psi(sp.io.from_counts(frame, frame.iloc[::-1])), sp.get.psi(sp.io.from_counts(counts, counts))
    )
    np.testing.assert_array_equal(sp.io.from_junctions(frame)["junctions"].X.toarray(), counts)
    with pytest.raises(ValueError, match="cannot be told from 0"):
        sp.io.from_psi((counts / 3).astype(pd.SparseDtype(float, 0)))
