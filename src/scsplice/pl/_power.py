"""The plot of a planned study's power."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from scsplice._core.docs import shared_params
from scsplice.pl._canvas import canvas
from scsplice.pl._colors import INK, palette
from scsplice.pl._marks import plain_log_ticks
from scsplice.pl._selection import check_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DASHES = ("-", "--", ":", "-.")
_MOST_COLORS = 10


@shared_params
def power(table: pd.DataFrame, *, fdr: bool = False, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw the power against the cells of a group, with a line for each number of donors and each shift.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.power`, with up to four shifts and ten numbers of donors.
    fdr
        Whether to draw `power_fdr` in place of `power`.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.power(sp.tl.power(sp.sim.simulate(n_cells=100, n_genes=60, rng=0), 0.2))
    """
    check_table(table, "tl.power", "shift", "n_donors", "n_cells", "power", "power_fdr")
    shifts, donors = sorted(set(table["shift"])), sorted(set(table["n_donors"]))
    if len(shifts) > len(_DASHES) or len(donors) > _MOST_COLORS:
        raise ValueError(f"One plot holds {len(_DASHES)} shifts and {_MOST_COLORS} numbers of donors. Draw fewer rows.")
    colors, dashes = dict(zip(donors, palette(len(donors)), strict=True)), dict(zip(shifts, _DASHES, strict=False))
    with canvas(ax, show, size=(5.5, 3.5)) as ax:
        for (shift, n_donors), rows in table.sort_values("n_cells").groupby(["shift", "n_donors"]):
            found = rows["power_fdr" if fdr else "power"]
            ax.plot(rows["n_cells"], found, color=colors[n_donors], linestyle=dashes[shift], marker=".")
        for n_donors, color in colors.items():
            ax.plot([], color=color, label=f"{n_donors} donors a group" if n_donors else "Cells as units")
        for shift, dash in dashes.items():
            ax.plot([], color=INK, linestyle=dash, label=f"Shift of {shift:g}")
        ax.set(xscale="log", ylim=(-0.02, 1.02), xlabel="Cells in each group")
        ax.set_ylabel(f"Share of shifts found, by {'FDR' if fdr else 'p-value'}")
        plain_log_ticks(ax.xaxis)
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return ax
