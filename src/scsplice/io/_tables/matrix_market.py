"""Read some cells of a features x barcodes Matrix Market file, and lists of barcodes."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy import sparse
from scipy.io import mmread

from scsplice._core.parallel import thread_map
from scsplice.io._paths import existing, reading
from scsplice.io._tables.text import head

MAX_ENTRIES = 2**31 - 1
_BYTES_PER_TASK = 1 << 21
_COLUMNS = ["feature", "barcode", "count"]
_COUNTS = ["coordinate", "integer", "general"]
_MATRIX = "a Matrix Market file of counts"


def plain_or_gzipped(path: Path) -> Path | None:
    """Return the file as it is or gzipped, or None where there is neither."""
    return next((each for each in (path, Path(f"{path}.gz")) if each.is_file()), None)


def required(path: Path) -> Path:
    """Return the file as it is or gzipped."""
    return plain_or_gzipped(path) or existing(path)


def read_barcodes(path: Path) -> pa.ChunkedArray:
    """Return a file's lines. A whitelist has millions, so they do not become Python strings."""
    with reading(path, "a list with one barcode on each line"):
        options = csv.ConvertOptions(column_types={"barcode": pa.string()})
        return csv.read_csv(path, csv.ReadOptions(column_names=["barcode"]), csv.ParseOptions(delimiter="\t"), options)[
            0
        ]


def matrix_shape(path: Path) -> tuple[int, int]:
    """Return a matrix's rows and columns."""
    rows, columns, *_ = _header(path).sizes
    return rows, columns


class _Header(NamedTuple):
    kind: list[str]
    n_lines: int
    sizes: list[int]


def _header(path: Path) -> _Header:
    with reading(path, _MATRIX):
        lines = head(pa.input_stream(path))
        n_comments = sum(line.startswith("%") for line in lines)
        sizes = list(map(int, "".join(lines[n_comments : n_comments + 1]).split())) if n_comments else []
        if len(sizes) < 2 or not lines[0].startswith("%%MatrixMarket"):
            raise ValueError("it does not begin with %%MatrixMarket and its size")
        if not 0 <= (size := sizes[2] if sizes[2:] else sizes[0] * sizes[1]) <= MAX_ENTRIES:
            raise ValueError(f"it declares {size:,} entries, but the limit is {MAX_ENTRIES:,}")
    return _Header(lines[0].lower().split()[2:], n_comments + 1, sizes)


def read_matrix(path: Path, n_features: int, n_cells: int, *, listed_in: Path) -> sparse.csr_matrix:
    """Return cells x features values of any kind of Matrix Market file, which may lie either way round."""
    header = _header(path)
    is_turned = n_cells != n_features and header.sizes[:2] == [n_cells, n_features]
    if header.kind == _COUNTS and not is_turned:
        return read_counts(path, n_features, np.arange(n_cells, dtype=np.int32), n_cells, listed_in=listed_in)
    if not is_turned:
        _check_shape(path, header, n_features, n_cells, listed_in)
    with reading(path, _MATRIX):
        values = mmread(path, spmatrix=True)
    return sparse.csr_matrix(values if is_turned else values.T)


def _check_shape(path: Path, header: _Header, n_features: int, n_cells: int, listed_in: Path) -> None:
    if header.sizes[:2] != [n_features, n_cells]:
        raise ValueError(
            f"{path} has the shape {tuple(header.sizes[:2])}, but {listed_in} has {n_features:,} rows and there are "
            f"{n_cells:,} barcodes. One is truncated, or from another run. Give the files of one run."
        )


def read_counts(path: Path, n_features: int, rows: np.ndarray, n_cells: int, *, listed_in: Path) -> sparse.csr_matrix:
    """Return cells x features counts. `rows` gives each barcode's row, or -1 to skip it as the file streams by."""
    header = _header(path)
    _check_shape(path, header, n_features, len(rows), listed_in)
    with reading(path, _MATRIX):
        if header.kind[::2] != _COUNTS[::2] or len(header.sizes) != 3:
            raise ValueError("it is no general coordinate matrix")
        size = header.sizes[2]
        cell, feature, count = (
            _entries(path, header.n_lines, size, n_features, rows) if size else np.empty((3, 0), "i4")
        )
    if (cell[1:] < cell[:-1]).any():
        return sparse.coo_matrix((count, (cell, feature)), shape=(n_cells, n_features)).tocsr()
    # STARsolo writes one barcode after another, so the entries need no copy.
    indptr = np.searchsorted(cell, np.arange(n_cells + 1, dtype=np.int32)).astype(np.int32)
    return sparse.csr_matrix((count, feature, indptr), shape=(n_cells, n_features))


def _entries(path: Path, skip: int, size: int, n_features: int, rows: np.ndarray) -> list[np.ndarray]:
    """Return the cell, feature and count of the entries that are kept."""

    def parse(text: bytes) -> tuple[int, list[np.ndarray]]:
        table = _table(text)
        feature, barcode, count = (column.to_numpy() for column in table.columns)
        if not (_lie_within(feature, n_features) and _lie_within(barcode, len(rows))):
            raise ValueError("it has entries outside its shape")
        if count.min(initial=0) < 0:
            raise ValueError("it has negative counts")
        cell = rows[barcode - 1]
        wanted = slice(None) if cell.min(initial=0) >= 0 else np.flatnonzero(cell >= 0)
        return len(table), [cell[wanted], feature[wanted] - 1, count[wanted]]

    kept, n_kept, n_read = [np.empty(size, np.int32) for _ in _COLUMNS], 0, 0  # Unwritten pages cost no memory.
    for n_rows, found in thread_map(parse, _runs_of_lines(path, skip), "Reading counts"):
        if (n_read := n_read + n_rows) > size:
            break
        for column, values in zip(kept, found, strict=True):
            column[n_kept : n_kept + len(values)] = values
        n_kept += len(values)
    if n_read != size:
        raise ValueError(f"it declares {size:,} entries, but holds {'more' if n_read > size else f'{n_read:,}'}")
    return [column[:n_kept] for column in kept]


def _table(text: bytes) -> pa.Table:
    try:
        return csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(column_names=_COLUMNS, block_size=len(text), use_threads=False),
            csv.ParseOptions(delimiter=" ", quote_char=False),
            csv.ConvertOptions(column_types=dict.fromkeys(_COLUMNS, pa.int32()), null_values=[]),
        )
    except pa.ArrowInvalid as error:  # Its rows count from the start of this piece.
        raise ValueError(re.sub(r"Row #\d+: ", "", str(error))) from error


def _lie_within(numbers: np.ndarray, last: int) -> bool:
    return numbers.min(initial=1) >= 1 and numbers.max(initial=0) <= last


def _runs_of_lines(path: Path, skip: int) -> Iterator[bytes]:
    """Cut the file into pieces for the threads, since pyarrow's streaming parser uses only one."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        for _ in range(skip):
            stream.readline()
        while text := stream.read(_BYTES_PER_TASK):
            yield text + stream.readline(_BYTES_PER_TASK)
