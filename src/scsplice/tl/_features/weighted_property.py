"""A property of two isoforms, weighted by how much of each a group of cells makes."""

from typing import Literal

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_choice, missing_step, unknown
from scsplice._core.resolve import Data
from scsplice._math.summaries import summarise_ends
from scsplice.io._features.exons import ISOFORMS

_NEUTRAL = {"isoelectric_point": 7.0}


@shared_params
def weighted_property(
    data: Data,
    name: str,
    groupby: str | None = None,
    *,
    weights: Literal["psi", "waypoints"] = "psi",
    min_cells: int = 10,
    mask: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Average a property of each event's two proteins by their use in each group (Song et al. 2017).

    Parameters
    ----------
    {data}
    name
        A property of :func:`scsplice.pp.annotate_protein_properties`, such as ``"isoelectric_point"``, or any other
        for which `var` has columns that end in ``_inclusion`` and ``_exclusion``.
    {groupby}
    weights
        ``"psi"`` weighs the isoforms by the cells' mean Psi and the remainder. ``"waypoints"`` is the paper's rule:
        by the shares of cells with Psi >= 0.9 and < 0.1, while the other cells count as 0, or as 7 for the isoelectric
        point. Under it, a protein whose Psi is 0.5 in all cells weighs nothing.
    {min_cells}
    {mask}
    key_added
        Key under which to store the result; by default `name`.
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `value`, `psi` and `n_cells` per group. An event needs both proteins. Read it with
    :func:`scsplice.get.results`, and compare two groups with :func:`scsplice.get.property_shifts`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> mdata["splicing"].var[["charge_inclusion", "charge_exclusion"]] = 5.0, -1.0
    >>> sp.tl.weighted_property(mdata, "charge", "group")
    >>> sp.get.results(mdata, "charge")[["group", "value"]].shape
    (120, 2)
    """
    check_choice("weights", weights, ("psi", "waypoints"))
    data = resolve.writable(data, copy)
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    pairs = adata.var.select_dtypes("number")
    names = [column.removesuffix("_inclusion") for column in pairs if column.endswith("_inclusion")]
    if not (names := [each for each in names if f"{each}_exclusion" in pairs]):
        raise missing_step("protein properties", "sp.pp.annotate_protein_properties(mdata)")
    if name not in names:
        raise unknown("protein property", name, names)
    included, excluded = (pairs[f"{name}_{isoform}"].to_numpy(dtype=np.float64)[:, None] for isoform in ISOFORMS)
    summary = Observations(adata, mask=mask).map(
        lambda block: summarise_ends(block, groups.codes, len(groups.names)), "Weighted property"
    )
    psi, neutral = summary.mean(summary.psi_sum), _NEUTRAL.get(name, 0.0)
    x, y = (1 - psi, psi) if weights == "psi" else (summary.mean(summary.n_low), summary.mean(summary.n_high))
    value = neutral + y * (included - neutral) + x * (excluded - neutral)
    value, psi = (np.where(summary.n_cells >= min_cells, each, np.nan) for each in (value, psi))
    store.write(
        data,
        key_added or name,
        tool="weighted_property",
        params={"name": name, "groupby": groupby, "weights": weights, "min_cells": min_cells, "mask": mask},
        rank_by=["-value"],
        by_group=store.split_groups(groups.names, value=value, psi=psi, n_cells=summary.n_cells),
    )
    return data if copy else None
