"""Pictures of how events differ between groups."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice._math.summaries import share
from scsplice.get._distributions import shares as _shares
from scsplice.get._distributions import switches as _switches
from scsplice.pl._canvas import canvas, name_ticks, side_colorbar
from scsplice.pl._colors import INK, MISSING, MODALITY_COLORS
from scsplice.pl._marks import tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_params
def switches(
    data: Data, a: str, b: str, *, key: str = "modality", ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw :func:`scsplice.get.switches`, coloured by share of the row. A star marks enrichment at 5%.

    Parameters
    ----------
    {data}
    a, b
        The groups to compare.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> ax = sp.pl.switches(mdata, "0", "1")
    """
    from matplotlib import colormaps

    table = _switches.switches(data, a, b, key=key)
    enriched = _switches.switch_enrichment(data, a, b, key=key).query("pval_adj < 0.05")
    starred = set(zip(enriched["modality_a"], enriched["modality_b"], strict=True))
    counts, places = table.to_numpy(), np.arange(len(table))
    shares = share(counts, counts.sum(axis=1, keepdims=True))
    with canvas(ax, show, size=(5.2, 4)) as ax:
        image = ax.imshow(shares, cmap=colormaps["Blues"].with_extremes(bad=MISSING), vmin=0, vmax=1, aspect="auto")
        for (row, column), count in np.ndenumerate(counts):
            star = "*" if (table.index[row], table.columns[column]) in starred else ""
            color = "white" if shares[row, column] > 0.55 else INK
            ax.text(column, row, f"{count:,}{star}", ha="center", va="center", color=color, fontsize="small")
        ax.set_yticks(places, table.index, fontsize="small")
        name_ticks(ax, places, list(table.columns))
        ax.set(xlabel=f"Modality in {b}", ylabel=f"Modality in {a}")
        ax.set_title(f"{counts.sum() - counts.trace():,} of {counts.sum():,} events switch", fontsize="medium")
        ax.grid(False)
        side_colorbar(ax, image, "Share of row", MISSING if np.isnan(shares).any() else None)
    return ax


@shared_params
def modality_overlap(
    data: Data,
    modality: str | None = None,
    *,
    n_combinations: int = 15,
    key: str = "modality",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw :func:`scsplice.get.modality_overlap`: a bar for each combination of groups, which the dots below name.

    Parameters
    ----------
    {data}
    modality
        The modality that the groups share. By default, any label.
    n_combinations
        How many of the largest combinations to draw.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> ax = sp.pl.modality_overlap(mdata)
    """
    table = _switches.modality_overlap(data, modality, key=key).head(n_combinations)
    if table.empty:
        raise ValueError(f"No event is {modality or 'labelled'} in any group, so there is nothing to draw.")
    members, places = table.index.to_frame().to_numpy(dtype=bool), np.arange(len(table))
    n_groups = members.shape[1]
    with canvas(ax, show, size=(2.5 + 0.3 * len(table), 2.8 + 0.2 * n_groups)) as ax:
        bars = ax.bar(places, table["n_events"], color=MODALITY_COLORS.get(str(modality), INK))
        ax.bar_label(bars, fmt="{:,.0f}", fontsize="x-small")
        rows = -0.1 * table["n_events"].max() * np.arange(1, n_groups + 1)
        x, y = np.meshgrid(places, rows, indexing="ij")
        ax.scatter(x, y, c=np.where(members, INK, MISSING).ravel(), s=40, linewidths=0)
        ax.set_yticks(rows, table.index.names, fontsize="small")
        ax.set_title(f"Events {modality or 'labelled'} in just these groups", fontsize="medium")
        ax.set_xticks([])
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        ax.grid(False)
    return ax


@shared_params
def voyage_counts(
    data: Data,
    a: str,
    b: str,
    *,
    min_magnitude: float = 0.2,
    key: str = "waypoints",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the number of large voyages in each direction, from :func:`scsplice.get.voyage_counts`.

    Parameters
    ----------
    {data}
    a, b
        The groups where the voyages start and end.
    min_magnitude
        Shortest voyage that is large.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.waypoints(mdata, "group")
    >>> ax = sp.pl.voyage_counts(mdata, "0", "1")
    """
    table = _shares.voyage_counts(data, a, b, min_magnitude=min_magnitude, key=key)
    with canvas(ax, show) as ax:
        names = table["towards"] + "\n" + table["direction"]
        bars = ax.bar(
            range(len(table)), table["n_large"], color=table["towards"].map(MODALITY_COLORS), tick_label=names
        )
        ax.bar_label(bars, fmt="{:,.0f}")
        ax.set(xlabel="Towards", ylabel=f"Voyages of {min_magnitude:g} or longer")
        tidy(ax, f"{a} to {b}")
    return ax
