"""Quality metrics of cells and events, and how many events the data can support."""

import numpy as np
from anndata import AnnData

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_range, logger
from scsplice._core.resolve import Data
from scsplice._math.selection import share
from scsplice._math.totals import Totals, block_totals, combine


@shared_params
def calculate_qc_metrics(
    data: Data, *, min_cells: int = 10, min_reads: int = 10, mask: str | None = None, copy: bool = False
) -> Data | None:
    """Measure the coverage of cells and events, and say how many events the data can support.

    A high share of binary observations, with Psi exactly 0 or 1, is the mark of too few captured molecules
    (Buen Abad Najar et al. 2020).

    Parameters
    ----------
    {data}
    min_cells
        Fewest cells for an event to be `testable` or `well_covered`.
    min_reads
        Fewest reads, or UMIs, for a cell to count towards `well_covered`.
    {mask}
    {copy}

    Returns
    -------
    Writes to both `obs` and `var` of `splicing`:

    `total_reads`
        Reads or UMIs on both isoforms. Left out for data that hold only Psi.
    `n_observed`, `observed_share`
        Number and share of the events seen in a cell, or of the cells in which an event is seen.
    `binary_share`
        Share of those observations that are binary; NaN where there are none.

    And to `var`:

    `mean_psi`
        Plain mean over the observed cells.
    `testable`
        Whether each isoform is seen in `min_cells` cells. A guide only: tools decide by their own `min_cells`.
    `well_covered`
        Whether it is testable and has `min_reads` in `min_cells` cells. Left out for data that hold only Psi.

    Examples
    --------
    >>> mdata = sp.io.from_counts([[4, 0], [3, 0]], [[2, 0], [0, 0]])
    >>> sp.pp.calculate_qc_metrics(mdata)
    >>> mdata["splicing"].var[["total_reads", "observed_share", "binary_share"]]
             total_reads  observed_share  binary_share
    event_0            9             1.0           0.5
    event_1            0             0.0           NaN
    """
    check_range("min_cells", min_cells)
    check_range("min_reads", min_reads)
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    observations = Observations(adata, mask=mask)
    events, cells = combine(observations.each(lambda block: block_totals(block, 0.0, 1.0, float(min_reads)), "QC"))

    params = {"min_cells": min_cells, "min_reads": min_reads, "mask": mask}
    store.record(adata, "calculate_qc_metrics", tool="calculate_qc_metrics", params=params)
    for table, totals, n_possible in ((adata.obs, cells, adata.n_vars), (adata.var, events, adata.n_obs)):
        if observations.has_counts:
            table["total_reads"] = totals.reads.astype(np.int64)
        table["n_observed"] = totals.n_observed.astype(np.int64)
        table["observed_share"] = share(totals.n_observed, n_possible)
        table["binary_share"] = share(totals.n_binary, totals.n_observed)
    adata.var["mean_psi"] = share(events.psi_sum, events.n_observed)
    with_rarer_isoform = events.n_observed - np.maximum(events.n_low, events.n_high)
    adata.var["testable"] = testable = with_rarer_isoform >= max(min_cells, 1)
    if observations.has_counts:
        adata.var["well_covered"] = testable & (events.n_deep >= min_cells)
    _say_what_is_supported(adata, cells, min_cells, min_reads)
    return data if copy else None


def _say_what_is_supported(adata: AnnData, cells: Totals, min_cells: int, min_reads: int) -> None:
    n_testable = adata.var["testable"].sum()
    lines = [
        f"The data can support tests of {n_testable:,} of {adata.n_vars:,} events: "
        f"those with each isoform seen in at least {min_cells} cells."
    ]
    if resolve.has_counts(adata):
        n_covered, unit = adata.var["well_covered"].sum(), "UMIs" if resolve.is_umi(adata) else "reads"
        lines.append(f"Of these, {n_covered:,} have {min_reads} {unit} or more in at least {min_cells} cells.")
        if n_testable and not n_covered:
            lines.append("Single cells say little here: compare groups, or sum cells with `sp.pp.pool`.")
    if n_observed := cells.n_observed.sum():
        lines.append(f"{cells.n_binary.sum() / n_observed:.0%} of the observations are exactly 0 or 1.")
    if (n_empty := (cells.n_observed == 0).sum()) > adata.n_obs / 2:
        lines.append(f"{n_empty:,} of {adata.n_obs:,} cells have no observation. Are they unfiltered barcodes?")
    (logger.info if n_testable else logger.warning)(" ".join(lines))
