"""Quality metrics of cells and events, and how many events the data can support."""

from collections.abc import Iterator

import numpy as np
from anndata import AnnData

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.criteria import is_testable
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_range, logger
from scsplice._core.resolve import Data
from scsplice._math.summaries import Summary, joined, share, summarise_all, summarise_cells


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
        Mean over the observed cells. For the UMIs of a cassette exon it is over molecules, so depth does not bias it.
    `testable`
        Whether it is observed in `min_cells` cells, and both isoforms are seen. Every test needs that much.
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

    n_deep = np.zeros(adata.n_vars)

    def kernel(block: Block) -> tuple[Summary, np.ndarray, np.ndarray, np.ndarray]:
        is_deep = block.reads() >= min_reads if len(block.inclusion) else np.zeros(len(block.psi), bool)
        return summarise_all(block), summarise_cells(block), block.events, block.per_event(is_deep)

    def summaries() -> Iterator[tuple[Summary, np.ndarray]]:
        for of_events, of_cells, positions, deep in observations.each(kernel, "QC"):
            n_deep[positions] = deep
            yield of_events, of_cells

    events, cells = joined(summaries())

    params = {"min_cells": min_cells, "min_reads": min_reads, "mask": mask}
    store.record(adata, "calculate_qc_metrics", tool="calculate_qc_metrics", params=params)
    for table, totals, n_possible in ((adata.obs, cells, adata.n_vars), (adata.var, events, adata.n_obs)):
        if observations.has_counts:
            table["total_reads"] = totals.reads.astype(np.int64)
        table["n_observed"] = totals.n_cells.astype(np.int64)
        table["observed_share"] = share(totals.n_cells, n_possible)
        table["binary_share"] = share(totals.n_binary, totals.n_cells)
    adata.var["mean_psi"] = share(events.psi_sum, events.n_cells)
    adata.var["testable"] = testable = is_testable(events.n_cells, events.n_low, events.n_high, min_cells)
    if observations.has_counts:
        adata.var["well_covered"] = testable & (n_deep >= min_cells)
    _say_what_is_supported(adata, cells, min_cells, min_reads)
    return data if copy else None


def _say_what_is_supported(adata: AnnData, cells: Summary, min_cells: int, min_reads: int) -> None:
    n_testable = adata.var["testable"].sum()
    lines = [
        f"The data can support tests of {n_testable:,} of {adata.n_vars:,} events: "
        f"those observed in at least {min_cells} cells, with both isoforms seen."
    ]
    if resolve.has_counts(adata):
        n_covered, unit = adata.var["well_covered"].sum(), "UMIs" if resolve.is_umi(adata) else "reads"
        lines.append(f"Of these, {n_covered:,} have {min_reads} {unit} or more in at least {min_cells} cells.")
        if n_testable and not n_covered:
            lines.append("Single cells say little here: compare groups, or sum cells with `sp.pp.pool`.")
    if n_observed := cells.n_cells.sum():
        lines.append(f"{cells.n_binary.sum() / n_observed:.0%} of the observations are exactly 0 or 1.")
    if (n_empty := (cells.n_cells == 0).sum()) > adata.n_obs / 2:
        lines.append(f"{n_empty:,} of {adata.n_obs:,} cells have no observation. Are they unfiltered barcodes?")
    (logger.info if n_testable else logger.warning)(" ".join(lines))
