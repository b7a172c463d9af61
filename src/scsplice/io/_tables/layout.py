"""Find a table's separator and its header from its first lines."""

import csv as text_csv
import re
import statistics
from typing import NamedTuple

import pyarrow as pa

from scsplice.io._tables.headers import is_name_header
from scsplice.io._tables.text import head

MAX_COLUMNS = 500_000
_GCT_VERSIONS = ("#1.2", "#1.3")


class Layout(NamedTuple):
    """How a table is written. `sample` holds the first rows of its body."""

    separator: str
    n_skipped: int
    names: list[str]
    sample: list[list[str]]
    # The header is short by one, and the rows end in a blank: a needless separator, or an empty value of R's.
    ends_in_doubt: bool = False
    # What a GCT file says of itself: its rows, and how many columns after the first describe them.
    n_rows: int | None = None
    n_describing: int = 0
    unwanted: frozenset[int] = frozenset()  # Columns that are not parsed

    def with_row_names(self) -> Layout:
        """Take the header for R's, which leaves out the first name."""
        return self._replace(names=["", *self.names[:-1]], ends_in_doubt=False)


def layout_of(text: pa.Buffer, *, header: bool) -> Layout:
    """Inspect the start of a table. Without `header`, columns have no names."""
    lines = head(pa.input_stream(text))
    separator = _separator(lines)
    rows = _fields(lines, separator)
    filled = [at for at, row in enumerate(rows) if any(row)]
    if header and len(filled) > 2 and "".join(rows[filled[0]]) in _GCT_VERSIONS:
        return _gct_layout(separator, rows, filled)
    at = _header_row(rows)
    body = [row for row in rows[at + header :] or rows[at:] if any(row) or len(row) > 1]
    width = statistics.mode(map(len, body or rows[at : at + 1]))
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns, above the limit of {MAX_COLUMNS:,}")
    if not header:
        return Layout(separator, at, [""] * width, rows[at:])
    names, n_filled = rows[at], max((_n_filled(row) for row in body if len(row) == width), default=0)
    if _n_filled(names) > width or n_filled > len(names) + 1:
        raise ValueError(f"its header has {len(names):,} fields, but its rows have {width:,}")
    layout = Layout(separator, at + 1, (names + [""] * width)[:width], rows[at + 1 :], len(names) == width - 1)
    return layout.with_row_names() if len(names) < width and n_filled > _n_filled(names) and names[0] else layout


def _gct_layout(separator: str, rows: list[list[str]], filled: list[int]) -> Layout:
    sizes = [int(size) for size in " ".join(rows[filled[1]]).split() if size.isdigit()]
    if len(sizes) not in (2, 4):
        raise ValueError("its second line does not give its size, as that of a GCT file does")
    n_rows, _, n_describing, n_about_cells = [*sizes, 1, 0][:4]
    names, above = rows[filled[2]][: _n_filled(rows[filled[2]])], filled[: 3 + n_about_cells]
    first = above[-1] + 1 + (3 + n_about_cells - len(above))  # The rows about cells may go on past the first lines.
    return Layout(separator, first, names, rows[first:], n_rows=n_rows, n_describing=n_describing)


def _n_filled(row: list[str]) -> int:
    """Count the fields up to the last one that is not blank."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def _separator(lines: list[str]) -> str:
    # Below a lone header such as `event_id`, semicolons belong to the ids, unless quotes end before them.
    is_list = any(re.fullmatch(r"(?i)\W*event[ _.]?ids?\W*", line.replace(";", "x")) for line in lines)
    choices = "\t," if is_list and not any('";' in line for line in lines) else "\t;,"
    separator = max(choices, key=lambda each: _evenness(lines, each))
    return separator if any(_evenness(lines, separator)) else " " if _has_spaces(lines) else "\t"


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


def _has_spaces(lines: list[str]) -> bool:
    """Recognise the spaces of R's `write.table` between quoted names, or those between the fields of all rows."""
    rows = [line for line in lines if line.strip()]
    return any('" ' in line for line in lines) or (len(rows) > 1 and all(" " in row.strip() for row in rows[1:]))


def _header_row(rows: list[list[str]]) -> int:
    """Return the first row that is no title: titles fill at most half of the table's columns."""
    if not any(map(any, rows)):
        raise ValueError("it is empty")
    counts = [sum(map(bool, row)) for row in rows]
    # A row that is longer than most is a slip, and does not make titles of the others.
    usual = max(statistics.multimode(len(row) for row in rows if len(row) > 1), default=1)
    fullest = max(count for count, row in zip(counts, rows, strict=True) if len(row) <= usual)
    for at, row in enumerate(rows):
        below = next(filter(any, rows[at + 1 :]), [])
        # R leaves out the first name, which makes its header look like a title above the real one.
        if len(row) == len(below) - 1 and all(row) and row:
            above_header = not below[0] or is_name_header(below[0])
            if not above_header and not (len(row) == 1 and " " in row[0]):
                return at
        elif (len(row) == len(below) - 1 and below[-1]) or not counts[at]:
            continue
        elif 2 * (counts[at] + (not row[0])) > fullest and len(row) + 1 >= fullest:
            return at
    raise ValueError("it has no header row")
