"""Each event's place on Expedition's map of distributions."""

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice._math.summaries import summarise_ends


@shared_params
def waypoints(
    data: Data,
    groupby: str | None = None,
    *,
    min_cells: int = 10,
    mask: str | None = None,
    key_added: str = "waypoints",
    copy: bool = False,
) -> Data | None:
    """Place each event's distribution in each group on a plane (Song et al. 2017).

    `x` is the share of observed cells with Psi < 0.1, and `y` the share with Psi >= 0.9, which is what
    bonvoyage's matrix factorisation comes to. Both take Psi at face value: low coverage moves an event
    towards the line x + y = 1.

    Parameters
    ----------
    {data}
    {groupby}
    {min_cells}
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `x`, `y` and `n_cells` per group. Read it with :func:`scsplice.get.results`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.waypoints(mdata, "group")
    >>> sp.get.results(mdata, "waypoints")[["group", "x", "y"]].shape
    (120, 3)
    """
    data = resolve.writable(data, copy)
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    summary = Observations(adata, mask=mask).map(
        lambda block: summarise_ends(block, groups.codes, len(groups.names)),
        "Waypoints",
    )
    x, y = (np.where(summary.n_cells >= min_cells, summary.mean(n), np.nan) for n in (summary.n_low, summary.n_high))
    store.write(
        data,
        key_added,
        tool="waypoints",
        params={"groupby": groupby, "min_cells": min_cells, "mask": mask},
        rank_by=["-n_cells"],
        by_group=store.split_groups(groups.names, x=x, y=y, n_cells=summary.n_cells),
    )
    return data if copy else None
