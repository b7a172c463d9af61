"""The one reader of tables that people edit. Columns are text unless a caller expects numbers in them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from scsplice._core.messages import logger, optional_library
from scsplice._core.settings import settings
from scsplice.io._layout import LONGEST_LINE, layout_of
from scsplice.io._numbers import MISSING, plain_type
from scsplice.io._paths import File, existing, reading

MAX_BYTES = 8 * 10**9
_MOST_INSERTED = 50  # pandas warns past 100.
_REMEDY = "Save it as UTF-8 CSV, TSV or xlsx, with one header row and rows of equal length."


class NoRowsError(ValueError):
    """A table has a header and nothing else."""


def read_table(path: File, *, header: bool = True, text: str = ".*") -> pd.DataFrame:
    """Return a table as trimmed text, ``""`` where blank, without its title rows, blank rows and blank columns.

    An unnamed first column, as R writes it, is named ``""``. Without `header`, columns are numbered.
    The first column, and those whose header matches `text`, are always text. The others come as floats if all of
    them hold plain numbers, which is many times faster. `as_floats` takes either.
    """
    path = existing(path)
    if path.is_dir() or path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is not a file within the limit of {MAX_BYTES:,} bytes. Give a table, or an h5ad.")
    with reading(path, "a table", _REMEDY):
        is_excel = path.suffix.lower() in (".xlsx", ".xlsm")
        source = partial(pa.input_stream, _first_sheet(path) if is_excel else path)
        separator, n_skipped, names, sample = layout_of(source(), header=header)
        is_text, width = re.compile(text).fullmatch, len(names)
        first = next((column for column in range(width) if any("".join(row[column : column + 1]) for row in sample)), 0)
        numeric = [column for column in range(first + 1, width) if names[column] and not is_text(names[column])]
        kind = plain_type(row[column] for row in sample if len(row) == width for column in numeric)
        texts, numbers = _body(_unpacked(source()), separator, n_skipped, width, dict.fromkeys(numeric, kind))
    table = _without_blanks(texts, numbers, names if header else [""] * width)
    if table.empty:
        raise NoRowsError(f"{path} has no rows below its header. Give a table with data.")
    table.columns = pd.Index([names[column] for column in table.columns], dtype=object)
    return table


def _without_blanks(texts: dict[int, pa.ChunkedArray], numbers: np.ndarray, headers: list[str]) -> pd.DataFrame:
    """Join the columns under their positions, leaving out blank rows, and blank columns that have no header."""
    filled = {column: pc.not_equal(values, "").to_numpy() for column, values in texts.items()}
    is_filled = np.any(list(filled.values()), axis=0)
    is_filled[~is_filled] = ~np.isnan(numbers[~is_filled]).all(axis=1)
    table = pd.DataFrame(numbers, columns=[column for column in range(len(headers)) if column not in texts], copy=False)
    kept = [column for column in texts if headers[column] or filled[column].any()]
    worded = pd.DataFrame({column: pd.arrays.ArrowExtensionArray(texts[column]) for column in kept}, copy=False)
    if not numbers.size:
        table = worded
    elif len(kept) > _MOST_INSERTED:
        table = pd.concat([worded, table], axis=1).sort_index(axis=1)
    else:
        for column in kept:  # Unlike `concat`, this does not copy the numbers.
            table.insert(int(table.columns.searchsorted(column)), column, worded[column])
    return table if is_filled.all() else table[is_filled].reset_index(drop=True)


def _first_sheet(path: Path) -> pa.Buffer:
    optional_library("openpyxl", "Reading an Excel file")
    try:
        with pd.ExcelFile(path, engine="openpyxl") as book:
            if len(book.sheet_names) > 1:
                logger.warning(f"{path} has several sheets; reading the first, {book.sheet_names[0]!r}.")
            sheet = pd.read_excel(book, header=None, dtype=str, keep_default_na=False)
    except (BadZipFile, KeyError) as error:
        raise ValueError(f"it is no Excel workbook ({error})") from error
    return pa.py_buffer(sheet.to_csv(sep="\t", header=False, index=False).encode())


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


def _unpacked(stream: pa.NativeFile) -> pa.Buffer:
    with stream, pa.BufferOutputStream() as text:
        while piece := stream.read_buffer(LONGEST_LINE):
            text.write(piece)
            if text.tell() > MAX_BYTES:
                raise ValueError(f"its text is above the limit of {MAX_BYTES:,} bytes")
        return text.getvalue()


def _body(
    text: pa.Buffer, separator: str, skip: int, width: int, numeric: dict[int, pa.DataType]
) -> tuple[dict[int, pa.ChunkedArray], np.ndarray]:
    """Return the columns of text by position, and the others side by side."""

    def skip_blank(row: csv.InvalidRow) -> str:
        return "skip" if not row.text.strip(f' "\t{separator}') or row.text.startswith("#") else "error"

    def parse(types: dict[int, pa.DataType]) -> tuple[dict[int, pa.ChunkedArray], np.ndarray]:
        columns = {str(column): types.get(column, pa.string()) for column in range(width)}
        threads = bool(types) and settings.n_jobs > 1  # Only a parser without threads can name a faulty row.
        table = csv.read_csv(
            text,
            csv.ReadOptions(column_names=list(columns), skip_rows=skip, block_size=LONGEST_LINE, use_threads=threads),
            csv.ParseOptions(delimiter=separator, newlines_in_values=not types, invalid_row_handler=skip_blank),
            csv.ConvertOptions(column_types=columns, null_values=MISSING),
        )
        texts = {column: pc.utf8_trim_whitespace(table[column]) for column in range(width) if column not in types}
        return texts, _side_by_side(table.select(list(types)).to_batches(), (len(table), len(types)))

    with suppress(pa.ArrowInvalid):  # As text, decimal commas can be read, and a slip can be named.
        if numeric:
            return parse(numeric)
    return parse({})


def _side_by_side(batches: Iterable[pa.RecordBatch], shape: tuple[int, int]) -> np.ndarray:
    numbers, done = np.empty(shape, order="F"), 0
    for batch in filter(len, batches) if numbers.size else ():
        numbers[done : done + len(batch)] = batch.to_tensor(null_to_nan=True, row_major=False)
        done += len(batch)
    return numbers
