"""Build the MuData and its modalities, so that they survive being written to disk."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from natsort import index_natsorted

from scsplice._core import keys
from scsplice._core.names import is_in

_ALWAYS_SORTED = 1000
_TYPICALLY_TWICE = 0.5  # Midway, for UMI sums that come without their junctions


@contextmanager
def quiet_mudata() -> Iterator[None]:
    """Hide pandas' notice about mudata's own code, which our users cannot act on."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The inplace keyword")
        yield


def new_mudata(modalities: Mapping[str, AnnData | None]) -> MuData:
    """Put the modalities that are present into a MuData."""
    with quiet_mudata():
        return MuData({name: adata for name, adata in modalities.items() if adata is not None})


def set_modality(mdata: MuData, name: str, adata: AnnData) -> None:
    """Add or replace a modality."""
    if name in mdata.mod and not is_in(mdata[name].var_names, adata.var_names).all():
        # mudata can follow the loss of features, or their addition, but not both at once.
        mdata.mod[name] = AnnData(obs=mdata[name].obs)
        refresh(mdata)
    mdata.mod[name] = adata
    refresh(mdata)


def refresh(data: MuData | AnnData) -> None:
    """Bring a MuData's own axes up to date after a modality changed shape."""
    if isinstance(data, MuData):
        flags = data.var.select_dtypes(bool).columns
        # mudata compares the old names with the new, which takes seconds where either are Arrow's strings.
        data.var.index = data.var.index.astype(object)
        with quiet_mudata(), pd.option_context("mode.string_storage", "python"):
            data.update()
        # New rows turn a boolean column into objects, which cannot be written.
        for name in flags.intersection(data.var.columns):
            if data.var[name].dtype == object:
                data.var[name] = data.var[name].astype("boolean")


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """Copy a table with text names, and with only NumPy dtypes and categoricals in its columns."""
    table = table.infer_objects().copy()
    table.index = pd.Index(table.index.astype(str), dtype=object).rename(None)
    table.columns = table.columns.astype(str)
    for name, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            continue
        if not pd.api.types.is_numeric_dtype(column):
            table[name] = _categorical(column)
        elif pd.api.types.is_extension_array_dtype(column):
            table[name] = column.to_numpy(dtype=float if column.hasnans else column.dtype.numpy_dtype)
    return table


def _categorical(column: pd.Series) -> pd.Categorical:
    codes, labels = pd.factorize(column.astype(str).astype(object).where(column.notna()))
    # Ids are no groups, and their natural order would take longer to find than all else.
    if len(labels) <= max(_ALWAYS_SORTED, len(column) // 2):
        order = index_natsorted(labels)
        codes, labels = np.append(np.argsort(order), -1)[codes], labels[order]
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype=object))


def new_splicing(inclusion: Any, exclusion: Any, *, obs: pd.DataFrame, var: pd.DataFrame, umi: bool) -> AnnData:
    """Make the `splicing` modality from checked CSC counts."""
    var = storable(var)
    for column, default in ((keys.N_INCLUSION, 1 if umi else 2), (keys.N_EXCLUSION, 1)):
        var[column] = var.get(column, default)
    if umi:
        var[keys.SEEN_TWICE] = var.get(keys.SEEN_TWICE, _TYPICALLY_TWICE * (var[keys.N_INCLUSION] != 1))
    layers = {keys.INCLUSION: inclusion, keys.EXCLUSION: exclusion}
    return AnnData(obs=storable(obs), var=var, layers=layers, uns={keys.UMI: bool(umi)})
