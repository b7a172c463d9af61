"""Psi of events x cells, and each event's histogram, as images."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import resolve
from scsplice._core.block import Block
from scsplice._core.criteria import is_intermediate
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data, Groups
from scsplice._math.summaries import share, summarise, summarise_all
from scsplice._model.means import group_means
from scsplice.pl._canvas import canvas, name_ticks, side_colorbar
from scsplice.pl._colors import MISSING, PSI_COLORMAP, group_colors
from scsplice.pl._labels import event_labels, grey_out
from scsplice.pl._selection import Shown, chosen_groups, events_worth_showing, named_events, shown_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_MOST_LABELS = 80
_MOST_DIVIDED = 30  # With more groups, the lines between them would hide the cells.
_MOST_NAMED = 60
_IMAGE_INCHES = 6


@shared_params
def heatmap(
    data: Data,
    events: str | Iterable[str] | None = None,
    *,
    groupby: str | None = None,
    order_by: str | None = None,
    mask: str | None = None,
    groups: str | Iterable[str] | None = None,
    layer: str | None = None,
    key: str | None = None,
    n_events: int | None = None,
    means: bool = False,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw Psi with a row per event and a column per cell. Missing values are grey.

    Where there are more cells than pixels, a column is the mean of the observed values of neighbouring
    cells from one group. It is grey if none of them is observed.

    Parameters
    ----------
    {data}
    events
        Event ids or genes. By default the best hits of a stored test, with the markers of every group first, or,
        if there is no test, the most variable of the well-observed events.
    {groupby}
    order_by
        Numeric cell column, such as pseudotime, that orders the cells within each group. Cells without a
        value, or without a group, are left out.
    {mask}
    groups
        Show only these groups, in this order.
    layer
        Dense layer to show in place of the observed Psi, such as ``'psi_smooth'``.
    key
        The test whose hits are shown. By default one that was run on `groupby` or `order_by` is preferred.
    n_events
        How many events to choose, if none are named: by default 30, or one for each group.
    means
        Draw a column per group, with its mean Psi as in :func:`dotplot`, or the plain mean of a `layer`.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> ax = sp.pl.heatmap(mdata, groupby="group")
    """
    if means and (groupby is None or order_by is not None):
        raise ValueError("`means=True` draws a column per group. Give `groupby`, and leave out `order_by`.")
    adata, grouping = resolve.splicing(data), chosen_groups(data, groupby, groups)
    order = np.zeros(adata.n_obs) if order_by is None else resolve.numbers(data, order_by)
    if events is None:
        shown = events_worth_showing(data, n_events, key, (groupby, order_by), mask, grouping)
    else:
        shown = Shown(named_events(adata, events), np.empty(0, int), "")
    positions = shown.positions
    values = shown_values(adata, positions, mask, layer)
    cells = np.lexsort([order, grouping.codes])
    cells = cells[(grouping.codes[cells] >= 0) & ~np.isnan(order[cells])]
    if not len(cells):
        raise ValueError(f"No cell to draw has a value in {order_by!r}. Fill that column, or leave out `order_by`.")

    height = 1.6 + 0.17 * min(len(positions), _MOST_LABELS)
    width = np.clip(0.25 * len(grouping.names), 2, 16) if means else _IMAGE_INCHES
    with canvas(ax, show, size=(width + 4, max(height, 2.6))) as ax:
        n_pixels = 1 if means else max(1, min(0.8 * ax.bbox.width, _IMAGE_INCHES * ax.figure.dpi))
        columns, edges = _columns(cells, grouping, int(np.ceil(len(cells) / n_pixels)))

        def kernel(block: Block) -> np.ndarray:
            summary = summarise(block, columns, edges[-1])
            return summary.mean(summary.psi_sum)

        is_weighed = means and layer is None
        image = group_means(data, positions, grouping, mask).psi if is_weighed else values.map(kernel, "Heatmap")
        if events is None and (groupby or order_by) and not shown.is_by_group:
            rows = np.argsort(_rises(image), kind="stable")
            image, positions = image[rows], positions[rows]
        side_colorbar(ax, _image(ax, image, PSI_COLORMAP, 1, edges[-1]), layer or "Psi", MISSING)
        _label_rows(ax, event_labels(adata, positions) if len(positions) <= _MOST_LABELS else None, len(positions))
        grey_out(ax.get_yticklabels(), np.isin(positions, shown.doubtful))
        ax.set_xticks([])
        if groupby is not None:
            _group_bar(ax, edges, grouping.names, group_colors(data, groupby))
        elif order_by is not None:
            ticks = np.unique(np.linspace(0, len(cells) - 1, 6).astype(int))
            ax.set_xticks(columns[cells[ticks]] + 0.5, [f"{value:.3g}" for value in order[cells[ticks]]])
        ordering = f", in order of {order_by}" if order_by else ""
        most = np.bincount(columns[cells]).max()
        binning = f"; a column is the mean of up to {most:,}" if most > 1 else ""
        binning = "; a column is a group's mean" if means else binning
        ax.set_xlabel(f"{len(cells):,} cells{ordering}{binning}")
        ax.set_title(shown.title, fontsize="medium")
    return ax


