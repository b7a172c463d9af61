"""A dataset's size and depth in one row."""

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve
from scsplice._core.criteria import is_common, is_intermediate
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice._math.summaries import group_sizes, share, summarise


@shared_params
def dataset_summary(
    data: Data,
    groupby: str | None = None,
    *,
    intermediate: float = 0.05,
    min_share: float = 0.1,
    mask: str | None = None,
) -> pd.DataFrame:
    """Sum up how many alternative events a dataset covers, and how deeply (Buen Abad Najar et al. 2020, Table 2).

    Parameters
    ----------
    {data}
    {groupby}
    intermediate
        Count events whose mean Psi lies between this and 1 minus this.
    min_share
        Share of the cells in which an event must be observed to count.
    {mask}

    Returns
    -------
    A row per `group`, with its `n_cells` and:

    `n_observed_events`
        Events seen in any cell.
    `n_events`
        Events that meet `intermediate` and `min_share`.
    `reads_per_event`, `binary_share`
        For those events, the mean reads over all cells, and the share of observations that are 0 or 1.
    `median_mrna`, `median_coverage_rate`
        Medians over cells; NaN before :func:`scsplice.pp.census` and :func:`scsplice.pp.coverage_rate`.

    Examples
    --------
    >>> mdata = sp.io.from_counts([[4, 5], [3, 1], [0, 0]], [[2, 0], [0, 0], [0, 0]])
    >>> sp.tl.dataset_summary(mdata)[["n_cells", "n_events", "reads_per_event"]]
       n_cells  n_events  reads_per_event
    0        3         1              3.0
    """
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    n_groups = len(groups.names)
    sizes = group_sizes(groups.codes, n_groups)
    observations = Observations(adata, mask=mask)
    summary = observations.map(lambda block: summarise(block, groups.codes, n_groups), "Summary")
    counted = is_intermediate(summary.mean(summary.psi_sum), intermediate) & is_common(
        summary.n_cells, sizes, min_share
    )
    n_events, n_reads, n_binary, n_observed = (
        (counted * values).sum(axis=0) for values in (1, summary.reads, summary.n_low + summary.n_high, summary.n_cells)
    )

    def medians(column: str) -> np.ndarray:
        values = resolve.numbers(data, column) if resolve.has_column(data, column) else np.full(adata.n_obs, np.nan)
        return pd.Series(values).groupby(groups.codes).median().reindex(range(n_groups)).to_numpy()

    return pd.DataFrame(
        {
            "group": groups.names,
            "n_cells": sizes,
            "n_observed_events": (summary.n_cells > 0).sum(axis=0),
            "n_events": n_events,
            "reads_per_event": share(n_reads, n_events * sizes) if observations.has_counts else np.nan,
            "binary_share": share(n_binary, n_observed),
            "median_mrna": medians(keys.TOTAL_MRNA),
            "median_coverage_rate": medians(keys.COVERAGE_RATE),
        }
    )
