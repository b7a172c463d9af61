"""Make a MuData from cells x events tables."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from scsplice._core import keys, resolve
from scsplice._core.checks import as_counts, as_psi, check_unique
from scsplice._core.container import new_mudata, new_splicing, storable
from scsplice._core.driver import junctions_per_isoform
from scsplice._core.messages import some


def from_counts(
    inclusion: Any,
    exclusion: Any,
    *,
    obs: pd.DataFrame | None = None,
    var: pd.DataFrame | None = None,
    expression: AnnData | None = None,
    umi: bool = False,
) -> MuData:
    """Make a MuData from the reads on each event's two isoforms.

    Parameters
    ----------
    inclusion, exclusion
        Cells x events counts, summed over each isoform's junctions: DataFrames, arrays or sparse matrices.
    obs, var
        Annotation of cells and events. It is matched by name to DataFrames, and by position to arrays.
        `var` may set `n_inclusion_junctions` (default 2, or 1 for UMIs) and `n_exclusion_junctions` (default 1).
    expression
        TPM of the same cells, which becomes the `rna` modality.
    umi
        Whether the counts are molecules, each counted once. If they are sums over two junctions, set
        `n_inclusion_junctions` to 2; the larger of the two would be a biased count.

    Examples
    --------
    >>> sp.io.from_counts([[4, 0], [0, 1]], [[2, 3], [0, 0]])["splicing"].shape
    (2, 2)
    """
    if isinstance(inclusion, pd.DataFrame) and isinstance(exclusion, pd.DataFrame):
        exclusion = in_order_of(inclusion, exclusion)
    included, excluded = (
        as_counts(inclusion, "`inclusion`").copy(),
        as_counts(exclusion, "`exclusion`").copy(),
    )
    if included.shape != excluded.shape:
        raise ValueError(f"`inclusion` has shape {included.shape}, but `exclusion` {excluded.shape}. They must match.")
    included.eliminate_zeros()
    excluded.eliminate_zeros()
    obs, var = aligned_annotation(exclusion if isinstance(exclusion, pd.DataFrame) else inclusion, obs, var)
    adata = new_splicing(included, excluded, obs=obs, var=var, umi=umi)
    junctions_per_isoform(adata)
    return _with_expression(adata, expression)


def from_psi(
    psi: Any,
    *,
    obs: pd.DataFrame | None = None,
    var: pd.DataFrame | None = None,
    expression: AnnData | None = None,
) -> MuData:
    """Make a MuData from Psi alone, or from any values in [0, 1], such as methylation.

    Without counts, nothing can tell coverage from biology, so the molecule model is not available.

    Parameters
    ----------
    psi
        Cells x events values, NaN where missing: a DataFrame or an array.
    obs, var
        Annotation of cells and events. It is matched by name to a DataFrame, and by position to an array.
    expression
        TPM of the same cells, which becomes the `rna` modality.

    Examples
    --------
    >>> sp.io.from_psi([[0.5, 1.0], [float("nan"), 0.0]])["splicing"].shape
    (2, 2)
    """
    values = np.array(as_psi(psi, "`psi`"), order="F")
    obs, var = aligned_annotation(psi, obs, var)
    return _with_expression(AnnData(obs=storable(obs), var=storable(var), layers={keys.PSI: values}), expression)


def in_order_of(inclusion: pd.DataFrame, exclusion: pd.DataFrame) -> pd.DataFrame:
    for what, first, second in zip(("cell", "event"), inclusion.axes, exclusion.axes, strict=True):
        check_unique(first, what, "`inclusion`")
        check_unique(second, what, "`exclusion`")
        if len(odd := first.symmetric_difference(second, sort=False)):
            raise ValueError(f"`inclusion` and `exclusion` must have the same {what}s, but only one has {some(odd)}.")
    return exclusion.loc[inclusion.index, inclusion.columns]


def aligned_annotation(table: Any, obs: pd.DataFrame | None, var: pd.DataFrame | None) -> list[pd.DataFrame]:
    """Return `obs` and `var` with a row for each row and column of the table, in its order."""
    aligned = []
    for axis, (what, option, given) in enumerate((("cell", "obs", obs), ("event", "var", var))):
        size = np.shape(table)[axis]
        if given is not None:
            given = given.set_axis(given.index.astype(str))
            check_unique(given.index, what, f"`{option}`")
        # A RangeIndex is pandas' way of having no names.
        if isinstance(table, pd.DataFrame) and not isinstance(table.axes[axis], pd.RangeIndex):
            names = table.axes[axis].astype(str)
            check_unique(names, what, "The table")
            if given is not None and len(absent := names.difference(given.index)):
                raise ValueError(
                    f"`{option}` has no row for the {what}s {some(absent)}. Index it by {what} name, "
                    "and check that the table has cells in rows and events in columns."
                )
            aligned.append(pd.DataFrame(index=names) if given is None else given.loc[names])
        elif given is None:
            aligned.append(pd.DataFrame(index=[f"{what}_{number}" for number in range(size)]))
        elif len(given) == size:
            aligned.append(given)
        else:
            raise ValueError(f"`{option}` has {len(given):,} rows for {size:,} {what}s. Give cells x events.")
    return aligned


def _with_expression(adata: AnnData, expression: AnnData | None) -> MuData:
    rna = None
    if expression is not None:
        resolve.rows(adata.obs_names, expression, "`expression`")
        rna = expression.copy()
        if keys.TPM not in rna.layers:
            rna.layers[keys.TPM] = rna.X.copy()
    return new_mudata({keys.RNA: rna, keys.SPLICING: adata})
