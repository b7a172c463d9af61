"""The one reader of tables that people edit. Everything is text until a caller asks for numbers."""

import csv as text_csv
import io
import re
import statistics
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from scsplice._core.messages import logger, optional_library
from scsplice.io._paths import File, existing, reading

MAX_BYTES = 8 * 10**9
MAX_COLUMNS = 500_000
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]
CELL_HEADER = r"(?i)(cell|barcode|sample|run)s?[ _.]?(id|name|barcode)?"
FEATURE_HEADER = r"(?i)(gene|event|exon|junction|feature|transcript|symbol|tracking)s?[ _.]?(id|name|symbol)?"
_LONGEST_LINE = 1 << 24
_HEAD_LINES = 50
_REMEDY = "Save it as UTF-8 CSV, TSV or xlsx, with one header row and rows of equal length."


def read_table(path: File, *, header: bool = True) -> pd.DataFrame:
    """Return a table as trimmed text, ``""`` where blank, without its title rows, blank rows and blank columns.

    An unnamed first column, as R writes it, is named ``""``. Without `header`, columns are numbered.
    """
    path = existing(path)
    if path.is_dir() or path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is not a file within the limit of {MAX_BYTES:,} bytes. Give a table, or an h5ad.")
    with reading(path, "a table", _REMEDY):
        is_excel = path.suffix.lower() in (".xlsx", ".xlsm")
        source = partial(pa.input_stream, _first_sheet(path) if is_excel else path)
        lines = head(source())
        separator = max("\t;,", key=lambda each: _evenness(lines, each))
        separator = separator if any(_evenness(lines, separator)) else " " if _is_quoted(lines) else "\t"
        rows = _fields(lines, separator)
        at = _header_row(rows)
        width = statistics.mode(len(row) for row in rows[at + 1 :] or rows[at:] if any(row) or len(row) > 1)
        if width > MAX_COLUMNS:
            raise ValueError(f"it has {width:,} columns, above the limit of {MAX_COLUMNS:,}")
        names = [""] * (len(rows[at]) == width - 1) + rows[at] if header else list(map(str, range(width)))
        if any(names[width:]) or len(names) < width:
            raise ValueError(f"its header has {len(names):,} fields, but its rows have {width:,}")
        body = _body(source, separator, at + header, width)
    filled = [pc.not_equal(column, "") for column in body]
    rows_kept = np.zeros(len(body[0]), bool)
    for flags in filled:
        rows_kept |= flags.to_numpy()
    if not rows_kept.any():
        raise ValueError(f"{path} has no rows below its header. Give a table with data.")
    kept = [at for at, flags in enumerate(filled) if (header and names[at]) or pc.any(flags).as_py()]
    table = pa.table({str(at): body[at] for at in kept})
    table = (table if rows_kept.all() else table.filter(rows_kept)).to_pandas(types_mapper=pd.ArrowDtype)
    return table.set_axis(pd.Index([names[at] for at in kept], dtype=object), axis=1)


def head(stream: pa.NativeFile, most: int = _HEAD_LINES) -> list[str]:
    """Return the first lines of a stream, and close it."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        lines = list(islice(iter(partial(text.readline, _LONGEST_LINE), ""), most))
    if any(len(line) == _LONGEST_LINE or "\0" in line for line in lines):
        raise ValueError(f"it is not UTF-8 text with lines below the limit of {_LONGEST_LINE:,} characters")
    return lines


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


def _fields(lines: list[str], separator: str) -> list[list[str]]:
    try:
        rows = [next(text_csv.reader([line], delimiter=separator), []) for line in lines]
    except text_csv.Error:  # A wide row is one overlong field under the wrong separator.
        return []
    return [[] if row and re.match("#[# ]", row[0]) else [field.strip() for field in row] for row in rows]


def _evenness(lines: list[str], separator: str) -> tuple[int, int]:
    """Count the rows that a separator splits evenly, and at all. `csv.Sniffer` takes decimal commas for separators."""
    widths = [len(row) for row in _fields(lines, separator) if len(row) > 1]
    return max(map(widths.count, widths), default=0), len(widths)


def _is_quoted(lines: list[str]) -> bool:
    """Recognise R's `write.table`, which puts spaces between quoted names."""
    return any('" ' in line for line in lines)


def is_name_header(text: str) -> bool:
    """Tell whether a header stands for the names of cells or features."""
    return bool(re.fullmatch(CELL_HEADER, text) or re.fullmatch(FEATURE_HEADER, text))