@shared_params
def psi_distributions(
    data: Data,
    events: str | Iterable[str] | None = None,
    *,
    groupby: str | None = None,
    mask: str | None = None,
    groups: str | Iterable[str] | None = None,
    n_events: int = 300,
    intermediate: float = 0.2,
    n_bins: int = 20,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw each event's histogram of Psi as a row (Buen Abad Najar et al. 2020, Figure 2b).

    Rows are ordered by mean Psi. Bright edges at both 0 and 1 are what low coverage produces.

    Parameters
    ----------
    {data}
    events
        Event ids or genes. By default the intermediate events with the most reads or, without counts,
        with the most observed cells.
    groupby
        Cell column whose groups are drawn side by side.
    {mask}
    groups
        Show only these groups, in this order.
    n_events
        How many events to choose, if none are named.
    intermediate
        A chosen event's mean Psi is at least this far from both 0 and 1.
    n_bins
        Bins of Psi. Each includes its lower edge, and the last also 1.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.psi_distributions(sp.sim.simulate(n_cells=100, n_genes=60, rng=0))
    """
    _check_positive(n_events=n_events, n_bins=n_bins)
    adata, grouping = resolve.splicing(data), chosen_groups(data, groupby, groups)
    n_groups, cells = len(grouping.names), grouping.codes >= 0
    named = None if events is None else named_events(adata, events)
    observations = Observations(adata, mask=mask, cells=cells, events=named)
    summary = observations.map(summarise_all, "Mean Psi")
    mean, rows = summary.mean(summary.psi_sum), np.arange(len(observations.events))
    if events is None:
        coverage = summary.reads if observations.has_counts else summary.n_cells
        rows = np.flatnonzero(is_intermediate(mean, intermediate))
        rows = rows[np.argsort(-coverage[rows], kind="stable")[:n_events]]
        if not len(rows):
            raise ValueError("No event has an intermediate mean Psi. Lower `intermediate`, or name the `events`.")
    positions = observations.events[rows[np.argsort(-mean[rows], kind="stable")]]

    def kernel(block: Block) -> np.ndarray:
        shape = (len(block.events), n_groups, n_bins)
        bins = np.digitize(block.psi, np.arange(1, n_bins) / n_bins)
        at = np.ravel_multi_index((block.per_entry(np.arange(shape[0])), grouping.codes[block.cells], bins), shape)
        counts = np.bincount(at, minlength=np.prod(shape)).reshape(shape)
        return share(counts, counts.sum(axis=2, keepdims=True)).reshape(shape[0], -1)

    shares = Observations(adata, mask=mask, cells=cells, events=positions).map(kernel, "Histograms")
    labels = event_labels(adata, positions) if len(positions) <= 25 else None
    with canvas(ax, show, size=(min(2.8 + 1.3 * n_groups, 16) + (2.3 if labels else 0), 4.5)) as ax:
        # The scale is cut, or the few events that sit in one bin would leave all others dark.
        image = _image(ax, shares, "magma", min(1, 8 / n_bins), n_groups)
        side_colorbar(ax, image, "Share of observed cells", MISSING if np.isnan(shares).any() else None)
        _label_rows(ax, labels, len(positions))
        if groupby is None:
            ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
            ax.set_xlabel("Psi")
        else:
            _group_bar(ax, np.arange(n_groups + 1), grouping.names, group_colors(data, groupby))
            ax.set_xlabel("Psi, from 0 to 1 within each group")
    return ax


def _check_positive(**options: int) -> None:
    for name, value in options.items():
        if value < 1:
            raise ValueError(f"`{name}` must be 1 or more, not {value!r}.")


def _columns(cells: np.ndarray, groups: Groups, per_column: int) -> tuple[np.ndarray, np.ndarray]:
    """Deal ordered cells into columns. Return each cell's column, or -1, and the columns at which groups meet."""
    codes = groups.codes[cells]
    sizes = np.bincount(codes, minlength=len(groups.names))
    widths = -(-sizes // per_column)
    edges = np.concatenate([[0], np.cumsum(widths)])
    rank = np.arange(len(cells)) - (np.cumsum(sizes) - sizes)[codes]
    columns = np.full(len(groups.codes), -1, dtype=np.int32)
    columns[cells] = edges[codes] + rank * widths[codes] // sizes[codes]
    return columns, edges


def _rises(means: np.ndarray) -> np.ndarray:
    """Tell which rows go up from left to right, so that events which change alike can stand together."""
    values = np.ma.masked_invalid(means)
    return np.ma.filled((values.anom(axis=1) * np.arange(means.shape[1])).sum(axis=1) > 0, False)


def _image(ax: Axes, values: np.ndarray, colormap: str, most: float, width: int) -> AxesImage:
    from matplotlib import colormaps

    return ax.imshow(
        values,
        cmap=colormaps[colormap].with_extremes(bad=MISSING),
        vmin=0,
        vmax=most,
        aspect="auto",
        interpolation="none",
        extent=(0, width, len(values), 0),
    )


def _label_rows(ax: Axes, labels: list[str] | None, n_rows: int) -> None:
    ax.grid(False)
    ax.set_yticks(np.arange(len(labels or [])) + 0.5, labels or [], fontsize="small")
    if labels is None:
        ax.set_ylabel(f"{n_rows:,} events")


def _group_bar(ax: Axes, edges: np.ndarray, names: list[str], colors: Mapping[str, str]) -> None:
    """Mark each group's columns by a band of its colour under the image."""
    from matplotlib.patches import ConnectionPatch
    from matplotlib.transforms import offset_copy

    widths = np.diff(edges)
    drawn = np.flatnonzero(widths)
    labels = [names[at] for at in drawn]
    below = offset_copy(ax.get_xaxis_transform(), ax.get_figure(root=True), y=-5, units="points")
    band = [colors[name] for name in labels]
    ax.hlines([0] * len(drawn), edges[drawn], edges[drawn + 1], band, linewidth=7, transform=below, clip_on=False)
    if len(drawn) <= _MOST_DIVIDED:
        ax.vlines(edges[1:-1], 0, 1, "white", linewidth=1.2, transform=ax.get_xaxis_transform())
    middles, evenly = edges[drawn] + widths[drawn] / 2, (np.arange(len(drawn)) + 0.5) * edges[-1] / len(drawn)
    name_ticks(ax, middles, labels)
    is_crowded = len(ax.get_xticks()) < len(drawn) <= _MOST_NAMED
    ax.tick_params(axis="x", length=0, pad=34 if is_crowded else 12)
    if is_crowded:  # Small groups would lose their names, so all are spread out, each with a line to its band.
        name_ticks(ax, evenly, labels)
        top, bottom = (offset_copy(below, ax.get_figure(root=True), y=y, units="points") for y in (-4, -27))
        for middle, place, color in zip(middles, evenly, band, strict=True):
            ax.add_artist(
                ConnectionPatch((middle, 0), (place, 0), top, bottom, color=color, linewidth=0.6, clip_on=False)
            )
