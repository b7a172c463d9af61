"""Read where junctions lie, from a table's columns or from ids."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scsplice._core.messages import logger, some
from scsplice.io._junctions.build import Introns, checked_introns
from scsplice.io._junctions.layouts import IDS, Columns, Ids, columns_layout, headed, ids_layout
from scsplice.io._paths import reading
from scsplice.io._tables.numbers import as_floats
from scsplice.io._tables.read import begin_with, names_in


class Places(NamedTuple):
    """Junctions with their positions as written. `rows` are those of the table that are junctions."""

    introns: Introns
    layout: Columns | Ids
    rows: np.ndarray | slice = slice(None)


def likeness(names: pd.Index) -> float:
    """Tell how much names look like junctions. A cell such as ``P1_2_3`` fits the pattern, but with small numbers."""
    names = names[:1000].astype(str)
    fits = np.any([begin_with(names, row.pattern) for row in IDS], axis=0)
    return float(fits.sum() + begin_with(names[fits], r".*\d{3}\D\d{3}").sum()) / max(len(names), 1)


def places_of(table: pd.DataFrame, source: object) -> Places:
    """Read a table with a row for each junction: from its columns or, failing that, from its index."""
    layout = columns_layout(table.columns)
    return from_ids(table.index, source) if layout is None else from_columns(table, layout, source)


def from_columns(table: pd.DataFrame, layout: Columns, source: object) -> Places:
    """Read the columns of a layout."""

    def column(pattern: str) -> pd.Series | None:
        return table.iloc[:, list(table.columns).index(found[0])] if (found := headed(pattern, table.columns)) else None

    chrom, other, strand = column(layout.chrom), column(layout.other_chrom), column(layout.strand)
    rows = np.arange(len(table)) if other is None else np.flatnonzero(names_in(other) == names_in(chrom))
    if len(rows) < len(table):
        logger.info(f"Left out {len(table) - len(rows):,} rows of {source} that join two contigs.")
    ends = _positions(pd.concat([column(layout.start), column(layout.end)], axis=1).iloc[rows], source)
    strands = np.full(len(rows), ".") if strand is None else _text(strand)[rows]
    if layout.is_donor_first:
        strands, ends = np.where(ends[:, 0] < ends[:, 1], "+", "-"), np.sort(ends, axis=1)
    return Places(_introns(_text(chrom)[rows], ends, strands, source), layout, rows)


def from_ids(ids: pd.Index, source: object) -> Places:
    """Read ids such as ``chr1:100-200:+``."""
    codes, distinct = pd.factorize(_text(ids))
    layout = ids_layout(distinct[0] if len(distinct) else "", Path(str(source)).name)
    found = pc.extract_regex(pa.array(distinct, pa.string()), layout.pattern)
    if found.null_count:
        raise ValueError(
            f"{source} is not a table of junctions: {some(distinct[np.asarray(found.is_null())], 3)} do not read like "
            "'chr1:100-200:+'. Name junctions so, or give the columns chrom, start, end and strand."
        )
    parts = {field.name: found.field(field.name) for field in found.type}
    contigs = pc.replace_substring_regex(parts["chrom"], r"^[^:]+:chr", "chr")  # A gene's name may stand before them.
    strands = pc.binary_join_element_wise(parts["strand"], parts.get("code", ""), "")
    digits = pa.table({key: pc.replace_substring(parts[key], ",", "") for key in ("start", "end")})
    ends = digits.cast(pa.schema(dict.fromkeys(digits.column_names, pa.float64()))).to_pandas()
    introns = _introns(np.asarray(contigs), _positions(ends, source), np.asarray(strands), source)
    return Places(introns.take(codes), layout)


def _text(values: pd.Series | pd.Index) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    return np.array([*map(str, distinct), ""], dtype=object)[codes]


def _positions(table: pd.DataFrame, source: object) -> np.ndarray:
    if all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        ends = table.to_numpy(np.float64, na_value=np.nan)
    else:
        ends = as_floats(table.astype(str).set_axis(pd.RangeIndex(1, len(table) + 1)), source)
    with reading(str(source), "a table of junctions", "Correct that row."):
        if (wrong := ~(np.isfinite(ends) & (ends == np.rint(ends)) & (np.abs(ends) < 2**62)).all(axis=1)).any():
            raise ValueError(f"a position of junction {wrong.argmax() + 1} is missing, or is no whole number")
    return ends.astype(np.int64)


def _introns(chrom: np.ndarray, ends: np.ndarray, strands: np.ndarray, source: object) -> Introns:
    with reading(str(source), "a table of junctions", "Correct that row."):
        if (wrong := chrom == "").any():
            raise ValueError(f"junction {wrong.argmax() + 1} has no contig")
        return checked_introns(chrom.tolist(), ends[:, 0], ends[:, 1], strands.astype(str))
