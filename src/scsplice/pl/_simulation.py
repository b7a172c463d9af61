"""Plots of the simulator's sweeps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice
from scsplice.pl._canvas import canvas, name_ticks, side_legend
from scsplice.pl._colors import INK, palette
from scsplice.pl._marks import plain_log_ticks
from scsplice.pl._selection import check_table
from scsplice.sim._sweeps import half_binary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 10
_BINS_PER_DECADE = 8


@shared_params
def sweep_capture(table: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw the binary share against a gene's molecules, with a line for each capture rate, or ten of them.

    Parameters
    ----------
    table
        The result of :func:`scsplice.sim.sweep_capture`.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.sweep_capture(sp.sim.sweep_capture([0.02, 0.2], n_genes=50, repeats=2, rng=0))
    """
    check_table(table, "sim.sweep_capture", "capture", "molecules", "binary_share")
    with canvas(ax, show) as ax:
        _draw_binary_shares(ax, table, "capture", "Capture")
        ax.set(xlabel="Mean molecules in a cell", title="True Psi 0.5")
    return ax


@shared_params
def sweep_expression(table: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw the binary share against molecules, with a line for each Psi, or ten of them, and a dot at one half.

    Parameters
    ----------
    table
        The result of :func:`scsplice.sim.sweep_expression`.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.sweep_expression(sp.sim.sweep_expression(0.5, n_genes=50, repeats=2, rng=0))
    """
    check_table(table, "sim.sweep_expression", "psi", "molecules", "binary_share")
    with canvas(ax, show) as ax:
        colors = _draw_binary_shares(ax, table, "psi", "True Psi")
        halves = half_binary(table).reindex(list(colors))
        ax.scatter(halves, np.full(len(halves), 0.5), c=list(colors.values()), edgecolors=INK, zorder=3)
        ax.set(xlabel="Molecules in the cell")
    return ax


@shared_params
def sweep_error(
    table: pd.DataFrame,
    statistic: Literal["mean", "variance"] = "mean",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the error in each exon's mean or variance of Psi, by capture rate. Whiskers span 90% of the exons.

    Parameters
    ----------
    table
        The result of :func:`scsplice.sim.sweep_error`.
    statistic
        Which error to draw.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.sweep_error(sp.sim.sweep_error([0.02, 0.5], n_genes=60, n_cells=50, rng=0), "variance")
    """
    check_choice("statistic", statistic, ("mean", "variance"))
    check_table(table, "sim.sweep_error", "capture", f"{statistic}_error")
    errors = {f"{rate:g}": values.dropna() for rate, values in table.groupby("capture")[f"{statistic}_error"]}
    places = np.arange(len(errors))
    with canvas(ax, show) as ax:
        ax.axhline(0, color=INK, linestyle=":", linewidth=1)
        style = {"facecolor": palette(1)[0], "edgecolor": INK}
        ax.boxplot(
            list(errors.values()),
            positions=places,
            whis=(5, 95),
            showfliers=False,
            patch_artist=True,
            boxprops=style,
            medianprops={"color": INK},
        )
        name_ticks(ax, places, list(errors))
        ax.set(xlabel="Capture rate", ylabel=f"Observed minus true {statistic} of Psi")
    return ax


def _draw_binary_shares(ax: Axes, table: pd.DataFrame, by: str, title: str) -> dict[float, str]:
    """Draw a line for values of `by` from the lowest to the highest, and return their colours."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    levels = np.unique(table[by])
    levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), _MOST_LINES)).round().astype(int)]
    colors = dict(zip(levels, map(to_hex, colormaps["plasma"](np.linspace(0, 0.85, len(levels)))), strict=True))
    for level, color in colors.items():
        rows = table[(table[by] == level) & (table["molecules"] > 0)].dropna(subset="binary_share")
        # Single genes scatter with their lengths, so those of similar expression are averaged.
        means = rows.groupby(np.rint(_BINS_PER_DECADE * np.log10(rows["molecules"].to_numpy()))).mean()
        ax.plot(means["molecules"], means["binary_share"], color=color)
    ax.axhline(0.5, color=INK, linestyle=":", linewidth=1)
    ax.set(xscale="log", ylim=(-0.02, 1.02), ylabel="Share of observations that are binary")
    plain_log_ticks(ax.xaxis)
    side_legend(ax, {f"{level:g}": color for level, color in colors.items()}, title)
    return colors
