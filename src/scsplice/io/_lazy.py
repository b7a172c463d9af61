"""Zarr stores whose counts stay on disk."""

from os import PathLike
from pathlib import Path
from typing import Any

import anndata as ad
from mudata import MuData

from scsplice._core import keys, resolve
from scsplice._core.container import new_mudata, quiet_mudata
from scsplice._core.files import check_folder_of, draft_of
from scsplice._core.messages import optional_library

CHUNK_ENTRIES = 2_000_000
_ANNOTATION = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns")


def read_lazy(path: str | PathLike[str]) -> MuData:
    """Open a zarr store, leaving its counts on disk as dask arrays. Annotation and results are loaded.

    Tools then run through dask: on threads, or on the cluster of the current `distributed.Client`. Their results
    stay in memory until you write them.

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

    if not Path(path).exists():
        raise FileNotFoundError(f"There is no store at {path}. Check the path, or write one with `sp.io.write_lazy`.")
    # Workers may start in another folder.
    root = zarr.open_group(Path(path).resolve(), mode="r") if any(Path(path).glob("[.z]*")) else None
    kind = None if root is None else root.attrs.get("encoding-type")
    if root is None or kind not in ("MuData", "anndata"):
        raise ValueError(f"{path} is no zarr store of a MuData. Read it in, then write one with `sp.io.write_lazy`.")
    if kind == "anndata":
        return new_mudata({keys.SPLICING: _modality(root)})
    names = root["mod"].attrs.get("mod-order", sorted(root["mod"]))
    mdata = new_mudata({name: _modality(root["mod"][name]) for name in names})
    for name, values in ad.io.read_elem(root["obs"]).items():
        mdata.obs[name] = values
    mdata.uns.update(ad.io.read_elem(root["uns"]) if "uns" in root else {})
    return mdata


def write_lazy(data: MuData, path: str | PathLike[str]) -> None:
    """Write a zarr store for :func:`read_lazy`. Lazy counts are copied a chunk at a time.

    Parameters
    ----------
    data
        The MuData, in memory or lazy.
    path
        A folder that does not exist yet: an object that is open may still be reading from one that does.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.io.write_lazy(sp.sim.simulate(n_cells=100, n_genes=60, rng=0), f"{folder}/cells.zarr")
    """
    path = new_store(path)
    if not isinstance(data, MuData):
        data = new_mudata(resolve.modalities(data))
    with draft_of(path) as draft, quiet_mudata():
        data.write_zarr(draft)


def new_store(path: str | PathLike[str]) -> Path:
    """Refuse a place where no new store can be made."""
    path = Path(path)
    if path.exists():
        raise FileExistsError(f"{path} exists already. Choose another path, or delete it first.")
    check_folder_of(path)
    return path


def _modality(group: Any) -> ad.AnnData:
    parts = {name: ad.io.read_elem(group[name]) for name in _ANNOTATION if name in group}
    if "raw" in group:
        parts["raw"] = ad.io.read_elem(group["raw"])
    layers = {name: _matrix(group["layers"][name]) for name in group.get("layers", ())}
    return ad.AnnData(_matrix(group["X"]) if "X" in group else None, layers=layers, **parts)


def _matrix(element: Any) -> Any:
    """Open a matrix in chunks of about `CHUNK_ENTRIES` stored values."""
    from anndata.experimental import read_elem_lazy

    kind = element.attrs["encoding-type"]
    if kind == "null":
        return None
    shape = tuple(element.attrs["shape"]) if kind in ("csc_matrix", "csr_matrix") else element.shape
    n_entries = shape[0] * shape[1] if kind == "array" else element["data"].shape[0]
    if not n_entries:
        return ad.io.read_elem(element)
    chunks = list(shape)
    along = 0 if kind == "csr_matrix" else 1
    chunks[along] = min(shape[along], max(1, shape[along] * CHUNK_ENTRIES // n_entries))
    return read_elem_lazy(element, chunks=tuple(chunks))
