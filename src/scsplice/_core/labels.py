"""Notice that a cell column was overwritten after a result was computed from it.

`obsm["scsplice"]` holds a digest of each cell's value, as ``key@column``, and so follows subsetting and renaming.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve
from scsplice._core.resolve import Data

_NAMING_COLUMNS = ("groupby", "within", "key", "covariates", "replicate", "adjusted_for", "column")


def remember(data: Data, key: str, params: Mapping[str, Any]) -> None:
    """Note the present values of the cell columns that a result's parameters name."""
    adata = resolve.modality(data, keys.SPLICING)
    found = {_name(key, column): _digests(data, column) for column in _columns(data, params)}
    if found:
        adata.obsm[keys.RECORDS] = adata.obsm.get(keys.RECORDS, adata.obs[[]]).assign(**found)


def changed(data: Data, key: str, params: Mapping[str, Any]) -> list[str]:
    """Return the cell columns of a result that now hold other values, or different ones in two modalities."""
    stored = resolve.modality(data, keys.SPLICING).obsm.get(keys.RECORDS, {})

    def differs(column: str) -> bool:
        try:
            return not np.array_equal(stored[_name(key, column)], _digests(data, column))
        except ValueError:
            return True

    return [column for column in _columns(data, params) if _name(key, column) in stored and differs(column)]


def _columns(data: Data, params: Mapping[str, Any]) -> list[str]:
    named = [params.get(option) or [] for option in _NAMING_COLUMNS]
    names = [name for each in named for name in ([each] if isinstance(each, str) else each)]
    return [name for name in dict.fromkeys(names) if resolve.has_column(data, name)]


def _name(key: str, column: str) -> str:
    return f"{quote(key, safe='')}@{quote(column, safe='')}"


def _digests(data: Data, column: str) -> np.ndarray:
    """Digest values so that a change of dtype, as from 1 to "1" in a file, is no change."""
    codes, values = pd.factorize(resolve.column(data, column, quiet=True))
    values = pd.Series(np.asarray(values))
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    digests = pd.util.hash_array(numbers)
    digests[np.isnan(numbers)] = pd.util.hash_array(values[np.isnan(numbers)].astype(str).to_numpy(object))
    return np.append(digests.astype(np.uint32), np.uint32(0))[codes]
