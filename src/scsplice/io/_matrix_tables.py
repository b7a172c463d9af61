"""Find the cells in a table of numbers, which may hold them in its rows or its columns."""

import operator
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from scsplice._core.checks import check_unique
from scsplice._core.messages import check_choice, logger, some
from scsplice.io._cell_names import BARCODE, locate, without_paths
from scsplice.io._layout import CELL_HEADER, FEATURE_HEADER, is_name_header
from scsplice.io._numbers import as_floats
from scsplice.io._tables import begin_with, names_in, without_columns

Axis: TypeAlias = Literal["rows", "columns"]

_DESCRIPTION = (
    rf"{FEATURE_HEADER}|id|name|description|chr|chrom|chromosome|start|end|strand|(effective_)?length|transcript_id\(s\)"
    r"|(gene_)?(bio)?type|gene_short_name|(ensembl|entrez|hgnc|mgi|external)\w*"
)
NOT_VALUES = rf"{_DESCRIPTION}|{CELL_HEADER.removeprefix('(?i)')}"  # Headers of a matrix's columns of text
_CELL_NAME = rf"{BARCODE}|[SED]RR\d|GSM\d|(?i:cell|sample)[ _.-]?\d|.*\.bam$|.*\.results$"
_FEATURE_NAME = r"ENS[A-Z]*\d{6}|(?i:gene|event|exon)[ _.-]?\d|.+:\d+[-:]\d+|.+_\d{3,}_\d{3,}"
_COMMON_GENES = r"(?i)(ACTB|GAPDH|MALAT1|EEF1A1|RPLP0|B2M)$"


class Matrix(NamedTuple):
    """Cells x features numbers. `features` holds any columns of text that described them."""

    values: np.ndarray
    cells: pd.Index
    features: pd.DataFrame


def split_matrix(
    table: pd.DataFrame, source: object, *, cells_in: Axis | None = None, cells: Iterable[str] | None = None
) -> Matrix:
    """Split a table from `read_table` into names and numbers. Known `cells` show which axis holds them."""
    check_choice("cells_in", cells_in, (None, "rows", "columns"))
    table = names_first(table, source)
    corner, rows = table.columns[0], names_in(table.iloc[:, 0])
    table = without_columns(table, np.arange(table.shape[1]) == 0)
    table.index = rows
    described = begin_with(table.columns, f"({_DESCRIPTION})$")
    if described.all():
        raise ValueError(f"{source} has no column of numbers after {corner!r}. Give a table with a value per cell.")
    columns = table.columns[~described]
    check_named(rows, "row", source)
    check_named(columns, "column", source)
    values = as_floats(without_columns(table, described), source)
    if cells_in is None:
        cells_in = _cell_axis(values, rows, columns, corner, cells, source)
    if cells_in == "rows":
        matrix = Matrix(values, rows, pd.DataFrame(index=columns))
    else:
        matrix = Matrix(values.T, pd.Index(without_paths(list(columns)), dtype=object), table.loc[:, described])
    check_unique(matrix.cells, "cell", str(source))
    return matrix


def check_named(names: pd.Index, what: str, source: object) -> None:
    """Refuse the rows or columns that people add to a spreadsheet, and that are no data."""
    if len(odd := names[begin_with(names, r"(?i)(|(grand )?totals?:?|sum)$")]):
        raise ValueError(f"{source} has a {what} named {odd[0]!r}. Name every {what}, and remove totals and notes.")


def names_first(table: pd.DataFrame, source: object) -> pd.DataFrame:
    """Move the column of names to the front, where values have taken its place."""
    table = without_row_numbers(table)
    first = table.iloc[:, 0]
    if is_name_header(table.columns[0]) or not first.str.fullmatch(r"[\d.,]*|NA").all():
        return table
    named = [at for at, name in enumerate(table.columns) if is_name_header(name)]
    if named and table.columns[0] and not re.fullmatch(_DESCRIPTION, table.columns[0]):
        return table.iloc[:, [named[0], *np.delete(np.arange(table.shape[1]), named[0])]]
    if first.str.contains(r"\d[.,]\d").any():
        raise ValueError(f"{source} begins with a column of values, {some(first, 3)}. Put the names in the first one.")
    return table


def without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the unnamed column of row numbers that R and pandas write before a column of names."""
    second = table.columns[1] if table.shape[1] > 1 and not table.columns[0] else ""
    is_named = re.fullmatch(CELL_HEADER, second) or re.fullmatch(_DESCRIPTION, second)
    return table.iloc[:, 1:] if is_named and table.iloc[:, 0].str.fullmatch(r"0|[1-9]\d*").all() else table


def _cell_axis(
    values: np.ndarray, rows: pd.Index, columns: pd.Index, corner: str, cells: Iterable[str] | None, source: object
) -> Axis:
    def likeness(names: pd.Index) -> int:
        is_feature = begin_with(names, _FEATURE_NAME).mean() > 0.5 or begin_with(names, _COMMON_GENES).any()
        return 1 if begin_with(names, _CELL_NAME).mean() > 0.5 else -int(is_feature)

    def is_tpm(axis: int) -> int:
        return int(abs(np.median(np.nansum(values, axis=axis)) / 1e6 - 1) < 0.01)

    known = [] if cells is None else list(cells)
    # Each clue is positive for rows. The corner comes last, since a spreadsheet keeps it when it transposes.
    clues = (
        lambda: int((locate(known, rows) >= 0).sum() - (locate(known, columns) >= 0).sum()),
        lambda: likeness(rows) - likeness(columns),
        lambda: is_tpm(1) - is_tpm(0),
        lambda: bool(re.fullmatch(CELL_HEADER, corner)) - bool(re.fullmatch(FEATURE_HEADER, corner)),
    )
    if clue := next(filter(None, map(operator.call, clues)), 0):
        logger.info(f"The cells of {source} are {some(rows if clue > 0 else columns, 2)}.")
        return "rows" if clue > 0 else "columns"
    found = f"{source} has the rows {some(rows, 3)} and the columns {some(columns, 3)}"
    if known:
        raise ValueError(f"{found}. Neither match the cells {some(known, 3)}. Give the cells the same names in both.")
    raise ValueError(f"{found}. Say which are the cells, with `cells_in='rows'` or `cells_in='columns'`.")
