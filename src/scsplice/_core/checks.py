"""Checks on the values and names that users hand us."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core.columns import in_memory
from scsplice._core.compress import sparse_from_dense
from scsplice._core.messages import some

MAX_COUNT = np.iinfo(np.int32).max


def unframed(table: Any) -> Any:
    """Return a DataFrame that leaves out its zeros, as from `AnnData.to_df`, as a sparse matrix; else the table."""
    types = set(table.dtypes) if isinstance(table, pd.DataFrame) else ()
    is_sparse = types and all(isinstance(each, pd.SparseDtype) and each.fill_value == 0 for each in types)
    return table.sparse.to_coo().tocsc() if is_sparse else table


def as_counts(matrix: Any, source: str) -> sparse.csc_matrix:
    """Return whole, non-negative counts as canonical int32 CSC, or say what is wrong with `source`."""
    counts = unframed(in_memory(matrix))
    if not isinstance(counts, sparse.csc_matrix):
        counts = sparse.csc_matrix(counts if sparse.issparse(counts) else sparse_from_dense(as_numbers(counts, source)))
    values = counts.data
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise ValueError(f"{source} has missing or infinite counts. Write 0 where no read was seen.")
        if (fractional := values[values != np.rint(values)]).size:
            raise ValueError(
                f"{source} has fractional counts, such as {fractional[0]:g}. "
                "Give raw read or UMI counts, not normalised or log values."
            )
    if values.min(initial=0) < 0:
        raise ValueError(f"{source} has negative counts, such as {values.min():g}. Give raw counts.")
    if values.dtype != np.int32 and values.max(initial=0) > MAX_COUNT:
        raise ValueError(f"{source} has a count above the limit of {MAX_COUNT:,}. Give raw counts.")
    if values.dtype != np.int32:  # scipy's `astype` would copy the indices too.
        counts = sparse.csc_matrix((values.astype(np.int32), counts.indices, counts.indptr), counts.shape)
    if not counts.has_canonical_format:
        counts = counts.copy()  # The arrays may be the user's own.
        counts.sum_duplicates()
    return counts


def as_psi(matrix: Any, source: str) -> np.ndarray:
    """Return dense float64 values in [0, 1], NaN where missing, or say what is wrong with `source`."""
    if sparse.issparse(unframed(matrix)):
        raise ValueError(
            f"{source} is sparse, so a missing Psi cannot be told from 0. "
            "Give a dense table with NaN for missing values, or give counts to `sp.io.from_counts`."
        )
    psi = as_numbers(matrix, source).astype(np.float64, copy=False)
    if (outside := psi[(psi < 0) | (psi > 1)]).size:
        raise ValueError(
            f"{source} has values outside [0, 1], such as {outside[0]:g}. "
            "Divide percentages by 100, and write missing values as NaN."
        )
    return psi


def as_numbers(matrix: Any, source: str) -> np.ndarray:
    """Return a table as a two-dimensional numeric array."""
    values = np.asarray(matrix)
    if values.ndim != 2:
        raise ValueError(f"{source} must be a table of cells x events, but has shape {values.shape}.")
    if values.dtype.kind in "iuf":
        return values
    try:
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{source} must hold numbers only ({error}). Move names into the index.") from error


def check_unique(names: pd.Index, what: str, source: str) -> None:
    """Refuse repeated names, since everything is aligned by name."""
    if not names.is_unique:
        repeated = names[names.duplicated()].unique()
        raise ValueError(f"{source} has duplicate {what} names: {some(repeated)}. Make them unique.")
