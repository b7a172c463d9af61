"""Where features are kept: single values in `var`, and rows of values in `varm`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys, resolve, store
from scsplice._core.container import storable
from scsplice._core.messages import missing_step, unknown
from scsplice._core.resolve import Data
from scsplice._math.features.kmers import kmer_names

SIDES = ("upstream", "downstream")
_PREFIX = "feature:"  # Keeps these records apart from those of tools' results.
_MADE_BY = {"kmers": "kmers", "motifs": "motifs", "conservation_profile": "conservation"}


class Matrix(NamedTuple):
    """A feature with a row of values per event. `columns` has each one's `side` and `item`."""

    values: Any
    columns: pd.DataFrame
    known: dict[str | None, np.ndarray]  # For each side, the events whose rows are not missing
    record: store.Record


def annotated(data: Data, copy: bool) -> tuple[Data, AnnData]:
    """Return the object to write to, and its events."""
    if isinstance(data, pd.DataFrame):
        raise TypeError("A table cannot hold every feature. Wrap it first: `control = sp.io.from_exons(table)`.")
    data = resolve.writable(data, copy)
    return data, resolve.modality(data, keys.SPLICING)


def feature_records(adata: AnnData) -> dict[str, store.Record]:
    """Return the record of each annotation by its key. `params["fields"]` lists what it wrote."""
    return {key.removeprefix(_PREFIX): each for key, each in store.records(adata).items() if key.startswith(_PREFIX)}


def record_of(adata: AnnData, field: str) -> store.Record | None:
    """Return the record of the annotation that wrote a field."""
    return next((each for each in feature_records(adata).values() if field in each.params["fields"]), None)


def write_features(
    adata: AnnData,
    key: str,
    *,
    tool: str,
    params: Mapping[str, Any],
    var: Mapping[str, Any],
    varm: Mapping[str, Any] | None = None,
    labels: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Store an annotation in place of an earlier one with its key. `labels` describe the columns of its matrix."""
    varm, table = varm or {}, storable(pd.DataFrame(var, index=adata.var_names))
    earlier = feature_records(adata).get(key)
    own = earlier.params["fields"] if earlier and earlier.tool == tool else []
    taken = {*keys.EVENT_DESCRIPTION, *store.records(adata)}
    taken.update(field for each in feature_records(adata).values() for field in each.params["fields"])
    for field in (*var, *varm):
        if field not in own and (field in taken or (field in varm and (field in adata.varm or field in adata.uns))):
            raise ValueError(f"{field!r} already holds something else. Choose another name, or another `key_added`.")
    store.record(adata, _PREFIX + key, tool=tool, params={**params, "fields": [*var, *varm]})
    remove_fields(adata, [field for field in own if field not in var])
    for name, values in table.items():
        adata.var[name] = values.array if values.dtype == "category" else values.to_numpy()
    for name, matrix in varm.items():
        adata.varm[name] = matrix
        if labels:
            adata.uns[name] = {label: np.array(texts, dtype=object) for label, texts in labels.items() if len(texts)}


def remove_fields(adata: AnnData, fields: Sequence[str]) -> None:
    """Delete those of an annotation's fields that are still there."""
    for field in fields:
        if field in adata.var:
            del adata.var[field]
        elif field in adata.varm:
            del adata.varm[field]
            adata.uns.pop(field, None)


def stored_matrix(adata: AnnData, key: str) -> Matrix:
    """Return a profile, or counts of k-mers, motifs or overlapped names."""
    record = record_of(adata, key)
    if record is None or key not in adata.varm:
        if key in _MADE_BY:
            raise missing_step(f"feature {key!r}", f"sp.pp.annotate_{_MADE_BY[key]}")
        raise unknown("feature", key, [*adata.var, *(name for name in adata.varm if record_of(adata, name))])
    values, fields = adata.varm[key], record.params["fields"]
    if record.tool == "annotate_conservation":
        flank = record.params["flank"]
        columns = pd.DataFrame({"side": np.repeat(SIDES, flank), "item": np.r_[-flank:0, 1 : flank + 1]})
        return Matrix(np.asarray(values), columns, {}, record)
    items = kmer_names(record.params["k"]) if record.tool == "annotate_kmers" else adata.uns[key].get("names", [])
    sides = (None,) if record.tool == "annotate_overlap" else SIDES
    columns = pd.DataFrame([(side, item) for side in sides for item in items], columns=["side", "item"], dtype=object)
    # A sparse row cannot be missing, so the annotation's first columns in `var` say where it is.
    known = {side: adata.var[field].notna().to_numpy() for side, field in zip(sides, fields, strict=False)}
    return Matrix(sparse.csr_matrix(values), columns, known, record)
