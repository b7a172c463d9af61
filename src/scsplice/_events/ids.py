"""Ids of junctions and events, which come from coordinates alone."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from scsplice._events.contigs import id_contigs

_INTRONS = pa.schema({"event": "int64", "chrom": "string", "start": "int64", "end": "int64", "strand": "string"})


def junction_ids(chrom: ArrayLike, start: ArrayLike, end: ArrayLike, strand: ArrayLike) -> list[str]:
    """Name junctions ``chrom:start-end:strand``, by their first and last intron base, 1-based."""
    return _span_names(chrom, start, end, strand).to_pylist()


def event_ids(kind: ArrayLike, spans: pd.DataFrame, suffix: ArrayLike) -> pd.Index:
    """Name events ``kind:chrom:start-end:strand``, and then their suffix. Contigs take their standard name."""
    places = _span_names(id_contigs(spans["chrom"]), spans["start"], spans["end"], spans["strand"])
    return pd.Index(_joined(_text(kind), ":", places, _text(suffix)).to_numpy(zero_copy_only=False), dtype=object)


def join_junctions(introns: pd.DataFrame, sizes: np.ndarray) -> np.ndarray:
    """Join the ids of consecutive runs of introns with commas."""
    names = _span_names(*(introns[name] for name in ("chrom", "start", "end", "strand")))
    lists = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), names)
    return pc.binary_join(lists, pa.scalar(",", pa.large_string())).to_numpy(zero_copy_only=False)


def parse_junctions(joined: pd.Series) -> pd.DataFrame:
    """Split comma-joined junction ids into rows of `event` (a position), `chrom`, `start`, `end`, `strand`."""
    lists = pc.split_pattern(pa.array(joined.astype("string").to_numpy(object, na_value=None), pa.string()), ",")
    parts = pc.extract_regex(lists.flatten(), r"^(?P<chrom>.+):(?P<start>\d+)-(?P<end>\d+):(?P<strand>.)$")
    table = pa.Table.from_struct_array(parts).add_column(0, "event", pc.list_parent_indices(lists))
    return table.filter(parts.is_valid()).cast(_INTRONS).to_pandas()


def _span_names(chrom: ArrayLike, start: ArrayLike, end: ArrayLike, strand: ArrayLike) -> pa.Array:
    return _joined(_text(chrom), ":", _text(start), "-", _text(end), ":", _text(strand))


def _text(column: Any) -> pa.Array:
    if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
        return _text(pd.Categorical(column).categories).take(pd.Categorical(column).codes)
    return pa.array(np.asarray(column)).cast(pa.large_string())


def _joined(*parts: pa.Array | str) -> pa.Array:
    texts = (pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*texts)
