"""Find a table's separator and its header from its first lines."""

import csv as text_csv
import io
import re
import statistics
from functools import partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

MAX_COLUMNS = 500_000
CELL_HEADER = r"(?i)(cell|barcode|sample|run)s?[ _.]?(id|name|barcode)?"
FEATURE_HEADER = r"(?i)(gene|event|exon|junction|feature|transcript|symbol|tracking)s?[ _.]?(id|name|symbol)?"
LONGEST_LINE = 1 << 24
_HEAD_LINES, _FEWEST_HEAD_LINES, _HEAD_CHARACTERS = 50, 10, 200_000


class Layout(NamedTuple):
    """How a table is written. `sample` holds the first rows of its body."""

    separator: str
    n_skipped: int
    names: list[str]
    sample: list[list[str]]


def layout_of(stream: pa.NativeFile, *, header: bool) -> Layout:
    """Inspect a stream, and close it. Without `header`, columns are numbered."""
    lines = head(stream)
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
    return Layout(separator, at + header, names[:width], rows[at + header :])


def head(stream: pa.NativeFile, most: int = _HEAD_LINES) -> list[str]:
    """Return the first lines of a stream, and close it."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        lines, size = [], 0
        for line in islice(iter(partial(text.readline, LONGEST_LINE), ""), most):
            lines.append(line)
            if (size := size + len(line)) > _HEAD_CHARACTERS and len(lines) >= _FEWEST_HEAD_LINES:
                break
    if any(len(line) == LONGEST_LINE or "\0" in line for line in lines):
        raise ValueError(f"it is not UTF-8 text with lines below the limit of {LONGEST_LINE:,} characters")
    return lines


def _fields(lines: list[str], separator: str) -> list[list[str]]:
    try:
        rows = [next(text_csv.reader([line], delimiter=separator), []) for line in lines]
    except text_csv.Error:  # A wide row is one overlong field under the wrong separator.
        return []
    return [[] if row and re.match("#[# ]", row[0]) else list(map(str.strip, row)) for row in rows]


def _evenness(lines: list[str], separator: str) -> tuple[int, int]:
    """Count the rows that a separator splits evenly, and at all. `csv.Sniffer` takes decimal commas for separators."""
    widths = [len(row) for row in _fields([line for line in lines if separator in line], separator) if len(row) > 1]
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
