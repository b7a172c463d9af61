"""Remove the events that the data say too little about."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys, resolve, store
from scsplice._core.backed import copy_of
from scsplice._core.block import Block
from scsplice._core.columns import converts_once
from scsplice._core.container import refresh
from scsplice._core.criteria import is_common, is_intermediate
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_range, logger
from scsplice._core.parallel import thread_map
from scsplice._core.resolve import Data
from scsplice._math.summaries import Summary, group_sizes, share, summarise


@converts_once
@shared_params
def filter_events(
    data: Data,
    *,
    min_cells: int = 10,
    min_share: float = 0,
    min_reads: int = 0,
    min_isoform_cells: int = 0,
    intermediate: float = 0,
    groupby: str | None = None,
    min_groups: int | None = None,
    mask: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Keep only the events that meet every condition.

    Buen Abad Najar et al. 2020 select exons with ``intermediate=0.05, min_share=0.5, mask="reliable"``.

    Parameters
    ----------
    {data}
    min_cells, min_share
        Fewest observed cells, as a number and as a share of the cells.
    min_reads
        Fewest reads in all cells together.
    min_isoform_cells
        Fewest cells in which each of the two isoforms is seen.
    intermediate
        Keep events whose mean Psi lies between this and 1 minus this.
    groupby
        Cell column with groups, within which `min_cells` and `min_share` then apply. The other conditions are
        judged on all groups together, so that an event which switches between groups stays.
    min_groups
        Fewest groups that must meet `min_cells` and `min_share`; by default all.
    mask
        Boolean layer, such as ``'reliable'``. Only its observations count for `min_cells` and `min_share`.
    {copy}

    Returns
    -------
    Subsets `splicing` in place. If no event would be left, it raises an error and changes nothing.

    Examples
    --------
    >>> mdata = sp.io.from_counts([[4, 0], [3, 1]], [[2, 0], [0, 0]])
    >>> sp.pp.filter_events(mdata, min_cells=2)
    >>> mdata["splicing"].var_names.tolist()
    ['event_0']
    """
    limits = {"min_cells": min_cells, "min_reads": min_reads, "min_isoform_cells": min_isoform_cells}
    for option, value in limits.items():
        check_range(option, value)
    data = resolve.writable(data, copy)
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    n_groups = len(groups.names)
    min_groups = n_groups if min_groups is None else min_groups
    check_range("min_groups", min_groups, 0, n_groups)
    observations = Observations(adata)
    if min_reads:
        resolve.require_counts(adata, "`min_reads`", "Filter by `min_cells` instead.")

    def kernel(block: Block) -> Summary:
        return summarise(block, groups.codes, n_groups)

    summary = observations.map(kernel, "Filter")
    counted = (summary if mask is None else Observations(adata, mask=mask).map(kernel, "Filter")).n_cells
    pooled = Summary(*(field.sum(axis=1) for field in summary))
    enough_cells = counted >= min_cells
    enough_share = is_common(counted, group_sizes(groups.codes, n_groups), min_share)
    passes = {
        f"min_cells={min_cells}": enough_cells.sum(axis=1) >= min_groups,
        f"min_share={min_share}": enough_share.sum(axis=1) >= min_groups,
        f"min_reads={min_reads}": pooled.reads >= min_reads,
        f"min_isoform_cells={min_isoform_cells}": (
            pooled.n_cells - np.maximum(pooled.n_low, pooled.n_high) >= min_isoform_cells
        ),
    }
    if intermediate:
        passes[f"intermediate={intermediate}"] = is_intermediate(share(pooled.psi_sum, pooled.n_cells), intermediate)
    # The same groups must meet both limits on cells.
    keep = np.all([*passes.values(), (enough_cells & enough_share).sum(axis=1) >= min_groups], axis=0)
    reasons = ", ".join(f"{(~flags).sum():,} fail {rule}" for rule, flags in passes.items() if not flags.all())
    if groupby:
        reasons += f"{'; ' if reasons else ''}cells are needed in {min_groups} of the {n_groups} groups"
    if not keep.any():
        raise ValueError(
            f"`sp.pp.filter_events` would leave no event: of {adata.n_vars:,}, {reasons}. "
            "Lower these limits; `sp.pp.calculate_qc_metrics` shows what the data hold."
        )

    params = {**limits, "min_share": min_share, "intermediate": intermediate, "min_groups": min_groups}
    if adata.isbacked:  # anndata cannot subset these in place.
        if adata is data:
            raise ValueError("Events cannot be removed from a file opened with `backed=`. Pass `copy=True`.")
        data.mod[keys.SPLICING] = adata = copy_of(adata)
    store.record(adata, "filter_events", tool="filter_events", params={**params, "groupby": groupby, "mask": mask})
    logger.info(f"Removed {(~keep).sum():,} of {adata.n_vars:,} events" + (f": {reasons}." if reasons else "."))
    if not keep.all():
        _keep_events(adata, keep)
        refresh(data)
    return data if copy else None


def _keep_events(adata: AnnData, keep: np.ndarray) -> None:
    def kept(layer: sparse.csc_matrix) -> sparse.csc_matrix:
        sizes = np.diff(layer.indptr)
        entries, indptr = np.repeat(keep, sizes), np.insert(np.cumsum(sizes[keep], dtype=sizes.dtype), 0, 0)
        return type(layer)((layer.data[entries], layer.indices[entries], indptr), (adata.n_obs, keep.sum()))

    # anndata and scipy would copy the counts three times.
    layers = {name: layer for name, layer in adata.layers.items() if name and getattr(layer, "format", "") == "csc"}
    layers = dict(zip(layers, thread_map(kept, layers.values(), "Filter"), strict=True))
    for name in layers:
        del adata.layers[name]
    adata._inplace_subset_var(keep)  # As scanpy does: anndata has no public way to subset in place.
    adata.layers.update(layers)
