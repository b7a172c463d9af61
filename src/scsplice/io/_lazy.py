"""Zarr stores whose counts stay on disk."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

import anndata as ad
import numpy as np
from mudata import MuData
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.backed import copy_of, is_backed, rebuilt
from scsplice._core.container import new_mudata, quiet_mudata
from scsplice._core.files import check_folder_of, draft_of
from scsplice._core.messages import logger, optional_library
from scsplice.io._store_files import LISTING, METADATA, StoreFiles, chunk_keys, damaged, files_of, listing_of

CHUNK_ENTRIES = 2_000_000
_ANNOTATION = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns", "raw")
_SPARSE = {"csc_matrix": sparse.csc_matrix, "csr_matrix": sparse.csr_matrix}


def read_lazy(path: str | PathLike[str]) -> MuData:
    """Open a zarr store, leaving its counts on disk as dask arrays. Annotation and results are loaded.

    Tools then run through dask: on threads, or on the cluster of the current `distributed.Client`. Their results
    stay in memory until you write them. A store that is damaged, or that is deleted or changed while it is open,
    is an error.

    Parameters
    ----------
    path
        A store from :func:`write_lazy`, `MuData.write_zarr` or, of `splicing` alone, `AnnData.write_zarr`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.io.write_lazy(sp.sim.simulate(n_cells=100, n_genes=60, rng=0), f"{folder}/cells.zarr")
    ...     mdata = sp.io.read_lazy(f"{folder}/cells.zarr")
    ...     sp.tl.waypoints(mdata)
    """
    optional_library("dask.array", "`sp.io.read_lazy`", package="dask[array]")
    import zarr

    folder = Path(path).expanduser().resolve()  # Workers may start in another folder.
    if not folder.exists():
        raise FileNotFoundError(f"There is no store at {path}. Check the path, or write one with `sp.io.write_lazy`.")
    with _reading(folder):
        is_group = any((folder / name).exists() for name in ("zarr.json", ".zgroup"))
        root = zarr.open_group(folder, mode="r", use_consolidated=False) if is_group else None
        kind = None if root is None else str(root.attrs.get("encoding-type")).lower()  # mudata 0.3 writes MuData.
    if root is None or kind not in ("mudata", "anndata"):
        raise ValueError(
            f"{path} is no zarr store of a MuData, or an unfinished one. Write one with `sp.io.write_lazy`."
        )
    with _reading(folder):
        files = files_of(folder, root)
        if kind == "anndata":
            return new_mudata({keys.SPLICING: _modality(root, files)})
        names = root["mod"].attrs.get("mod-order") or sorted(root["mod"])
        mdata = new_mudata({name: _modality(root["mod"][name], files) for name in names})
        _add_own_annotation(mdata, root, files)
    return mdata


def write_lazy(data: MuData, path: str | PathLike[str]) -> None:
    """Write a zarr store for :func:`read_lazy`. Lazy counts are copied a chunk at a time.

    Parameters
    ----------
    data
        The MuData, in memory, backed or lazy.
    path
        A folder that does not exist yet: an object that is open may still be reading from one that does.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.io.write_lazy(sp.sim.simulate(n_cells=100, n_genes=60, rng=0), f"{folder}/cells.zarr")
    """
    import zarr

    path = new_store(path)
    data = copy_of(data) if is_backed(data) else data
    if not isinstance(data, MuData):
        data = new_mudata(resolve.modalities(data))
    elif not isinstance(data.axis, int):  # mudata reads it from an h5mu file as a NumPy number, which zarr refuses.
        data = rebuilt(data, data.mod)
    with draft_of(path) as draft, quiet_mudata(), _plain_chunks():
        data.write_zarr(draft)
        zarr.open_group(draft, mode="r+", use_consolidated=False).attrs[LISTING] = listing_of(draft)


def new_store(path: str | PathLike[str]) -> Path:
    """Refuse a place where no new store can be made."""
    path = Path(path).expanduser()
    if path.exists():
        raise FileExistsError(f"{path} exists already. Choose another path, or delete it first.")
    check_folder_of(path)
    return path


@contextmanager
def _plain_chunks() -> Iterator[None]:
    """Write a file for each chunk, so that each can be checked alone, and hide notices about zarr's formats."""
    with ad.settings.override(auto_shard_zarr_v3=False), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        yield


