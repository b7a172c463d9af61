"""Work on runs of a matrix's columns: on threads if it is in memory, or through dask if it is lazy."""

import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from itertools import pairwise
from typing import Any

import numpy as np
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from scsplice._core.parallel import progress, thread_map
from scsplice._core.settings import settings

_TASKS_PER_THREAD = 8
_converted: ContextVar[dict[int, tuple[Any, Any]] | None] = ContextVar("converted", default=None)


def is_lazy(matrix: Any) -> bool:
    """Tell whether a matrix is a dask array."""
    return hasattr(matrix, "dask")


def in_memory(matrix: Any) -> Any:
    """Load a matrix if it is lazy, or in a backed file."""
    return matrix.compute() if is_lazy(matrix) else unbacked(matrix)


def unbacked(matrix: Any) -> Any:
    """Load the `X` of a file that was opened with `backed=`, and return any other matrix as it is."""
    if isinstance(matrix, CSRDataset | CSCDataset):
        return matrix.to_memory()
    if hasattr(matrix, "read_direct"):  # h5py's dense dataset, which has no shape where X is None
        return None if matrix.shape is None else matrix[...]
    return matrix


def by_column(matrix: Any) -> Any:
    """Return a sparse matrix as CSC, and any other as it is."""
    matrix, converted = unbacked(matrix), _converted.get()
    if not sparse.issparse(matrix) or matrix.format == "csc":
        return matrix
    if converted is None:
        return matrix.tocsc()
    if id(matrix) not in converted:
        converted[id(matrix)] = matrix, matrix.tocsc()  # Held, so that no other matrix can get its id
    return converted[id(matrix)][1]


def converts_once[**Options, Result](tool: Callable[Options, Result]) -> Callable[Options, Result]:
    """Keep the CSC copies of a tool's matrices for as long as it runs."""

    @wraps(tool)
    def wrapper(*arguments: Options.args, **options: Options.kwargs) -> Result:
        with _converted.set({} if (outer := _converted.get()) is None else outer):
            return tool(*arguments, **options)

    return wrapper


def for_passes(matrix: Any) -> Any:
    """Return a matrix as CSC if that copy will be kept, and otherwise as it is."""
    return by_column(matrix) if _converted.get() is not None and sparse.issparse(matrix) else matrix


