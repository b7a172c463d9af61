"""Find the cells in a table of numbers, which may hold them in its rows or its columns."""

import operator
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from scsplice._core.checks import check_unique
from scsplice._core.messages import check_choice, logger, some
from scsplice.io._cell_names.spellings import locate, without_paths
from scsplice.io._tables.describing import measure_columns, text_columns
from scsplice.io._tables.headers import (
    CELL_HEADER,
    CELL_NAME,
    COMMON_GENES,
    DESCRIPTION,
    FEATURE_HEADER,
    FEATURE_NAME,
    can_head_names,
    is_name_header,
    is_one_of,
)
from scsplice.io._tables.numbers import as_floats, is_value
from scsplice.io._tables.read import begin_with, names_in, without_columns

type Axis = Literal["rows", "columns"]

NOT_VALUES = rf"{DESCRIPTION}|{CELL_HEADER.removeprefix('(?i)')}"  # Headers of a matrix's columns of text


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
    known = [] if cells is None else list(cells)
    if lacks_header(table) and not (locate(known, table.columns[1:]) >= 0).any():
        raise ValueError(
            f"{source} seems to have no header: its first row is {some(table.columns, 4)}. Add a row with the names of "
            "the columns. If that is the header, name its first column 'gene', 'event', 'junction' or 'cell'."
        )
    table = without_columns(table, np.arange(table.shape[1]) == 0)
    table.index = rows
    described = text_columns(table, source)
    if described.all():
        raise ValueError(f"{source} has no column of numbers after {corner!r}. Give a table with a value per cell.")
    check_named(rows, "row", source)
    check_named(table.columns[~described], "column", source)
    values, columns = as_floats(without_columns(table, described), source), table.columns[~described]
    if cells_in is None:
        cells_in = _cell_axis(values, rows, columns, corner, known, source)
    if (is_measure := measure_columns(columns, "cells" if cells_in == "rows" else "features", known, source)).any():
        values, columns, described[~described] = values[:, ~is_measure], columns[~is_measure], is_measure
    if cells_in == "rows":
        matrix = Matrix(values, rows, pd.DataFrame(index=columns))
    else:
        matrix = Matrix(values.T, pd.Index(without_paths(list(columns)), dtype=object), table.loc[:, described])
    check_unique(matrix.cells, "cell", str(source))
    return matrix


def lacks_header(table: pd.DataFrame) -> bool:
    """Tell whether what was read as a matrix's header is a row of numbers, and not of numbered cells."""
    corner, *headers = table.columns
    headers = [name for name in headers if is_value(name)] if headers and is_value(headers[-1]) else []
    if can_head_names(corner) or not any(headers) or 2 * len(headers) < table.shape[1] - 1:
        return False
    if len(set(headers)) < max(len(headers), 2) or not all(map(str.isdecimal, headers)):
        return True
    is_numbering = any(re.match(r"0\d", name) for name in headers) or np.ptp(list(map(int, headers))) < len(headers)
    return not is_numbering or is_one_of(corner, table.iloc[:50, 0])


def zero_for_missing(values: np.ndarray, source: object) -> np.ndarray:
    """Read a missing count as 0, as a table has it that was joined from each cell's own rows."""
    if not (is_missing := np.isnan(values)).any():
        return values
    logger.warning(f"Taking the {is_missing.sum():,} blank or NA values of {source} for no reads.")
    return np.where(is_missing, 0, values)


def check_named(names: pd.Index, what: str, source: object) -> None:
    """Refuse the rows or columns that people add to a spreadsheet, and that are no data."""
    if len(odd := names[begin_with(names, r"(?i)(|(grand )?totals?:?|sum)$")]):
        raise ValueError(f"{source} has a {what} named {odd[0]!r}. Name every {what}, and remove totals and notes.")


def names_first(table: pd.DataFrame, source: object) -> pd.DataFrame:
    """Move the column of names to the front, where values have taken its place."""
    table = without_row_numbers(table)
    first = table.iloc[:, 0]
    if is_name_header(table.columns[0]) or not first.str.fullmatch(r"(?:[\d.,]*|NA)").all():
        return table
    named = [at for at, name in enumerate(table.columns) if is_name_header(name)]
    named.sort(key=lambda at: bool(re.search("(?i)name|symbol", table.columns[at])))  # Ids come before symbols.
    is_measure = re.fullmatch(r"(?i).*(length|width|start|end)", table.columns[0])
    if named and table.columns[0] and (is_measure or not re.fullmatch(DESCRIPTION, table.columns[0])):
        return table.iloc[:, [named[0], *np.delete(np.arange(table.shape[1]), named[0])]]
    if is_measure or first.str.contains(r"\d[.,]\d").any():
        raise ValueError(f"{source} begins with a column of values, {some(first, 3)}. Put the names in the first one.")
    return table


def without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the unnamed column of row numbers that R and pandas write before a column of names."""
    second = table.columns[1] if table.shape[1] > 1 and not table.columns[0] else ""
    is_named = re.fullmatch(CELL_HEADER, second) or re.fullmatch(DESCRIPTION, second)
    return table.iloc[:, 1:] if is_named and table.iloc[:, 0].str.fullmatch(r"(?:0|[1-9]\d*)").all() else table


def _cell_axis(
    values: np.ndarray, rows: pd.Index, columns: pd.Index, corner: str, known: list[str], source: object
) -> Axis:
    def likeness(names: pd.Index) -> int:
        is_feature = begin_with(names, FEATURE_NAME).mean() > 0.5 or begin_with(names, COMMON_GENES).any()
        return 1 if begin_with(names, CELL_NAME).mean() > 0.5 else -int(is_feature)

    def is_tpm(axis: int) -> int:
        return int(abs(np.median(np.nansum(values, axis=axis)) / 1e6 - 1) < 0.01)

    # Each clue is positive for rows. The corner comes last, since a spreadsheet keeps it when it transposes.
    clues = (
        lambda: int((locate(known, rows) >= 0).sum() - (locate(known, columns) >= 0).sum()),
        lambda: likeness(rows) - likeness(columns),
        lambda: is_tpm(1) - is_tpm(0),
        lambda: bool(re.fullmatch(CELL_HEADER, corner)) - bool(re.fullmatch(FEATURE_HEADER, corner)),
        lambda: -(".gct" in str(source).lower()),
    )
    if clue := next(filter(None, map(operator.call, clues)), 0):
        logger.info(f"The cells of {source} are {some(rows if clue > 0 else columns, 2)}.")
        return "rows" if clue > 0 else "columns"
    found = f"{source} has the rows {some(rows, 3)} and the columns {some(columns, 3)}"
    if known:
        raise ValueError(f"{found}. Neither match the cells {some(known, 3)}. Give the cells the same names in both.")
    raise ValueError(f"{found}. Say which are the cells, with `cells_in='rows'` or `cells_in='columns'`.")
