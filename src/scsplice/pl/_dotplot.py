"""Mean Psi of groups x events, as dots that grow with the evidence."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice._model.means import group_means
from scsplice.pl._canvas import canvas, side_colorbar
from scsplice.pl._colors import BEFORE, INK, PSI_COLORMAP
from scsplice.pl._labels import event_labels, grey_out
from scsplice.pl._selection import chosen_groups, events_worth_showing, named_events

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_EVENTS = MOST_ROWS = 200
_STEP = 0.24  # Inches from dot to dot
_SMALLEST, _LARGEST = 8, 190  # Square points


@shared_params
def dotplot(
    data: Data,
    events: str | Iterable[str] | None = None,
    *,
    groupby: str,
    mask: str | None = None,
    groups: str | Iterable[str] | None = None,
    key: str | None = None,
    n_events: int | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw a dot for each group and event. Colour is mean Psi, and size the number of cells that observe the event.

    A grey cross says that no cell does. As in the tests, cells are weighed by the molecules behind their reads.

    Parameters
    ----------
    {data}
    events
        Event ids or genes. By default each group's best :func:`scsplice.get.markers`, in the order of the groups.
    {groupby}
    {mask}
    groups
        Show only these groups, in this order.
    key
        The test whose markers or hits are shown. By default one that was run on `groupby` is preferred.
    n_events
        Most events to choose, if none are named: by default 30, or one for each group.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=150, n_genes=60, n_groups=3, delta_psi=0.4, rng=0)
    >>> sp.tl.differential(mdata, "group")
    >>> ax = sp.pl.dotplot(mdata, groupby="group")
    """
    adata, grouping = resolve.splicing(data), chosen_groups(data, groupby, groups)
    if len(grouping.names) > MOST_ROWS:
        raise ValueError(f"{len(grouping.names):,} groups are more than the {MOST_ROWS} that fit. Pass `groups`.")
    if events is None:
        shown = events_worth_showing(data, n_events, key, (groupby,), mask, grouping, fill=False)
        positions, doubtful, title = shown.positions, shown.doubtful, shown.title
    else:
        positions, doubtful, title = named_events(adata, events, _MOST_EVENTS), np.empty(0, int), ""
    means = group_means(data, positions, grouping, mask)
    is_seen, places = means.n_cells > 0, np.indices(means.psi.shape)
    x, y = places[0], places[1]
    most = max(int(means.n_cells.max()), 10)

    def area(n_cells: np.ndarray) -> np.ndarray:
        return _SMALLEST + (_LARGEST - _SMALLEST) * (np.log(n_cells) / np.log(most)) ** 2

    room = _STEP * np.maximum(means.psi.shape, (8, 11))
    with canvas(ax, show, size=tuple(room), is_inner=True) as ax:
        style: dict[str, Any] = {"cmap": PSI_COLORMAP, "vmin": 0, "vmax": 1, "edgecolors": INK, "linewidths": 0.3}
        dots = ax.scatter(x[is_seen], y[is_seen], s=area(means.n_cells[is_seen]), c=means.psi[is_seen], **style)
        crosses = ax.scatter(x[~is_seen], y[~is_seen], s=14, c=BEFORE, marker="x", linewidths=0.7)
        ax.set(xlim=(-0.7, len(positions) - 0.3), ylim=(len(grouping.names) - 0.3, -0.7))
        ax.set_xticks(range(len(positions)), event_labels(adata, positions), rotation=90, fontsize="small")
        ax.set_yticks(range(len(grouping.names)), grouping.names, fontsize="small")
        grey_out(ax.get_xticklabels(), np.isin(positions, doubtful))
        ax.set_title(title, fontsize="medium")
        ax.grid(False)
        side_colorbar(ax, dots, "Mean Psi", height=0.7)
        examples = {f"{n:,}": area(n) for n in 10 ** np.arange(len(str(most)))[-4:]}
        _size_legend(ax, examples, {} if is_seen.all() else {"no data": crosses})
    return ax


def _size_legend(ax: Axes, areas: dict[str, Any], others: dict[str, Any]) -> None:
    from matplotlib.lines import Line2D

    marks = {name: Line2D([], [], ls="", marker="o", ms=area**0.5, color=BEFORE) for name, area in areas.items()}
    style = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "labelspacing": 0.8}
    handles, names = [*marks.values(), *others.values()], [*marks, *others]
    ax.legend(handles, names, title="Observed cells", loc="upper left", bbox_to_anchor=(1, 1), **style)