def runs(sizes: np.ndarray, most: float) -> list[slice]:
    """Split items into consecutive runs whose sizes add up to about `most`. There is always one run."""
    return _equal_runs(np.cumsum(sizes) // most)


def chunk_runs(matrix: Any, positions: np.ndarray) -> list[slice]:
    """Split positions into consecutive runs that each lie in one chunk of a lazy matrix."""
    return _equal_runs(_chunk_of(matrix, positions))


def take(matrix: Any, positions: np.ndarray, *, scheduler: str | None = None) -> Any:
    """Return some columns, in memory."""
    if is_lazy(matrix):
        return _deferred(matrix, positions).compute(scheduler=scheduler)
    if isinstance(matrix, CSCDataset) and len(positions):  # Only these columns need to be read.
        distinct, order = np.unique(positions, return_inverse=True)
        return sparse.csc_matrix(matrix[:, distinct])[:, order]
    matrix = unbacked(matrix)
    if not len(positions) or (np.diff(positions) != 1).any():
        return matrix[:, positions]
    if len(positions) == matrix.shape[1]:
        return matrix
    if getattr(matrix, "format", None) != "csc":
        return matrix[:, positions[0] : positions[-1] + 1]
    # scipy would test every entry's row, and copy it.
    indptr, part = matrix.indptr[positions[0] : positions[-1] + 2], sparse.csc_matrix((matrix.shape[0], len(positions)))
    entries = slice(indptr[0], indptr[-1])
    part.data, part.indices, part.indptr = matrix.data[entries], matrix.indices[entries], indptr - indptr[0]
    return part


def map_columns[Result](
    work: Callable[..., Result], matrices: Sequence[Any], wanted: Sequence[np.ndarray], description: str
) -> Iterator[Result]:
    """Yield `work(n, *columns)` in order, with the `n`-th wanted columns of each matrix."""
    matrices = [unbacked(matrix) for matrix in matrices]
    if not any(map(is_lazy, matrices)):
        yield from thread_map(
            lambda n: work(n, *(take(m, wanted[n]) for m in matrices)), range(len(wanted)), description
        )
        return
    import dask

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    # A few tasks at a time, so that results per cell do not pile up.
    at_once = _TASKS_PER_THREAD * max(sum(client.nthreads().values()) if client else settings.n_jobs, 1)
    with _sending_tables():
        # Persisted, the kernel's tables travel once; unlike scattered data, they outlive the loss of a worker.
        shared = dask.delayed(operator.getitem)(dask.delayed([work], traverse=False), 0).persist()
    with progress(len(wanted), description) as bar:
        for first in range(0, len(wanted), at_once):
            numbers = range(len(wanted))[first : first + at_once]
            tasks = [
                dask.delayed(operator.call)(shared, n, *(_deferred(m, wanted[n]) for m in matrices)) for n in numbers
            ]
            with _sending_tables():
                results = dask.compute(*tasks, **({} if client else {"num_workers": settings.n_jobs}))
            yield from results
            bar.update(len(tasks))


@contextmanager
def _sending_tables() -> Iterator[None]:
    """Hide dask's advice to scatter large arguments."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _needed_columns(
    matrix: Any, picks: Sequence[sparse.csc_matrix]
) -> list[tuple[np.ndarray, list[sparse.csc_matrix]]]:
    """Split the products `matrix @ pick` into runs of their columns that need about one chunk of `matrix` each.

    Return the columns of `matrix` that each run needs, and each pick cut to those rows and to the run.
    """
    width = max(matrix.chunks[1])
    used = sum(picks[1:], picks[0]).tocsc()
    pieces = []
    for run in runs(np.diff(used.indptr), max(width, 1) + 1):
        needed = np.unique(used[:, run].indices)
        pieces.append((needed, [pick[:, run][needed] for pick in picks]))
    return pieces


def products(work: Callable[..., sparse.csc_matrix], matrix: Any, picks: Sequence[sparse.csc_matrix]) -> Any:
    """Return the int32 counts of `work(matrix, picks)`, which acts like `matrix @ pick`; lazily if `matrix` is."""
    if not is_lazy(matrix):
        return work(unbacked(matrix), picks)
    import dask

    pieces = _needed_columns(matrix, picks)
    parts = [dask.delayed(work)(_deferred(matrix, needed), cut) for needed, cut in pieces]
    return lazy_counts(parts, matrix.shape[0], [cut[0].shape[1] for _, cut in pieces])


def lazy_counts(parts: Sequence[Any], n_rows: int, widths: Sequence[int]) -> Any:
    """Join delayed int32 CSC matrices side by side."""
    import dask.array as da

    like = sparse.csc_matrix((0, 0), dtype=np.int32)
    chunks = [da.from_delayed(part, (n_rows, width), meta=like) for part, width in zip(parts, widths, strict=True)]
    return da.concatenate(chunks, axis=1)


def side_by_side(first: Any, second: Any) -> Any:
    """Join two matrices of counts; lazily if both are lazy."""
    if is_lazy(first) and is_lazy(second):
        return np.concatenate([first, second], axis=1) if second.shape[1] else first
    return sparse.hstack([sparse.csc_matrix(in_memory(part)) for part in (first, second)], format="csc")


def _equal_runs(labels: np.ndarray) -> list[slice]:
    edges = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _chunk_of(matrix: Any, positions: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.cumsum(matrix.chunks[1]), positions, side="right")


def _deferred(matrix: Any, positions: np.ndarray) -> Any:
    """Return the task that takes some columns. dask's own indexing assumes dense chunks."""
    if not is_lazy(matrix):
        return take(matrix, positions)
    import dask

    chunk, starts = _chunk_of(matrix, positions), np.cumsum([0, *matrix.chunks[1]])
    grid = [
        [
            dask.delayed(take)(part, positions[chunk == number] - starts[number])
            for part in matrix.blocks[:, number].to_delayed().ravel()
        ]
        for number in (np.unique(chunk) if len(chunk) else [0])
    ]
    return dask.delayed(_joined)(grid, np.argsort(np.argsort(chunk, kind="stable")))


def _joined(grid: list[list[Any]], order: np.ndarray) -> Any:
    if not sparse.issparse(grid[0][0]):
        return np.hstack([np.vstack(column) for column in grid])[:, order]
    columns = [column[0] if len(column) == 1 else sparse.vstack(column) for column in grid]
    return take((columns[0] if len(columns) == 1 else sparse.hstack(columns)).tocsc(), order)
