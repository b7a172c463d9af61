"""One event's Psi along pseudotime."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice.pl._canvas import canvas, side_legend
from scsplice.pl._colors import INK, MISSING, group_colors
from scsplice.pl._labels import event_labels
from scsplice.pl._marks import dots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FILTERED = "#b8b8b8"


@shared_params
def pseudotime(
    data: Data,
    event: str,
    key: str = "pseudotime",
    *,
    groupby: str | None = None,
    mask: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw an event's Psi along pseudotime, with the cells that fail a filter in grey.

    Cells without an observation are marks in a strip below the plot. The title gives Spearman's correlation.

    Parameters
    ----------
    {data}
    {event}
    key
        Numeric cell column, such as ``'dpt_pseudotime'``.
    groupby
        Cell column whose groups colour the cells.
    mask
        Boolean layer, such as ``'reliable'``. Observations outside it are grey.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, trajectory=True, rng=0)
    >>> sp.tl.filter_reads(mdata)
    >>> ax = sp.pl.pseudotime(mdata, mdata["splicing"].var_names[0], mask="enough_reads")
    """
    from matplotlib.colors import to_rgba_array

    adata, time = resolve.splicing(data), resolve.numbers(data, key)
    position = np.array([resolve.event(adata, event)])
    psi, masked = (Observations(adata, mask=each, events=position).dense_psi()[:, 0] for each in (None, mask))
    placed = ~np.isnan(time)
    observed, kept = placed & ~np.isnan(psi), placed & ~np.isnan(masked)
    codes, colors = resolve.groups(data, groupby).codes, group_colors(data, groupby)
    fills = to_rgba_array([*colors.values(), INK])[codes]
    legend = dict(colors) if groupby else {"passes": colors["all"]} if mask else {}
    legend |= {"no group": INK} if (codes[kept] < 0).any() else {}
    legend |= {"filtered out": _FILTERED} if mask else {}
    notes = f"Spearman {_spearman(time[observed], psi[observed])}"
    notes += f"; after the filter {_spearman(time[kept], psi[kept])}" if mask else ""

    with canvas(ax, show, size=(6, 3.5)) as ax:
        dots(ax, time[observed & ~kept], psi[observed & ~kept], among=int(observed.sum()), color=_FILTERED)
        dots(ax, time[kept], psi[kept], among=int(observed.sum()), c=fills[kept])
        ticks = {value: f"{value:g}" for value in (0, 0.25, 0.5, 0.75, 1)}
        if (unseen := time[placed & ~observed]).size:
            ax.plot(unseen, np.full(len(unseen), -0.12), "|", color=MISSING, rasterized=True)
            ax.axhline(-0.06, color=INK, linewidth=0.8)
            ticks[-0.12] = "no data"
        ax.set_yticks(list(ticks), list(ticks.values()))
        ax.set(xlabel=key, ylabel="Psi", ylim=(min(ticks) - 0.05, 1.05))
        ax.set_title(f"{event_labels(adata, position)[0]}\n{notes}", fontsize="medium")
        if legend:
            side_legend(ax, legend)
    return ax


def _spearman(time: np.ndarray, psi: np.ndarray) -> str:
    from scipy.stats import spearmanr  # scipy.stats is slow to import.

    is_defined = len(psi) > 2 and np.ptp(psi) > 0 and np.ptp(time) > 0
    return f"{f'{spearmanr(time, psi).statistic:.2f}' if is_defined else 'undefined'} ({len(psi):,} cells)"