def _header_row(rows: list[list[str]]) -> int:
    """Return the first row that is no title: titles fill at most half of the table's columns."""
    if not any(map(any, rows)):
        raise ValueError("it is empty")
    if rows[0][:1] == ["#1.2"] and len(rows) > 2:  # GCT's version, followed by its size
        return 2
    counts = [sum(map(bool, row)) for row in rows]
    for at, row in enumerate(rows):
        below = next(filter(any, rows[at + 1 :]), [])
        # R leaves out the first name, which makes its header look like a title above the real one.
        if len(row) == len(below) - 1 and all(row) and row:
            above_header = not below[0] or is_name_header(below[0])
            if not above_header and not (len(row) == 1 and " " in row[0]):
                return at
        elif len(row) == len(below) - 1 or not counts[at]:
            continue
        elif 2 * (counts[at] + (not row[0])) > max(counts) and len(row) + 1 >= max(counts):
            return at
    raise ValueError("it has no header row")


def _body(source: Callable[[], pa.NativeFile], separator: str, skip: int, width: int) -> list[pa.ChunkedArray]:
    def skip_blank(row: csv.InvalidRow) -> str:
        return "skip" if not row.text.strip(f' "\t{separator}') or row.text.startswith("#") else "error"

    names = list(map(str, range(width)))
    batches, size = [], 0
    with (
        source() as stream,
        csv.open_csv(
            stream,
            csv.ReadOptions(column_names=names, skip_rows=skip, block_size=_LONGEST_LINE, use_threads=False),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_blank),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ) as reader,
    ):
        for batch in reader:
            if (size := size + batch.nbytes) > MAX_BYTES:
                raise ValueError(f"its text is above the limit of {MAX_BYTES:,} bytes")
            batches.append(pa.record_batch([pc.utf8_trim_whitespace(column) for column in batch.columns], names))
        return pa.Table.from_batches(batches, reader.schema).columns


def as_floats(table: pd.DataFrame, source: object) -> np.ndarray:
    """Return text as numbers, NaN where missing. Rows are named in errors by their index."""
    columns = [pa.array(column) for _, column in table.items()]
    has_commas = any(pc.any(pc.match_substring(column, ",")).as_py() for column in columns)
    _check_marks(columns, has_commas, source)
    values, missing = np.empty(table.shape, order="F"), pa.array(MISSING)
    for at, column in enumerate(columns):
        # `pc.if_else` garbles a slice of text in older pyarrow.
        text = column.take(pa.array(np.arange(len(column)), mask=np.asarray(pc.is_in(column, missing))))
        text = pc.replace_substring(text, ",", ".") if has_commas else text
        try:
            values[:, at] = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid as error:
            given = pd.Series(text.to_pylist(), dtype=object)
            row = int((pd.to_numeric(given, errors="coerce").isna() & given.notna()).argmax())
            raise ValueError(
                f"{source} has {table.iloc[row, at]!r} in row {table.index[row]!r}, column {table.columns[at]!r}, "
                "where a plain number belongs. Correct it, or remove that row or column."
            ) from error
    return values


def _check_marks(columns: list[pa.Array], has_commas: bool, source: object) -> None:
    """Refuse commas and points that may group thousands."""

    def first(pattern: str, unless: str = "^$") -> str | None:
        for column in columns:
            fits = pc.and_not(pc.match_substring_regex(column, pattern), pc.match_substring_regex(column, unless))
            if len(found := column.filter(fits)):
                return str(found[0])
        return None

    number, grouped = r"^[+-]?[\d.]*,[\d,.]+([eE][+-]?\d+)?$", r"^[+-]?[1-9]\d{0,2}(,\d{3})+$"
    if has_commas:
        example = first(number)
        is_unclear = example and (first(r"^[+-]?[\d,]*\.[\d,]+$") or not first(number, unless=grouped))
    else:  # No program pads 1.200 with zeros and leaves 3 bare.
        example = None if first(r"\.|\d{4}", unless=r"^[1-9]\d{0,2}(\.\d{3})+$") else first(r"\.\d\d0$")
        is_unclear = example and first(r"^[1-9]\d*$")
    if is_unclear:
        raise ValueError(
            f"{source} has {example!r}, whose mark may stand for decimals or thousands. "
            "Save the numbers with one kind of decimal mark, and without thousands separators."
        )
