"""Put a modality's cells in another order, with room for cells that it lacks. Lazy counts stay lazy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numba import njit
from scipy import sparse

from scsplice._core import columns
from scsplice._core.container import storable


def with_cells(adata: AnnData, rows: np.ndarray, names: pd.Index) -> AnnData:
    """Return some rows under new names. A row of -1 is a cell with no count and no annotation."""
    parts: dict[str, Any] = {
        slot: {key: take_rows(values, rows, names) for key, values in getattr(adata, slot).items() if key is not None}
        for slot in ("layers", "obsm")
    }
    parts["obsp"] = {key: take_rows(take_rows(values, rows).T, rows).T for key, values in adata.obsp.items()}
    if adata.raw is not None:
        parts["raw"] = {"X": _counts(adata.raw.X, rows), "var": adata.raw.var, "varm": dict(adata.raw.varm)}
    parts |= {slot: dict(getattr(adata, slot)) for slot in ("varm", "varp", "uns")}
    counts = None if adata.X is None else _counts(adata.X, rows)
    return AnnData(counts, obs=take_rows(adata.obs, rows, names), var=adata.var.copy(), **parts)


def _counts(matrix: Any, rows: np.ndarray) -> Any:
    return take_rows(matrix, rows, missing=0)


def take_rows(values: Any, rows: np.ndarray, names: pd.Index | None = None, *, missing: float = np.nan) -> Any:
    """Return rows of a table or a matrix. Those of -1 hold `missing` in dense floats, and else zeros."""
    if isinstance(values, pd.DataFrame):
        table = values.reset_index(drop=True).reindex(rows).set_axis(names)
        flags = values.select_dtypes(bool).columns if (rows < 0).any() else []
        table = table.astype(dict.fromkeys(flags, "boolean"))
        return table.assign(**storable(table.select_dtypes(object)).set_axis(names)) if (rows < 0).any() else table
    if columns.is_lazy(values):
        from dask.array.utils import meta_from_array

        whole = values.rechunk({0: -1})
        shape = ((len(rows),), *whole.chunks[1:])
        return whole.map_blocks(
            partial(take_rows, rows=rows, missing=missing), chunks=shape, meta=meta_from_array(whole)
        )
    if sparse.issparse(values):
        found = np.flatnonzero(rows >= 0)
        pick = sparse.csc_matrix(
            (np.ones(len(found), values.dtype), (found, rows[found])), (len(rows), values.shape[0])
        )
        return (pick.asformat(values.format) @ values).asformat(values.format).sorted_indices()
    taken = np.asarray(values)[rows]
    taken[rows < 0] = missing if taken.dtype.kind == "f" else 0
    return taken


def row_sums(matrix: Any) -> np.ndarray:
    """Return each cell's total."""
    return sum(columns_of(matrix, lambda part: np.ravel(part.sum(axis=1))), np.zeros(matrix.shape[0]))


def column_totals(matrix: Any) -> np.ndarray:
    """Return each column's total. scipy's own sum would first copy the counts to a wider type."""

    def totals(part: Any) -> np.ndarray:
        return _column_totals(part.indptr, part.data) if getattr(part, "format", "") == "csc" else part.sum(axis=0)

    return np.concatenate([np.ravel(each) for each in columns_of(columns.unbacked(matrix), totals)]).astype(float)


@njit(cache=True, nogil=True)
def _column_totals(indptr: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.array([values[indptr[at] : indptr[at + 1]].sum() for at in range(len(indptr) - 1)], np.float64)


def columns_of(matrix: Any, work: Callable[[Any], np.ndarray]) -> Iterator[np.ndarray]:
    """Yield `work` of all of a matrix or, if it is lazy, of each run of its columns."""
    if not columns.is_lazy(matrix):
        return iter([work(matrix)])
    every = np.arange(matrix.shape[1])
    wanted = [every[run] for run in columns.chunk_runs(matrix, every)]
    return columns.map_columns(lambda _, part: work(part), [matrix], wanted, "Adding up counts")
