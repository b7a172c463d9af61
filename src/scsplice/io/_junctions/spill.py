"""Turn counts that arrive by cell into counts by junction on disk, with only a part of them in memory."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from scsplice._core import columns
from scsplice.io import _lazy

_ARRAYS = ("data", "indices", "indptr")


def save(folder: Path, counts: sparse.csr_matrix | sparse.csc_matrix) -> Path:
    """Store a matrix as files that can be read in part, and return their folder."""
    folder.mkdir(exist_ok=True)
    for name in _ARRAYS:
        np.save(folder / f"{name}.npy", getattr(counts, name))
    return folder


def by_junction(folders: Iterable[Path], rows: np.ndarray) -> Any:
    """Return, as one lazy CSC matrix, the CSR matrices saved in `folders`, with each column `j` moved to `rows[j]`."""
    import dask

    sizes, heights = np.zeros(rows.max(initial=-1) + 1, np.int64), {}
    for folder in folders:
        data, numbers, indptr = (np.load(folder / f"{name}.npy") for name in _ARRAYS)
        counts = sparse.csr_matrix((data, rows[numbers], indptr), shape=(len(indptr) - 1, len(sizes))).tocsc()
        counts.sum_duplicates()
        save(folder, counts)
        sizes += np.diff(counts.indptr)
        heights[str(folder)] = counts.shape[0]
    runs = columns.runs(sizes, _lazy.CHUNK_ENTRIES)
    parts = [dask.delayed(_read_run)(heights, run.start, run.stop) for run in runs]
    return columns.lazy_counts(parts, sum(heights.values()), [run.stop - run.start for run in runs])


def _read_run(heights: dict[str, int], start: int, stop: int) -> sparse.csc_matrix:
    parts = []
    for folder, height in heights.items():
        data, cells, indptr = (np.load(Path(folder) / f"{name}.npy", mmap_mode="r") for name in _ARRAYS)
        entries, pointers = slice(indptr[start], indptr[stop]), indptr[start : stop + 1] - indptr[start]
        parts.append(sparse.csc_matrix((data[entries], cells[entries], pointers), (height, stop - start), copy=True))
    return sparse.vstack(parts, format="csc")
