"""Parse the rows of a table whose layout is known."""

import csv as text_csv
import io
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from scsplice._core.settings import settings
from scsplice.io._tables.layout import Layout
from scsplice.io._tables.numbers import MISSING
from scsplice.io._tables.text import LONGEST_LINE


def body_of(text: pa.Buffer, layout: Layout, numeric: dict[int, pa.DataType]) -> pd.DataFrame:
    """Return the columns under their positions, without blank rows, and blank columns that have no header.

    The `numeric` columns come as floats if all of them hold plain numbers. All else is trimmed text.
    """
    with suppress(pa.ArrowInvalid):  # As text, decimal commas can be read, and a slip can be named.
        if numeric:
            return _without_blanks(_parsed(text, layout, numeric), layout.names)
    return _without_blanks(_parsed(text, layout, {}), layout.names)


def _parsed(text: pa.Buffer, layout: Layout, types: dict[int, pa.DataType]) -> pa.Table:
    separator, width = layout.separator, len(layout.names)
    uneven: list[csv.InvalidRow] = []
    faulty: list[csv.InvalidRow] = []

    def judge(row: csv.InvalidRow) -> str:
        if not row.text.strip(f' "\t{separator}') or row.text.startswith("#"):
            return "skip"
        (uneven if _fits(next(text_csv.reader([row.text], delimiter=separator)), layout) else faulty).append(row)
        return "error"

    columns = {str(column): types.get(column, pa.string()) for column in range(width)}
    wanted = [name for at, name in enumerate(columns) if at not in layout.unwanted] if layout.unwanted else []
    threads = bool(types) and settings.n_jobs > 1  # Only a parser without threads can name a faulty row.
    try:
        return csv.read_csv(
            text,
            csv.ReadOptions(
                column_names=list(columns), skip_rows=layout.n_skipped, block_size=LONGEST_LINE, use_threads=threads
            ),
            csv.ParseOptions(delimiter=separator, newlines_in_values=not types, invalid_row_handler=judge),
            csv.ConvertOptions(column_types=columns, null_values=MISSING, include_columns=wanted),
        )
    except pa.ArrowInvalid as error:
        if faulty and not types:
            row = faulty[0]
            raise ValueError(f"the row {row.text[:60]!r} has {row.actual_columns:,} fields, not {width:,}") from error
        if not uneven or types:
            raise
    return _parsed(_evened(text, layout), layout._replace(n_skipped=0), types)


def _fits(row: list[str], layout: Layout) -> bool:
    """Tell whether a row has a field for every header, and only blanks beyond the table's width."""
    is_short = any(layout.names[len(row) :]) if any(layout.names) else len(row) < len(layout.names)
    return not is_short and not "".join(row[len(layout.names) :]).strip()


def _evened(text: pa.Buffer, layout: Layout) -> pa.Buffer:
    """Write the rows again, where only some of them end in needless separators."""
    width, even = len(layout.names), io.StringIO()
    with io.TextIOWrapper(pa.input_stream(text), encoding="utf-8") as lines:
        for _ in range(layout.n_skipped):
            lines.readline()
        writer = text_csv.writer(even, delimiter=layout.separator)
        for row in text_csv.reader(lines, delimiter=layout.separator):
            is_note = "".join(row[:1]).startswith("#") and len(row) != width
            writer.writerow((row + [""] * width)[:width] if _fits(row, layout) and not is_note else row)
    return pa.py_buffer(even.getvalue().encode())


def _without_blanks(parsed: pa.Table, headers: list[str]) -> pd.DataFrame:
    is_text = np.array([kind == pa.string() for kind in parsed.schema.types])
    read = np.array(parsed.column_names, int)
    texts = {int(at): pc.utf8_trim_whitespace(parsed[str(at)]) for at in read[is_text]}
    numeric = read[~is_text]
    numbers = _side_by_side(parsed.select(np.flatnonzero(~is_text).tolist()).to_batches(), (len(parsed), len(numeric)))
    filled = {at: pc.not_equal(values, "").to_numpy() for at, values in texts.items()}
    is_filled = np.any(list(filled.values()), axis=0)
    is_filled[~is_filled] = ~np.isnan(numbers[~is_filled]).all(axis=1)
    kept, runs = [at for at in read.tolist() if headers[at] or at not in texts or filled[at].any()], []
    for of_text, run in groupby(kept, texts.__contains__):
        places = list(run)
        if of_text:
            runs.append(pd.DataFrame({at: pd.arrays.ArrowExtensionArray(texts[at]) for at in places}, copy=False))
        else:
            start = int(numeric.searchsorted(places[0]))
            runs.append(pd.DataFrame(numbers[:, start : start + len(places)], columns=places, copy=False))
    table = pd.concat(runs or [pd.DataFrame(index=range(len(parsed)))], axis=1)
    return table if is_filled.all() else table[is_filled].reset_index(drop=True)


def _side_by_side(batches: Iterable[pa.RecordBatch], shape: tuple[int, int]) -> np.ndarray:
    numbers, done = np.empty(shape, order="F"), 0
    for batch in filter(len, batches) if numbers.size else ():
        numbers[done : done + len(batch)] = batch.to_tensor(null_to_nan=True, row_major=False)
        done += len(batch)
    return numbers
