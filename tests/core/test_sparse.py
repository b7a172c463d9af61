import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from scsplice._core.column_sums import sum_columns
from scsplice._core.compress import sparse_from_dense


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=0), elements=st.sampled_from([0, 0, 2, np.nan])))
def test_compressing_keeps_every_value_in_either_order(values):
    for ordered in (values, np.asfortranarray(values)):
        matrix = sparse_from_dense(ordered)
        np.testing.assert_array_equal(matrix.toarray(), values)
        assert matrix.nnz == np.count_nonzero(values)


@given(arrays(np.int32, (6, 4), elements=st.integers(0, 2)), arrays(np.int32, (4, 5), elements=st.integers(0, 1)))
def test_sums_of_columns_equal_the_product(counts, pick):
    summed = sum_columns(sparse.csc_matrix(counts), sparse.csc_matrix(pick))
    np.testing.assert_array_equal(summed.toarray(), counts @ pick)
    assert summed.has_canonical_format
