"""Stored modalities, in the form that the analyses of labels take."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.resolve import Data, Groups

UNDETERMINED = keys.MODALITIES.index("undetermined")


class Labels(NamedTuple):
    """Events x groups positions in `keys.MODALITIES`, -1 where too few cells were observed."""

    codes: np.ndarray
    groups: list[str]
    params: dict[str, Any]

    def of(self, group: object) -> np.ndarray:
        """Return one group's column."""
        return self.codes[:, Groups(self.codes, self.groups).position(group)]

    def modalities(self) -> tuple[str, ...]:
        """Return the labels to report: `undetermined` only where the method has it."""
        return keys.MODALITIES if self.params["method"] == "molecules" else keys.MODALITIES[:UNDETERMINED]

    def cells(self, data: Data) -> np.ndarray:
        """Return each cell's position in `groups`, or -1."""
        now = resolve.groups(data, self.params["groupby"])
        return np.append(pd.Index(self.groups).get_indexer(now.names), -1)[now.codes]


def stored_labels(data: Data, key: str, *, with_cells: bool = False) -> Labels:
    """Read a result of `tl.modality`."""
    adata = resolve.splicing(data)
    record = store.find(data, key, tool="modality", with_cells=with_cells)
    tables = {group: table for group, table in store.tables(adata, key).items() if group is not None}
    codes = [
        table["modality"].astype("category").cat.set_categories(keys.MODALITIES).cat.codes for table in tables.values()
    ]
    return Labels(np.column_stack(codes).astype(np.int64), list(tables), record.params)
