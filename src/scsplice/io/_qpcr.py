"""Psi from single-cell qPCR."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy.special import expit

from scsplice._core import keys
from scsplice._core.checks import as_numbers, check_unique
from scsplice._core.container import new_mudata, storable
from scsplice._core.messages import logger, some, unknown
from scsplice._core.names import is_in
from scsplice.io._matrices import aligned_annotation, from_psi, in_order_of

_NO_SIGNAL = r"(?i)^\s*(undetermined|undet\.?|no ct|n/?a|)\s*$"


def from_qpcr(
    inclusion: Any,
    exclusion: Any,
    *,
    expression: Any = None,
    max_ct: float = 25.0,
    n_cycles: float = 40.0,
    markers: Mapping[str, float] | None = None,
    obs: pd.DataFrame | None = None,
    var: pd.DataFrame | None = None,
) -> MuData:
    """Make a MuData from the threshold cycles (Ct) of single-cell qPCR (Song et al. 2017).

    Psi = 1 / (1 + 2^(Ct_inclusion - Ct_exclusion)), since a lower Ct means more template; the formula that the paper
    prints gives 1 - Psi. A reaction without a Ct found no template: Psi is 0 or 1 if the other isoform was found, and
    missing if neither was. So blank both isoforms where a reaction failed or was not run.

    Parameters
    ----------
    inclusion, exclusion
        Cells x events Ct of each isoform's primers: DataFrames or arrays. NaN and ``"Undetermined"`` mean no Ct.
    expression
        Cells x genes Ct of primers for whole genes. An event's column is the one named as the event, or as its
        `gene_name` or `gene_id` in `var`. An array must have one column per event.
    max_ct
        An event is missing in a cell where its gene's Ct is above this.
    n_cycles
        A value from here up, such as 40 or 999, is the instrument's code for no Ct.
    markers
        Keep only the cells whose Ct is at most the given one for each of these columns of `expression`.
    obs, var
        Annotation of cells and events. It is matched by name to DataFrames, and by position to arrays.

    Returns
    -------
    `splicing` with `layers["psi"]`. With `expression`, also `rna`, whose `X` is log2 expression: `max_ct` - Ct, or 0.
    A gene that is named as an event gets the suffix ``_gene``.

    Examples
    --------
    >>> sp.get.psi(sp.io.from_qpcr([[18.0], [20.0], [999]], [[20.0], [999], [999]]))
            event_0
    cell_0      0.8
    cell_1      1.0
    cell_2      NaN
    """
    if isinstance(inclusion, pd.DataFrame) and isinstance(exclusion, pd.DataFrame):
        exclusion = in_order_of(inclusion, exclusion)
    included, excluded = _cycles(inclusion, "`inclusion`", n_cycles), _cycles(exclusion, "`exclusion`", n_cycles)
    if included.shape != excluded.shape:
        raise ValueError(f"`inclusion` has shape {included.shape}, but `exclusion` {excluded.shape}. They must match.")
    obs, var = aligned_annotation(exclusion if isinstance(exclusion, pd.DataFrame) else inclusion, obs, var)
    with np.errstate(invalid="ignore"):  # No Ct on either side gives NaN, as it should.
        psi = expit(np.log(2) * (excluded - included))
    if expression is None:
        if markers:
            raise ValueError("`markers` are columns of `expression`. Give that table too.")
        return from_psi(psi, obs=obs, var=var)

    genes = _gene_cycles(expression, obs.index, var.index, n_cycles)
    columns = _gene_columns(var, genes.columns)
    psi[(genes.to_numpy()[:, columns] > max_ct) & (columns >= 0)] = np.nan
    keep = np.ones(len(obs), bool)
    for marker, most in (markers or {}).items():
        if marker not in genes:
            raise unknown("marker in `expression` named", marker, genes.columns)
        keep &= genes[marker].to_numpy() <= most
    if not keep.any():
        raise ValueError("No cell passes `markers`. Give the highest Ct that each marker may have.")
    # A MuData needs names that differ between its modalities.
    names = genes.columns.where(~is_in(genes.columns, var.index), genes.columns + "_gene")
    levels = np.maximum(max_ct - genes.to_numpy()[keep], 0)
    rna = AnnData(levels, obs=storable(obs[keep][[]]), var=storable(pd.DataFrame(index=names)))
    return new_mudata({keys.RNA: rna, keys.SPLICING: from_psi(psi[keep], obs=obs[keep], var=var)[keys.SPLICING]})


def _cycles(table: Any, source: str, n_cycles: float) -> np.ndarray:
    """Return Ct, infinite where there is none."""
    values = np.asarray(table)
    if values.dtype.kind in "OU":
        is_blank = pd.Series(values.ravel().astype(str)).str.match(_NO_SIGNAL).to_numpy(dtype=bool)
        values = np.where(is_blank.reshape(values.shape), np.nan, values.astype(object))
    cycles = as_numbers(values, source).astype(np.float64)
    if (cycles <= 0).any():
        raise ValueError(f"{source} has a Ct of {np.nanmin(cycles):g}. Give raw Ct, with NaN where there is none.")
    return np.where(cycles < n_cycles, cycles, np.inf)


def _gene_cycles(expression: Any, cells: pd.Index, events: pd.Index, n_cycles: float) -> pd.DataFrame:
    table = pd.DataFrame(_cycles(expression, "`expression`", n_cycles))
    given = pd.DataFrame(expression)
    for axis, (what, names) in enumerate((("cell", cells), ("event", events))):
        if not isinstance(given.axes[axis], pd.RangeIndex):
            names = given.axes[axis].astype(str)
            check_unique(names, ("cell", "gene")[axis], "`expression`")
        elif table.shape[axis] != len(names):
            raise ValueError(f"`expression` has no names, so it needs an entry for each of the {len(names)} {what}s.")
        table = table.set_axis(names, axis=axis)
    if len(absent := cells.difference(table.index)):
        raise ValueError(f"`expression` has no row for the cells {some(absent)}. Give cells x genes.")
    return table.loc[cells]


def _gene_columns(var: pd.DataFrame, genes: pd.Index) -> np.ndarray:
    """Return each event's position among the genes, or -1."""
    columns = genes.get_indexer(var.index)
    for _, names in var.filter([keys.GENE_NAME, keys.GENE_ID]).items():
        columns = np.where(columns >= 0, columns, genes.get_indexer(names.astype(object)))
    if (columns < 0).any():
        logger.warning(
            f"`expression` has no column for the genes of {some(var.index[columns < 0])}, so `max_ct` does not apply "
            "to them. Name their columns in `var['gene_name']`."
        )
    return columns
