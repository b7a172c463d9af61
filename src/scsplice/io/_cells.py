"""Read a table that describes cells."""

import re

import numpy as np
import pandas as pd

from scsplice._core import resolve, store
from scsplice._core.checks import check_unique
from scsplice._core.container import storable
from scsplice._core.messages import logger, some
from scsplice._core.resolve import Data
from scsplice.io._cell_names.spellings import locate, match_cells
from scsplice.io._paths import File
from scsplice.io._tables.columns import typed_columns
from scsplice.io._tables.headers import CELL_HEADER
from scsplice.io._tables.matrices import check_named, without_row_numbers
from scsplice.io._tables.numbers import MISSING
from scsplice.io._tables.read import header_is_a_row, names_in, read_table


def read_cells(path: File, data: Data | None = None, *, overwrite: bool = False) -> pd.DataFrame:
    """Read a table that describes cells, and add its columns to `data` if that is given.

    Names, and values with leading zeros, stay text. Columns with names such as `cluster`, `group`, `sample` or `donor`
    become categories even if they hold numbers.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx file with a row per cell. The names are in its first column. With `data` they may be in any
        column, or in the header, and may differ from the data's by a file ending such as ``.bam``, or by ``-1``.
        Without a header row, the columns are named `column_2` and so on.
    data
        A MuData or an AnnData, which is changed in place. Cells that the table lacks get missing values.
    overwrite
        Replace columns that `data` already has with other values.

    Returns
    -------
    The table, indexed by cell. With `data`, its columns are written to the `obs` of every modality.

    Examples
    --------
    >>> import tempfile
    >>> mdata = sp.io.from_psi([[0.5], [1.0]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pd.DataFrame({"cluster": [2, 1]}, index=["cell_1", "cell_0"]).to_csv(f"{folder}/cells.csv")
    ...     table = sp.io.read_cells(f"{folder}/cells.csv", mdata)
    >>> mdata["splicing"].obs["cluster"].tolist()
    ['1', '2']
    """
    if data is None:
        text = without_row_numbers(read_table(path))
        key = _name_column(text)
        return _described(_without_header(path) if header_is_a_row(text, key) else text, key, path)
    parts = resolve.modalities(resolve.writable(data, False))
    cells = pd.Index(list(dict.fromkeys(cell for adata in parts.values() for cell in adata.obs_names)), dtype=object)
    text, key = _facing(without_row_numbers(read_table(path)), cells)
    if header_is_a_row(text, key) or (locate(cells, [text.columns[key]]) >= 0).any():
        text, key = _facing(_without_header(path), cells)
    table = _described(text, key, path)
    found = match_cells(cells, table.index, path)
    table = storable(table.iloc[found[found >= 0]].set_axis(cells[found >= 0]).reindex(cells))
    for name, adata in parts.items():
        if not overwrite and (taken := [key for key in table if key in adata.obs and _differ(adata.obs[key], table)]):
            raise ValueError(
                f"{name!r} already has other values in {some(taken)}. Rename them in {path}, or pass `overwrite=True`."
            )
    for adata in parts.values():
        store.record(adata, "read_cells", tool="read_cells", params={"path": path})
        for key, values in table.reindex(adata.obs_names).items():
            adata.obs[key] = values.cat.remove_unused_categories() if values.dtype == "category" else values
    return table


def _without_header(path: File) -> pd.DataFrame:
    table = read_table(path, header=False).rename(columns=lambda number: f"column_{int(number) + 1}")
    logger.warning(
        f"{path} has no header, since its first row, {some(table.iloc[0], 3)}, describes a cell. "
        f"Its columns are named {some(table.columns, 3)}; add a header row to name them."
    )
    return table


def _differ(old: pd.Series, table: pd.DataFrame) -> bool:
    old = old.dropna()
    new = table[old.name].reindex(old.index)
    if pd.api.types.is_numeric_dtype(old) and pd.api.types.is_numeric_dtype(new):
        return not np.allclose(old.to_numpy(float), new.to_numpy(float), rtol=1e-6, atol=0)
    return list(map(str, old)) != list(map(str, new))


def _name_column(table: pd.DataFrame) -> int:
    """Return the column that is headed like the cells' names and does not repeat itself, or else the first."""
    named = [at for at, name in enumerate(table.columns) if not name or re.fullmatch(CELL_HEADER, name)]
    return next((at for at in named if table.iloc[:, at].is_unique), 0)


def _facing(table: pd.DataFrame, cells: pd.Index) -> tuple[pd.DataFrame, int]:
    """Return the table with a row per cell, and the column that names most of `cells`."""

    def hits(names: list[str]) -> int:
        return int((locate(cells, dict.fromkeys(names)) >= 0).sum())

    best, most = 0, hits(table.iloc[:, 0].tolist())
    if most >= min(len(cells), len(table)):
        return table, 0
    if hits(list(table.columns[1:])) > most:
        turned = pd.DataFrame(np.vstack([table.columns[1:], table.iloc[:, 1:].to_numpy(object)]).T, dtype=object)
        return turned.set_axis([table.columns[0], *table.iloc[:, 0]], axis=1), 0
    for at in range(1, table.shape[1]):
        if (count := hits(table.iloc[:, at].tolist())) > most:
            best, most = at, count
    # A second kind of name, such as the sequencing run, may be blank for cells that the data lack.
    return table[~table.iloc[:, best].isin(MISSING)] if best else table, best


def _described(table: pd.DataFrame, key: int, path: File) -> pd.DataFrame:
    cells = names_in(table.iloc[:, key])
    check_named(cells, "row", path)
    check_unique(cells, "cell", str(path))
    table = table.iloc[:, np.delete(np.arange(table.shape[1]), key)].set_axis(cells)
    # Files cannot hold a column without a name, or with a slash in it.
    table.columns = [name.replace("/", "_") or "unnamed" for name in table.columns]
    check_unique(table.columns, "column", str(path))
    return storable(typed_columns(table, path))
