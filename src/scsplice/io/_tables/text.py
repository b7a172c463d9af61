"""The text in a file, whether it is compressed, a workbook, or in one of Excel's encodings."""

import io
from functools import partial
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit

from scsplice._core.messages import logger, optional_library

MAX_BYTES = 8 * 10**9
LONGEST_LINE = 1 << 24
WORKBOOKS = (".xlsx", ".xlsm")
_BYTES_TO_TELL_FORMAT = 1 << 14
_HEAD_LINES, _FEWEST_HEAD_LINES, _HEAD_CHARACTERS = 50, 10, 200_000


def text_of(path: Path) -> pa.Buffer:
    """Return all of a file's text as UTF-8. A workbook gives its first sheet, with tabs."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is above the limit of {MAX_BYTES:,} bytes")
    return _first_sheet(path) if path.suffix.lower() in WORKBOOKS else _as_utf8(_unpacked(path))


def first_lines(path: Path, most: int) -> list[str]:
    """Return the start of a file as lines, to tell its format. A very long line is cut."""
    with pa.input_stream(path) as stream:
        return head(pa.input_stream(_as_utf8(stream.read(_BYTES_TO_TELL_FORMAT))), most)


def head(stream: pa.NativeFile, most: int = _HEAD_LINES) -> list[str]:
    """Return the first lines of a stream of UTF-8, and close it."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        lines, size = [], 0
        for line in islice(iter(partial(text.readline, LONGEST_LINE), ""), most):
            lines.append(line)
            if (size := size + len(line)) > _HEAD_CHARACTERS and len(lines) >= _FEWEST_HEAD_LINES:
                break
    if any("\0" in line for line in lines):
        raise ValueError("it is binary, not text; if it is compressed, its name must end in .gz, .bz2 or .zst")
    if any(len(line) == LONGEST_LINE for line in lines):
        raise ValueError(f"a line reaches the limit of {LONGEST_LINE:,} characters")
    return lines


def _as_utf8(data: bytes) -> pa.Buffer:
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup if data else ""
    return pa.py_buffer((text or "").encode())


def _unpacked(path: Path) -> bytes:
    pieces, size = [], 0
    with pa.input_stream(path) as stream:
        while piece := stream.read_buffer(LONGEST_LINE):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_BYTES:
                raise ValueError(f"its text is above the limit of {MAX_BYTES:,} bytes")
    return b"".join(pieces)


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