@contextmanager
def _reading(root: Path) -> Iterator[None]:
    """Name the store in the errors of zarr, its codecs and anndata, which are of many kinds."""
    try:
        yield
    except MemoryError, PermissionError, ImportError:
        raise
    except Exception as error:
        if f"The store {root} " in str(error):
            raise
        raise damaged(root, f"it cannot be read ({type(error).__name__}: {error})") from error


def _loaded(element: Any, files: StoreFiles) -> Any:
    files.check(files.below(element.path).stamps)
    return ad.io.read_elem(element)


def _modality(group: Any, files: StoreFiles) -> ad.AnnData:
    # Every AnnData has obs and var, so a store that lacks them fails here.
    parts = {name: _loaded(group[name], files) for name in _ANNOTATION if name in ("obs", "var") or name in group}
    layers = {name: _matrix(group["layers"][name], files) for name in group.get("layers", ())}
    return ad.AnnData(_matrix(group["X"], files) if "X" in group else None, layers=layers, **parts)


def _add_own_annotation(mdata: MuData, root: Any, files: StoreFiles) -> None:
    """Add what belongs to no modality, such as a joint embedding, by the names of cells and features."""
    mdata.uns.update(_loaded(root["uns"], files) if "uns" in root else {})
    for axis in ("obs", "var"):
        # mudata keeps a flag for each modality there, which it has made anew.
        held = [(part, key) for part in (f"{axis}m", f"{axis}p") for key in root.get(part, ()) if key not in mdata.mod]
        if not held and not len(root[axis].attrs["column-order"]):
            continue
        table, names = _loaded(root[axis], files), getattr(mdata, axis).index
        is_same = table.index.equals(names)
        if not is_same and not (table.index.is_unique and names.is_unique):
            logger.warning(f"Left out the MuData's own annotation of `{axis}` in {files.root}, whose names repeat.")
            continue
        for name, values in (table if is_same else table.reindex(names)).items():
            getattr(mdata, axis)[name] = values.array
        rows: Any = slice(None) if is_same else table.index.get_indexer(names)
        for part, key in held:
            if not is_same and (rows < 0).any():
                logger.warning(f"Left out `{part}[{key!r}]` of {files.root}, which lacks some of the names.")
                continue
            values = _loaded(root[part][key], files)
            values = getattr(values, "iloc", values)[rows]
            getattr(mdata, part)[key] = values[:, rows] if part.endswith("p") else values


def _matrix(element: Any, files: StoreFiles) -> Any:
    """Open a matrix in chunks of about `CHUNK_ENTRIES` stored values."""
    import dask.array as da

    kind = element.attrs["encoding-type"]
    if kind == "null":
        return None
    shape = element.shape if kind == "array" else tuple(element.attrs["shape"])
    values = element if kind == "array" else element["data"]
    if not values.size:
        return _loaded(element, files)
    sizes, along = list(shape), int(kind != "csr_matrix")
    sizes[along] = min(shape[along], max(1, shape[along] * CHUNK_ENTRIES // values.size))
    arrays = [element] if kind == "array" else [element[name] for name in ("data", "indices", "indptr")]
    return da.map_blocks(
        partial(_chunk, kind, arrays, files.below(element.path)),
        name=f"read-{uuid4().hex}",
        chunks=da.core.normalize_chunks(tuple(sizes), shape),
        dtype=values.dtype,
        meta=_SPARSE.get(kind, np.empty)((0, 0), dtype=values.dtype),
    )


def _chunk(kind: str, arrays: list[Any], files: StoreFiles, block_info: Any = None) -> Any:
    """Read one of dask's chunks of a matrix."""

    def read(array: Any, *spans: slice) -> np.ndarray:
        used = [*(f"{array.path}/{name}" for name in METADATA), *chunk_keys(array, spans)]
        files.check(used)
        values = array[spans]
        files.check(used)
        return values

    spans = [slice(*span) for span in block_info[None]["array-location"]]
    with _reading(files.root):
        if kind == "array":
            return read(arrays[0], *spans)
        run = spans[kind == "csc_matrix"]
        indptr = read(arrays[2], slice(run.start, run.stop + 1))
        data, indices = (read(array, slice(int(indptr[0]), int(indptr[-1]))) for array in arrays[:2])
        return _SPARSE[kind]((data, indices, indptr - indptr[0]), block_info[None]["chunk-shape"])
