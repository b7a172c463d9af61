import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import scsplice as sp


@settings(deadline=None, max_examples=25)
@given(arrays(int, (2, 6, 4), elements=st.integers(0, 3)), st.booleans(), st.sampled_from([70, 10**6]))
def test_metrics_equal_pandas(both, psi_only, block_size):
    mdata = sp.io.from_counts(*both)
    psi, reads = sp.get.psi(mdata), both.sum(axis=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sp.settings, "block_size", block_size)
        adata = sp.pp.calculate_qc_metrics(sp.io.from_psi(psi) if psi_only else mdata, copy=True)["splicing"]
    for axis, table in enumerate((adata.var, adata.obs)):
        np.testing.assert_array_equal(table["n_observed"], psi.count(axis=axis))
        np.testing.assert_allclose(table["observed_share"], psi.notna().mean(axis=axis))
        np.testing.assert_allclose(table["binary_share"], psi.isin([0, 1]).sum(axis=axis) / psi.count(axis=axis))
        assert "total_reads" not in table if psi_only else table["total_reads"].tolist() == list(reads.sum(axis=axis))
    np.testing.assert_allclose(adata.var["mean_psi"], psi.mean())


def test_qc_says_how_many_events_the_data_support(caplog):
    inclusion = np.array([[6, 1, 20, 0]] * 12)
    exclusion = np.array([[4, 1, 0, 0]] * 12)
    exclusion[:9, 2] = 1
    inclusion[:9, 3] = exclusion[:9, 3] = 50
    inclusion, exclusion = np.column_stack([inclusion, [5] * 12]), np.column_stack([exclusion, [0] * 12])
    mdata = sp.io.from_counts(inclusion, exclusion, umi=True)
    sp.pp.calculate_qc_metrics(mdata)
    assert mdata["splicing"].var["testable"].tolist() == [True, True, True, False, False]
    assert mdata["splicing"].var["well_covered"].tolist() == [True, False, True, False, False]
    assert "tests of 3 of 5 events" in caplog.text
    assert "2 have 10 UMIs" in caplog.text


def test_raw_barcodes_are_called_out(caplog):
    counts = np.eye(100, 3)
    sp.pp.calculate_qc_metrics(sp.io.from_counts(counts, counts, umi=True))
    assert caplog.records[-1].levelname == "WARNING"
    assert "tests of 0 of 3 events" in caplog.text
    assert "97 of 100 cells have no observation" in caplog.text


def test_masked_observations_count_as_missing():
    mdata = sp.io.from_counts([[10], [1]], [[10], [0]])
    sp.tl.filter_reads(mdata)
    sp.pp.calculate_qc_metrics(mdata, mask="enough_reads")
    found = mdata["splicing"].var.iloc[0]
    assert found[["total_reads", "n_observed", "binary_share"]].tolist() == [20, 1, 0]
