"""How many events look bimodal before and after a filter."""

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve
from scsplice._core.block import Block
from scsplice._core.criteria import is_common, is_intermediate
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice._math import fdr
from scsplice._math.quartiles import is_bimodal, quartiles
from scsplice._math.summaries import group_sizes, share, summarise


@shared_params
def bimodality_table(
    data: Data,
    groupby: str | None = None,
    *,
    mask: str = keys.RELIABLE,
    intermediate: float = 0.2,
    min_share: float = 0.5,
) -> pd.DataFrame:
    """Count the events that look bimodal, before and after a filter (Buen Abad Najar et al. 2020, Table 1).

    Bimodal means a first quartile of Psi <= 0.25 and a third quartile >= 0.75. Bimodality that the filter
    removes came from low coverage.

    Parameters
    ----------
    {data}
    {groupby}
    mask
        The filter's layer.
    intermediate
        Use only events whose mean Psi in the group, before the filter, lies between this and 1 minus this.
    min_share
        Share of a group's cells in which an event must be observed to count, and must pass to be selected.

    Returns
    -------
    A row per `group`, with its `n_cells` and:

    `n_events`, `n_bimodal`, `bimodal_share`
        Before the filter.
    `n_selected`, `n_selected_bimodal`, `selected_bimodal_share`
        The events that the filter selects, judged on their passing observations.
    `pval`, `pval_adj`
        Hypergeometric chance of so few bimodal events in a random selection, and its Benjamini-Hochberg
        adjustment over groups. It is a rough guide, since the filter also changes the values that are judged.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.filter_reads(mdata)
    >>> sp.tl.bimodality_table(mdata, "group", mask="enough_reads")["group"].tolist()
    ['0', '1']
    """
    from scipy.stats import hypergeom  # scipy.stats is slow to import.

    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    n_groups = len(groups.names)
    sizes = group_sizes(groups.codes, n_groups)

    def kernel(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        summary = summarise(block, groups.codes, n_groups)
        common = is_common(summary.n_cells, sizes, min_share) & (summary.n_cells > 0)
        # Quartiles need a sort, which the many rarely observed events can do without.
        needed = block.select(block.per_entry(common.any(axis=1)))
        return common, summary.mean(summary.psi_sum), is_bimodal(*quartiles(needed, groups.codes, n_groups))

    passes, _, bimodal_after = Observations(adata, mask=mask).map(kernel, "Bimodality after the filter")
    common, mean_psi, bimodal_before = Observations(adata).map(kernel, "Bimodality")
    counted = common & is_intermediate(mean_psi, intermediate)
    n_events, n_bimodal, n_selected, n_selected_bimodal = (
        (counted & flags).sum(axis=0) for flags in (True, bimodal_before, passes, passes & bimodal_after)
    )
    pval = np.where(n_selected > 0, hypergeom.cdf(n_selected_bimodal, n_events, n_bimodal, n_selected), np.nan)
    return pd.DataFrame(
        {
            "group": groups.names,
            "n_cells": sizes,
            "n_events": n_events,
            "n_bimodal": n_bimodal,
            "bimodal_share": share(n_bimodal, n_events),
            "n_selected": n_selected,
            "n_selected_bimodal": n_selected_bimodal,
            "selected_bimodal_share": share(n_selected_bimodal, n_selected),
            "pval": pval,
            "pval_adj": fdr.adjust(pval),
        }
    )
