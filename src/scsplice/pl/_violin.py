"""The distribution of Psi over cells, as violins."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice.pl._canvas import canvas, name_ticks, side_legend
from scsplice.pl._colors import INK, group_colors
from scsplice.pl._labels import event_labels
from scsplice.pl._selection import chosen_groups, named_events, shown_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_EVENTS = 100
_MOST_DOTS = 300
_FEWEST_FOR_OUTLINE = 5
_GRID = 200


@shared_params
def violin(
    data: Data,
    events: str | Iterable[str],
    groupby: str | None = None,
    *,
    mask: str | None = None,
    groups: str | Iterable[str] | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the distribution of Psi over the observed cells of each group (Song et al. 2017).

    Dots are cells, at most 300 to a violin. The bar is the mean, and the number above counts the observed cells.

    Parameters
    ----------
    {data}
    {events}
    {groupby}
    {mask}
    groups
        Show only these groups, in this order.
    layer
        Dense layer to show in place of the observed Psi, such as ``'psi_smooth'``.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> ax = sp.pl.violin(mdata, mdata["splicing"].var_names[0], "group")
    """
    adata, grouping = resolve.splicing(data), chosen_groups(data, groupby, groups)
    positions = named_events(adata, events, _MOST_EVENTS)
    psi = shown_values(adata, positions, mask, layer).dense_psi()
    labels, colors = event_labels(adata, positions), group_colors(data, groupby)
    n_groups, is_single = len(grouping.names), len(positions) == 1
    # Several events stand side by side, each with all of its groups, and a gap between them.
    stride = n_groups + (0.7 if n_groups > 1 else 0)
    n_slots = len(positions) * n_groups
    size = (np.clip(1.2 + 0.55 * n_slots, 3.8, 18), 3.5) if is_single else (np.clip(3 + 0.4 * n_slots, 5, 18), 4.5)
    with canvas(ax, show, size=size) as ax:
        slot_inches = ax.bbox.width / ax.figure.dpi / (stride * len(positions))
        rotation = 90 if 0.06 * len(f"n={adata.n_obs:,}") > slot_inches else 0
        ax.set(xlim=(-0.6, (len(positions) - 1) * stride + n_groups - 0.4), ylim=(-0.04, 1.25 if rotation else 1.12))
        for code, name in enumerate(grouping.names):
            for column, values in enumerate(psi[grouping.codes == code].T):
                x, observed = column * stride + code, values[~np.isnan(values)]
                _draw_violin(ax, x, observed, colors[name])
                count = f"n={len(observed):,}"
                ax.text(x, 1.04, count, ha="center", va="bottom", fontsize="x-small", color=INK, rotation=rotation)
        if is_single:
            name_ticks(ax, np.arange(n_groups), grouping.names)
            ax.set_title(labels[0], fontsize="medium")
        else:
            name_ticks(ax, np.arange(len(positions)) * stride + (n_groups - 1) / 2, labels)
            if groupby is not None:
                side_legend(ax, {name: colors[name] for name in grouping.names}, groupby)
        ax.set(ylabel=layer or "Psi", yticks=[0, 0.25, 0.5, 0.75, 1])
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines["left"].set_bounds(0, 1)
        ax.grid(False)
    return ax


def _draw_violin(ax: Axes, x: float, values: np.ndarray, color: str) -> None:
    if not len(values):
        ax.text(x, 0.5, "no data", rotation=90, ha="center", va="center", color="grey", fontsize="small")
        return
    has_outline = len(values) >= _FEWEST_FOR_OUTLINE
    heights = np.linspace(0, 1, _GRID)
    widths = 0.42 * _density(values) if has_outline else np.full(_GRID, 0.15)
    if has_outline:
        ax.fill_betweenx(heights, x - widths, x + widths, where=widths > 0.002, color=color, alpha=0.75, linewidth=0)
    rng = np.random.default_rng(0)
    dots = rng.choice(values, _MOST_DOTS, replace=False) if len(values) > _MOST_DOTS else values
    jitter = rng.uniform(-0.85, 0.85, len(dots)) * np.interp(dots, heights, widths)
    ax.scatter(x + jitter, dots, s=3 if has_outline else 16, color=INK if has_outline else color, linewidths=0)
    ax.plot([x - 0.2, x + 0.2], [values.mean()] * 2, color="black", linewidth=2)


def _density(values: np.ndarray) -> np.ndarray:
    """Smooth a histogram, reflecting at 0 and 1 so that no mass leaks past them. The peak is 1."""
    from scipy.ndimage import gaussian_filter1d

    # Scott's rule, capped: for binary values it would paint cells into the empty middle.
    bandwidth = np.clip(values.std() * len(values) ** -0.2, 0.01, 0.04)
    counts = np.histogram(values, _GRID, (0, 1))[0].astype(float)
    density = gaussian_filter1d(counts, bandwidth * _GRID, mode="reflect")
    return density / density.max()
