"""Results with a row per event and partner, such as a gene or a bulk sample.

Each field is a sparse events x partners matrix in ``varm[f"{key}_{field}"]``, so it follows subsetting. The matrix
``tested`` says which pairs exist, ``varm[key]`` says which events were asked for, and the record lists the partners.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import resolve, store
from scsplice._core.resolve import Data

PARTNERS = "partners"


def write(
    data: Data,
    key: str,
    *,
    tool: str,
    params: Mapping[str, Any],
    rank_by: Sequence[str],
    events: np.ndarray,
    partners: Mapping[str, Sequence[str | None]],
    fields: Mapping[str, np.ndarray],
    per_event: Mapping[str, np.ndarray] | None = None,
) -> None:
    """Store `events` x partners arrays. A pair exists where the first field is not NaN."""
    adata, order = resolve.splicing(data), np.argsort(events)
    exists = ~np.isnan(next(iter(fields.values())))[order]
    indptr = np.zeros(adata.n_vars + 1, np.int32)
    indptr[events[order] + 1] = exists.sum(axis=1)
    columns = np.broadcast_to(np.arange(exists.shape[1], dtype=np.int32), exists.shape)[exists]
    layout = (columns, np.cumsum(indptr, dtype=np.int32))

    overall = {}
    for name, values in {"asked": np.ones(len(events), bool), **(per_event or {})}.items():
        overall[name] = np.zeros(adata.n_vars, values.dtype)
        overall[name][events] = values
    params = {**params, PARTNERS: partners, "fields": list(fields)}
    store.write(data, key, tool=tool, params=params, rank_by=rank_by, overall=overall)
    for name, values in {"tested": np.ones_like(exists), **fields}.items():
        shape = (adata.n_vars, exists.shape[1])
        adata.varm[f"{key}_{name}"] = sparse.csr_matrix((values[order][exists], *map(np.copy, layout)), shape=shape)


def rows(adata: AnnData, key: str, record: store.Record, events: np.ndarray) -> pd.DataFrame:
    """Return the pairs of some events, indexed by event. One that was asked for but has none gets a row of NaN."""
    overall = adata.varm[key]
    events = np.sort(events[overall["asked"].to_numpy(dtype=bool)[events]])
    event, partner = adata.varm[f"{key}_tested"][events].nonzero()
    unpaired = np.flatnonzero(np.bincount(event, minlength=len(events)) == 0)

    table: dict[str, Any] = {}
    for name, labels in record.params[PARTNERS].items():
        codes, categories = pd.factorize(pd.Series(labels, dtype=object))
        table[name] = pd.Categorical.from_codes(np.append(codes[partner], np.full(len(unpaired), -1)), categories)
    for name in record.params["fields"]:
        values = adata.varm[f"{key}_{name}"][events].toarray()[event, partner]
        table[name] = np.pad(values, (0, len(unpaired)), constant_values=np.nan if values.dtype.kind == "f" else 0)
    positions = events[np.append(event, unpaired)]
    for name in overall.columns.drop("asked"):
        table[name] = overall[name].to_numpy()[positions]
    return pd.DataFrame(table, index=adata.var_names[positions])
