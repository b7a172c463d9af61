"""Read some cells of a features x barcodes Matrix Market file, and lists of barcodes."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy import sparse

from scsplice._core.checks import check_unique
from scsplice._core.parallel import read_ahead
from scsplice.io._layout import head
from scsplice.io._paths import File, existing, reading

MAX_ENTRIES = 2**31 - 1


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


def chosen_cells(cells: File | Iterable[str]) -> pd.Index:
    """Return the barcodes that a user gave as a file or a list."""
    listed = read_barcodes(existing(cells)).to_pylist() if isinstance(cells, str | PathLike) else map(str, cells)
    names = pd.Index(list(listed), dtype=object)
    if names.empty:
        raise ValueError("`cells` is empty, so no cell would be left. List the barcodes to keep.")
    check_unique(names, "cell", "`cells`")
    return names


def read_counts(path: Path, n_features: int, rows: np.ndarray, n_cells: int, *, listed_in: Path) -> sparse.csr_matrix:
    """Return cells x features counts. `rows` gives each barcode's row, or -1 to skip it as the file streams by."""
    with reading(path, "a Matrix Market file of counts"):
        lines = head(pa.input_stream(path))
        if not lines or lines[0].split()[:3] != ["%%MatrixMarket", "matrix", "coordinate"] or "general" not in lines[0]:
            raise ValueError("it does not begin with a header for a general coordinate matrix")
        comments = sum(line.startswith("%") for line in lines)
        *shape, size = map(int, "".join(lines[comments : comments + 1]).split())
        if not 0 <= size <= MAX_ENTRIES:
            raise ValueError(f"it declares {size:,} entries, but the limit is {MAX_ENTRIES:,}")
    if shape != [n_features, len(rows)]:
        raise ValueError(
            f"{path} has the shape {tuple(shape)}, but {listed_in} has {n_features:,} rows and there are "
            f"{len(rows):,} barcodes. One is truncated, or from another run. Give the files of one run."
        )
    with reading(path, "a Matrix Market file of counts"):
        cell, feature, count = _entries(path, comments + 1, size, n_features, rows) if size else np.empty((3, 0), "i4")
    if (cell[1:] < cell[:-1]).any():
        return sparse.coo_matrix((count, (cell, feature)), shape=(n_cells, n_features)).tocsr()
    # STARsolo writes one barcode after another, so the entries need no copy.
    indptr = np.searchsorted(cell, np.arange(n_cells + 1, dtype=np.int32)).astype(np.int32)
    return sparse.csr_matrix((count, feature, indptr), shape=(n_cells, n_features))


def _entries(path: Path, skip: int, size: int, n_features: int, rows: np.ndarray) -> list[np.ndarray]:
    names = ["feature", "barcode", "count"]
    kept, n_kept, n_read = [np.empty(size, np.int32) for _ in names], 0, 0  # Unwritten pages cost no memory.
    with csv.open_csv(
        path,
        csv.ReadOptions(column_names=names, skip_rows=skip),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.int32()), null_values=[]),
    ) as reader:
        for batch in filter(len, read_ahead(reader)):
            feature, barcode, count = (column.to_numpy() for column in batch.columns)
            if (n_read := n_read + len(batch)) > size:
                break
            if min(feature.min(), barcode.min()) < 1 or feature.max() > n_features or barcode.max() > len(rows):
                raise ValueError("it has entries outside its shape")
            if count.min() < 0:
                raise ValueError("it has negative counts")
            cell = rows[barcode - 1]
            wanted = slice(None) if cell.min() >= 0 else np.flatnonzero(cell >= 0)
            for column, values in zip(kept, (cell[wanted], feature[wanted] - 1, count[wanted]), strict=True):
                column[n_kept : n_kept + len(values)] = values
            n_kept += len(values)
    if n_read != size:
        raise ValueError(f"it declares {size:,} entries, but holds {'more' if n_read > size else f'{n_read:,}'}")
    return [column[:n_kept] for column in kept]
