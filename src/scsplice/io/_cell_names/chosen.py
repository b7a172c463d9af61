"""What `cells=` means, in every reader."""

import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core.checks import check_unique
from scsplice._core.container import storable
from scsplice._core.messages import logger, some, unknown
from scsplice.io._cell_names.barcodes import split
from scsplice.io._cell_names.samples import Offered, Wanted, match_samples
from scsplice.io._paths import File, existing, reading
from scsplice.io._tables.headers import CELL_HEADER
from scsplice.io._tables.matrices import check_named
from scsplice.io._tables.read import read_table

type CellList = File | Iterable[str] | AnnData
type Cells = CellList | Mapping[str, CellList] | Wanted

RUN = "run"
_BY_RUN = "Give `cells` as a dict from each run's name to its cells."


def cell_table(cells: Sequence[str], runs: Sequence[str | None]) -> pd.DataFrame:
    """Make `obs`. If runs share a name, all of their cells get the suffix ``-run``, as in `sp.concat`."""
    if len(set(runs)) < 2:
        return pd.DataFrame(index=pd.Index(cells, dtype=object))
    if len(set(cells)) < len(cells):
        cells = [cell if run is None else f"{cell}-{run}" for cell, run in zip(cells, runs, strict=True)]
    return storable(pd.DataFrame({RUN: runs}, index=cells))


def wanted_cells(cells: Cells | None, runs: Iterable[str]) -> Wanted | None:
    """Read a user's choice of cells from some runs."""
    if cells is None or isinstance(cells, Wanted):
        return cells
    if not isinstance(cells, Mapping):
        return listed(cells)
    lists, runs = {str(run): _names(each) for run, each in cells.items()}, list(runs)
    if set(lists) != set(runs):
        raise ValueError(f"`cells` names the runs {some(lists)}, but they are {some(runs)}. Give a list for each.")
    samples = [run for run in runs for _ in lists[run]]
    names = cell_table([name for run in runs for name in lists[run]], samples).index
    return Wanted(names, np.array(samples, object), "`cells`", "Give the barcodes as the run spells them.")


def listed(cells: CellList) -> Wanted:
    """Read one list of cells, which does not say their runs."""
    return Wanted(_names(cells), None, "`cells`", _BY_RUN, may_repeat=not _is_annotated(cells))


def choose(wanted: Wanted, offered: Offered) -> tuple[pd.Index, np.ndarray]:
    """Return the names of the cells to keep, and the row of each among the offered ones, or -1."""
    cells, rows = match_samples(wanted, offered)
    lacking = np.setdiff1d(np.arange(len(wanted.names)), cells)
    order = np.argsort(np.append(cells, lacking), kind="stable")
    names, rows = wanted.names[np.append(cells, lacking)[order]], np.append(rows, np.full(len(lacking), -1))[order]
    if not names.is_unique:
        shared = names[names.duplicated()].unique()
        logger.warning(f"The barcodes {some(shared, 3)} are cells in several runs, and stay in each. {wanted.remedy}")
        runs = np.array([*(offered.runs[0] if offered.runs else offered.names), None], object)[rows]
        order = np.argsort(np.where(rows < 0, len(offered.names), rows), kind="stable")
        names, rows = cell_table(list(names[order]), list(runs[order])).index, rows[order]
    return names, rows


def _is_annotated(cells: CellList) -> bool:
    return isinstance(cells, AnnData) or (isinstance(cells, str | PathLike) and str(cells).endswith(".h5ad"))


def _names(cells: CellList) -> pd.Index:
    if isinstance(cells, str | PathLike):
        given = obs_of(cells).index if _is_annotated(cells) else listed_cells(existing(cells))
    else:
        given = cells.index if isinstance(cells, pd.DataFrame) else getattr(cells, "obs_names", cells)
    names = pd.Index(list(map(str, given)), dtype=object)
    if names.empty:
        raise ValueError("`cells` is empty, so no cell would be left. List the barcodes to keep.")
    check_unique(names, "cell", "`cells`")
    return names


def obs_of(path: File) -> pd.DataFrame:
    """Read the cells of an h5ad file, and nothing else."""
    with reading(path, "an h5ad file"), h5py.File(existing(path)) as file:
        if "obs" not in file:
            raise ValueError("it has no `obs`")
        return ad.io.read_elem(file["obs"])


def listed_cells(path: Path) -> list[str]:
    """Return a file's column of barcodes, or of names, without its header."""
    table = read_table(path, header=False)
    first = table.iloc[0].tolist()
    unnamed = ("x", "V1", *([] if first[0] else ["0"]))  # What R and pandas call a lone column
    is_header = [bool(re.fullmatch(CELL_HEADER, text)) or text in unnamed for text in first]
    has_bases = split(table.iloc[-1].tolist())["barcode"].notna().tolist()
    at = has_bases.index(True) if any(has_bases) else is_header.index(True) if any(is_header) else 0
    names = table.iloc[:, at].tolist()
    is_unlike = has_bases[at] and split(names[:1])["barcode"].isna().all()
    if len(names) > 1 and re.fullmatch(CELL_HEADER, names[1]):  # The header is below a row of headings.
        names = names[2:]
    elif is_header[at] or is_unlike or not names[0]:
        names = names[1:]
    check_named(pd.Index(names, dtype=object), "cell", path)
    return names


def annotated_cells(obs: pd.DataFrame, sample_key: str | None, source: str) -> Wanted:
    """Return the cells of a user's AnnData, and their samples."""
    names = pd.Index(obs.index.astype(str), dtype=object)
    if names.empty:
        raise ValueError(f"{source} has no cells. Give the AnnData of the cells to analyse.")
    if not names.is_unique:
        raise ValueError(
            f"{source} has the duplicate cell names {some(names[names.duplicated()].unique(), 3)}. Call its "
            "`obs_names_make_unique()`, and name the column of samples with `sample_key`."
        )
    remedy = (
        "Name the column of samples with `sample_key`, and give its values to the runs, as the keys of a dict of paths."
    )
    if sample_key is None:
        return Wanted(names, None, source, remedy)
    if sample_key not in obs:
        raise unknown("cell column", sample_key, obs.columns)
    if len(lacking := names[obs[sample_key].isna()]):
        raise ValueError(f"The cells {some(lacking, 3)} of {source} have no {sample_key!r}. Give each its sample.")
    return Wanted(names, obs[sample_key].map(str).to_numpy(object), source, remedy)
