"""The share of observations that are 0 or 1, against coverage."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.criteria import binary_limits, is_intermediate
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import logger
from scsplice._core.resolve import Data
from scsplice._math.summaries import Summary, joined, share, summarise_all, summarise_cells


@shared_params
def binary_share(
    data: Data,
    *,
    intermediate: float = 0.2,
    tolerance: float = 0,
    mask: str | None = None,
    key_added: str = "binary_share",
    copy: bool = False,
) -> Data | None:
    """Relate the share of binary Psi to coverage, per event and per cell (Buen Abad Najar et al. 2020, Figure 2).

    If binary observations become rarer as coverage grows, they come from sampling and not from the cells.
    The two correlations are logged, and shown by :func:`scsplice.pl.binary_share`.

    Parameters
    ----------
    {data}
    intermediate
        Use only events whose mean Psi lies between this and 1 minus this.
    tolerance
        How far from 0 or 1 a binary observation may be.
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes two tables with `binary_share` and `observed_share`. Data that hold only Psi have no reads in them.

    `varm[key_added]`
        Also `mean_psi`, `n_cells` and `mean_reads`, the mean over all cells. `binary_share` is NaN for events that
        are not intermediate. Read it with :func:`scsplice.get.results`.
    `obsm[key_added]`
        Over the intermediate events only; also their `total_reads`.

    Examples
    --------
    >>> mdata = sp.io.from_counts([[4], [3], [0], [0]], [[2], [0], [1], [0]])
    >>> sp.tl.binary_share(mdata)
    >>> sp.get.results(mdata, "binary_share")[["binary_share", "mean_reads"]].round(2)
       binary_share  mean_reads
    0          0.67         2.5
    """
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    events, cells = measure_binary(adata, intermediate=intermediate, tolerance=tolerance, mask=mask)
    params = {"intermediate": intermediate, "tolerance": tolerance, "mask": mask}
    overall = {str(name): values.to_numpy() for name, values in events.items()}
    store.write(data, key_added, tool="binary_share", params=params, rank_by=["-binary_share"], overall=overall)
    adata.obsm[key_added] = cells
    logger.info(
        f"Binary share against coverage, over {events['binary_share'].count():,} intermediate events: "
        f"r = {coverage_correlation(events):.3f} per event, {coverage_correlation(cells):.3f} per cell."
    )
    return data if copy else None


def measure_binary(
    adata: AnnData,
    *,
    intermediate: float = 0.2,
    tolerance: float = 0,
    mask: str | None = None,
    cells: np.ndarray | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of events and of cells that `binary_share` stores, over the flagged `cells`."""
    limits = binary_limits(tolerance)
    observations = Observations(adata, mask=mask, cells=cells)
    n_cells = adata.n_obs if cells is None else cells.sum()

    def kernel(block: Block) -> tuple[Summary, np.ndarray]:
        summary = summarise_all(block, *limits)
        chosen = is_intermediate(summary.mean(summary.psi_sum), intermediate)
        of_chosen = block.select(block.per_entry(chosen))
        return summary, summarise_cells(of_chosen, *limits)

    by_event, by_cell = joined(observations.each(kernel, "Binary share"))
    mean_psi = share(by_event.psi_sum, by_event.n_cells)
    chosen = is_intermediate(mean_psi, intermediate)
    if not chosen.any():
        raise ValueError(
            f"No event has a mean Psi between {intermediate:g} and {1 - intermediate:g}. Lower `intermediate`."
        )
    per_event = {
        "binary_share": np.where(chosen, share(by_event.n_binary, by_event.n_cells), np.nan),
        "observed_share": by_event.n_cells / n_cells,
        "mean_psi": mean_psi,
        "n_cells": by_event.n_cells.astype(np.int64),
    }
    per_cell = {
        "binary_share": share(by_cell.n_binary, by_cell.n_cells),
        "observed_share": by_cell.n_cells / chosen.sum(),
    }
    if observations.has_counts:
        per_event["mean_reads"] = by_event.reads / n_cells
        per_cell["total_reads"] = by_cell.reads.astype(np.int64)
    return pd.DataFrame(per_event, index=adata.var_names), pd.DataFrame(per_cell, index=adata.obs_names)


def coverage_correlation(table: pd.DataFrame) -> float:
    """Return Pearson's r of the binary share with log reads or, without reads, with the observed share."""
    table = table.dropna(subset="binary_share")
    if "mean_reads" in table:
        coverage = np.log1p(table["mean_reads"])
    else:
        coverage = np.log(table["total_reads"]) if "total_reads" in table else table["observed_share"]
    if min(coverage.nunique(), table["binary_share"].nunique()) < 2:
        return np.nan
    return float(coverage.corr(table["binary_share"]))
