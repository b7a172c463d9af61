"""Binary observations and molecules against reads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice
from scsplice._core.resolve import Data
from scsplice.pl._canvas import canvas, side_colorbar
from scsplice.pl._colors import MAIN
from scsplice.pl._marks import dots, plain_log_ticks
from scsplice.pp._gene_molecules import gene_molecules
from scsplice.tl._coverage.binary_share import coverage_correlation, measure_binary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_params
def binary_share(
    data: Data,
    *,
    per: Literal["event", "cell"] = "event",
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the share of binary observations against coverage (Buen Abad Najar et al. 2020, Figure 2).

    For data that hold only Psi, the observed share stands in for coverage.

    Parameters
    ----------
    {data}
    per
        Whether a dot is an intermediate event, or a cell.
    key
        Key of a result of :func:`scsplice.tl.binary_share`. By default that tool's own key; if it has not run,
        the plot shows what its defaults would give, and stores nothing.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> ax = sp.pl.binary_share(mdata, per="cell")
    """
    check_choice("per", per, ("event", "cell"))
    adata = resolve.splicing(data)
    if key is None and "binary_share" not in adata.varm:
        events, cells = measure_binary(adata)
    else:
        key = key or "binary_share"
        store.find(data, key, tool="binary_share")
        events, cells = adata.varm[key], adata.obsm[key]
    table = (events if per == "event" else cells).dropna(subset="binary_share")
    if table.empty:
        raise ValueError(f"No {per} has a binary share to draw. Run `sp.tl.binary_share` again.")
    unit = "UMIs" if resolve.is_umi(adata) else "reads"
    labels = {
        "mean_reads": f"Mean {unit} per cell",
        "total_reads": f"Total {unit} on intermediate events",
        "observed_share": f"Share of {'cells' if per == 'event' else 'events'} observed",
    }
    coverage = next(column for column in labels if column in table)
    with canvas(ax, show) as ax:
        dots(ax, table[coverage], table["binary_share"], color=MAIN, alpha=0.6)
        ax.set(xlabel=labels[coverage], ylabel="Share of binary observations", ylim=(-0.03, 1.03))
        if coverage != "observed_share":
            ax.set_xscale("log")
            plain_log_ticks(ax.xaxis)
        what = "intermediate events" if per == "event" else "cells"
        ax.set_title(f"{len(table):,} {what}, r = {coverage_correlation(table):.2f}", fontsize="medium")
    return ax


@shared_params
def molecules_vs_reads(
    data: Data, *, intermediate: float = 0.2, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw each event's mean reads against its gene's mean molecules, coloured by its binary share.

    Events with many reads from few molecules pass a read filter, and still give binary Psi.

    Parameters
    ----------
    data
        The MuData, after :func:`scsplice.pp.census`.
    intermediate
        Draw only events whose mean Psi lies between this and 1 minus this.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.census(mdata)
    >>> ax = sp.pl.molecules_vs_reads(mdata)
    """
    adata = resolve.splicing(data)
    if resolve.is_umi(adata) or not resolve.has_counts(adata):
        raise ValueError("This plot needs reads, but the data hold UMIs or only Psi. See `sp.pl.binary_share`.")
    molecules = gene_molecules(data, adata.var)
    # Both means must be over the same cells.
    events, _ = measure_binary(adata, intermediate=intermediate, cells=molecules.usable)
    events = events.assign(molecules=molecules.mean()).query("molecules > 0").dropna()
    if events.empty:
        raise ValueError("No intermediate event lies in an expressed gene. Lower `intermediate`.")
    with canvas(ax, show, size=(5, 3.5)) as ax:
        colors = {"c": events["binary_share"], "cmap": "plasma", "vmin": 0, "vmax": 1}
        side_colorbar(ax, dots(ax, events["molecules"], events["mean_reads"], **colors), "Binary share")
        ax.set(xscale="log", yscale="log", xlabel="Mean molecules of the gene per cell", ylabel="Mean reads per cell")
        plain_log_ticks(ax.xaxis)
        plain_log_ticks(ax.yaxis)
        ratio = np.median(events["mean_reads"] / events["molecules"])
        ax.set_title(f"{len(events):,} intermediate events, {ratio:.2g} reads per molecule", fontsize="medium")
    return ax
