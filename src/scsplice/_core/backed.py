"""Copy data whose `X` stayed in a file that was opened with `backed=`. Their own `copy` wants another file."""

from collections.abc import Mapping
from copy import deepcopy

from anndata import AnnData
from mudata import MuData

from scsplice._core.columns import unbacked
from scsplice._core.container import new_mudata, quiet_mudata

_MAPPINGS = ("obsm", "varm", "obsp", "varp", "uns")


def is_backed(data: MuData | AnnData) -> bool:
    """Tell whether any part of the data stayed in its file."""
    return any(part.isbacked for part in (data, *getattr(data, "mod", {}).values()))


def copy_of[Data: (MuData, AnnData)](data: Data) -> Data:
    """Return a copy, in memory if the data are backed. `AnnData.to_memory` would close the user's file."""
    if not is_backed(data):
        with quiet_mudata():
            return data.copy()
    if isinstance(data, MuData):
        return rebuilt(data, {name: copy_of(part) for name, part in data.mod.items()})
    mappings = {name: deepcopy(dict(getattr(data, name))) for name in _MAPPINGS}
    layers = {name: data.layers[name].copy() for name in data.layers if name is not None}
    copied = AnnData(_matrix_of(data), obs=data.obs.copy(), var=data.var.copy(), layers=layers, **mappings)
    if data.raw is not None:
        copied.raw = AnnData(unbacked(data.raw.X), var=data.raw.var.copy())
    return copied


def rebuilt(mdata: MuData, modalities: Mapping[str, AnnData]) -> MuData:
    """Return a new MuData of modalities like its own, with a copy of its own annotation."""
    made = new_mudata(modalities)
    made.obs, made.var = mdata.obs.copy(), mdata.var.copy()
    for name in ("obsmap", "varmap", *_MAPPINGS):
        getattr(made, name).update(deepcopy(dict(getattr(mdata, name))))
    return made


def _matrix_of(adata: AnnData) -> object:
    """Return `X`, loaded if it is backed. Where a backed file has none, anndata raises."""
    try:
        return unbacked(adata.X)
    except KeyError:
        return None
