"""The one reader of tables that people edit. Columns are text unless a caller expects numbers in them."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scsplice._core.messages import logger
from scsplice.io._paths import File, existing, reading
from scsplice.io._tables.body import body_of
from scsplice.io._tables.headers import can_head_names, is_one_of
from scsplice.io._tables.layout import Layout, layout_of
from scsplice.io._tables.numbers import is_value, plain_type
from scsplice.io._tables.text import text_of

_REMEDY = "Save it as CSV, TSV or xlsx, with one header row and rows of equal length."


class NoRowsError(ValueError):
    """A table has a header and nothing else."""


def read_table(
    path: File, *, header: bool = True, text: str = ".*", unwanted: Callable[[list[str]], Iterable[int]] = lambda _: ()
) -> pd.DataFrame:
    """Return a table as trimmed text, ``""`` where blank, without its title rows, blank rows and blank columns.

    An unnamed first column, as R writes it, is named ``""``. Without `header`, columns are numbered.
    The first column, and those whose header matches `text`, are always text. The others come as floats if all of
    them hold plain numbers, which is many times faster. `as_floats` takes either.
    Of the columns that a GCT file declares to describe its rows, only those that match `text` are kept.
    `unwanted` takes the headers, and gives the positions of columns that need not be parsed.
    """
    path = existing(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the table in it.")
    with reading(path, "a table", _REMEDY):
        content = text_of(path)
        layout = layout_of(content, header=header)
        if not layout.ends_in_doubt:
            layout = layout._replace(unwanted=frozenset(unwanted(layout.names)))
        table = body_of(content, layout, _numeric(layout, header, text))
        if layout.ends_in_doubt and len(layout.names) - 1 in table.columns:
            layout = layout.with_row_names()
            table = body_of(content, layout, _numeric(layout, header, text))
    if table.empty:
        raise NoRowsError(f"{path} has no rows below its header. Give a table with data.")
    if layout.ends_in_doubt and not can_head_names(layout.names[0]):
        raise ValueError(
            f"The rows of {path} end in a separator that its header lacks, so {layout.names[0]!r} may head the first "
            "column or, as R writes it, the second. End the header in a separator too, or begin it with one."
        )
    if layout.n_rows not in (None, len(table)):
        logger.warning(f"{path} has {len(table):,} rows, but its second line says {layout.n_rows:,}. Is it cut short?")
    unread = [at for at in range(1, 1 + layout.n_describing) if not re.fullmatch(text, layout.names[at])]
    table = without_columns(table, table.columns.isin(unread)) if unread else table
    table.columns = pd.Index([layout.names[at] if header else str(at) for at in table.columns], dtype=object)
    return table


def _numeric(layout: Layout, header: bool, text: str) -> dict[int, pa.DataType]:
    """Choose the columns to parse as numbers, and their type."""
    names = layout.names if header else list(map(str, range(len(layout.names))))
    is_text, rows = re.compile(text).fullmatch, [row for row in layout.sample if any(row)]
    rows = [row for row in rows if len(row) >= len(names)] or [[""] * len(names)]
    first = next((at for at in range(len(names)) if any(row[at] for row in rows)), 0) + layout.n_describing
    numeric = [at for at in range(first + 1, len(names)) if names[at] and not is_text(names[at])]
    numeric = [at for at in numeric if is_value(rows[0][at]) and (header or rows[0][at])]
    return dict.fromkeys(numeric, plain_type(row[at] for row in rows for at in numeric))


def header_is_a_row(table: pd.DataFrame, key: int) -> bool:
    """Tell whether what was read as the header of a table of text is data. Its column `key` holds the names."""
    if can_head_names(table.columns[key]):
        return False
    others = [(name, table.iloc[:, at]) for at, name in enumerate(table.columns) if at != key and name]
    recur = [is_value(name) or (column == name).any() for name, column in others]
    return is_one_of(table.columns[key], table.iloc[:50, key]) or (bool(recur) and all(recur))


def names_in(column: pd.Series | pd.Index) -> pd.Index:
    """Return a column of text as an index."""
    return pd.Index(column.to_numpy(dtype=object), dtype=object)


def without_columns(table: pd.DataFrame, dropped: np.ndarray) -> pd.DataFrame:
    """Leave out the flagged columns. pandas' own ways would copy the numbers beside them."""
    rest = table.copy(deep=False)
    rest.columns = pd.RangeIndex(len(dropped))
    for at in np.flatnonzero(dropped):
        del rest[at]
    rest.columns = table.columns[~dropped]
    return rest


def begin_with(names: pd.Index, pattern: str) -> np.ndarray:
    """Flag the names that begin with a pattern. pandas would search them one at a time."""
    return pc.match_substring_regex(pa.array(names, pa.string()), f"^(?:{pattern})").to_numpy(zero_copy_only=False)
