"""Cells in an embedding, coloured by Psi or by a cell column."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice.pl._canvas import canvas, legend_inches, side_colorbar, side_legend
from scsplice.pl._colors import MISSING, PSI_COLORMAP, group_colors
from scsplice.pl._labels import event_labels
from scsplice.pl._selection import named_events, shown_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 48
_MOST_COLORS = 102  # Past scanpy's largest palette, colours repeat.
_PANEL = np.array([3.1, 2.9])  # Inches


@shared_params
def embedding(
    data: Data,
    basis: str,
    color: str | Iterable[str],
    *,
    mask: str | None = None,
    layer: str | None = None,
    size: float | None = None,
    n_columns: int = 3,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the cells in an embedding. Cells without a value are grey, and lie under the others.

    Parameters
    ----------
    {data}
    basis
        Key in `obsm`, such as ``'umap'`` or ``'splicing:X_pca'``. `rna` is searched first, then `splicing`.
        One with ``spatial`` in its name has the same scale on both axes.
    color
        Cell columns, event ids, or genes, which stand for all of their events. Several make a panel each,
        inset in the axes.
    {mask}
    layer
        Dense layer to show in place of the observed Psi, such as ``'psi_smooth'``.
    size
        Area of a dot, in square points. By default it falls with the number of dots.
    n_columns
        Most panels in a row.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> mdata["rna"].obsm["X_map"] = np.random.default_rng(0).normal(size=(100, 2))
    >>> ax = sp.pl.embedding(mdata, "map", ["group", mdata["splicing"].var_names[0]])
    """
    adata, points = resolve.splicing(data), resolve.embedding(data, basis)
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError(f"The embedding {basis!r} has fewer than two dimensions. Choose another `basis`.")
    names = [color] if isinstance(color, str) else list(color)
    is_column = {name: _is_column(data, name) for name in names}
    positions, psi = np.empty(0, int), np.empty((adata.n_obs, 0))
    if not names or not all(is_column.values()):
        positions = named_events(adata, [name for name in names if not is_column[name]], _MOST_PANELS)
        psi = shown_values(adata, positions, mask, layer).dense_psi()
    column_of = {at: column for column, at in enumerate(positions)}
    labels = event_labels(adata, positions)
    panels: list[str | int] = []
    for name in names:
        panels += [name] if is_column[name] else [column_of[at] for at in resolve.events(adata, name)]

    n_columns = max(1, min(n_columns, len(panels)))
    n_rows = -(-len(panels) // n_columns)
    grouped = (resolve.groups(data, name).names for name in names if is_column[name] and not _is_number(data, name))
    legends = [legend_inches(each) for each in grouped if len(each) <= _MOST_COLORS and len(panels) > 1]
    beside, tall = np.max([(1.5, 0), *legends], axis=0)
    cell = np.array([_PANEL[0] + beside, max(_PANEL[1], tall) + 0.6])  # A panel with its legend and title
    inner = cell * (n_columns - 1, n_rows - 1) + _PANEL
    with canvas(ax, show, size=tuple(inner if legends else cell * (n_columns, n_rows)), is_inner=bool(legends)) as ax:
        for panel, shown in zip(_grid(ax, len(panels), n_columns, cell / inner, _PANEL / inner), panels, strict=True):
            if isinstance(shown, str):
                _draw_column(panel, points, data, shown, size)
            else:
                _draw_numbers(panel, points, psi[:, shown], layer or "Psi", size, vmin=0, vmax=1)
            stem = basis.rpartition(":")[2].removeprefix("X_").upper().replace("PCA", "PC")
            panel.set(xticks=[], yticks=[], xlabel=f"{stem}1", ylabel=f"{stem}2")
            if "SPATIAL" in stem:
                panel.set_aspect("equal")
            panel.set_title(shown if isinstance(shown, str) else labels[shown], fontsize="medium")
    return ax


@shared_params
def umap(data: Data, color: str | Iterable[str], **options: Any) -> Axes:
    """Draw the cells on scanpy's UMAP. Cells without a value are grey.

    Parameters
    ----------
    {data}
    color
        Cell columns, event ids, or genes, which stand for all of their events.
    **options
        `mask`, `layer`, `ax`, `show` and the other options of :func:`scsplice.pl.embedding`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> mdata["rna"].obsm["X_umap"] = np.random.default_rng(0).normal(size=(100, 2))  # Or sc.tl.umap
    >>> ax = sp.pl.umap(mdata, mdata["splicing"].var_names[0])
    """
    return embedding(data, "umap", color, **options)


def _is_column(data: Data, name: str) -> bool:
    """Tell a cell column from an event or gene. A name that is neither gets suggestions of both kinds."""
    try:
        resolve.column_owners(data, name)
    except KeyError as no_column:
        try:
            resolve.events(resolve.splicing(data), name)
        except KeyError as no_event:
            raise KeyError(f"{no_event.args[0]} {no_column.args[0]}") from None
        return False
    return True


def _is_number(data: Data, key: str) -> bool:
    dtype = resolve.column(data, key, quiet=True).dtype
    return pd.api.types.is_numeric_dtype(dtype) and not pd.api.types.is_bool_dtype(dtype)


def _grid(ax: Axes, n_panels: int, n_columns: int, step: np.ndarray, size: np.ndarray) -> list[Axes]:
    """Inset the panels. `step` and `size` are shares of the axes' width and height."""
    if n_panels == 1:
        return [ax]
    ax.set_axis_off()
    places = (divmod(number, n_columns) for number in range(n_panels))
    return [ax.inset_axes((column * step[0], 1 - size[1] - row * step[1], *size)) for row, column in places]


def _draw_column(ax: Axes, points: np.ndarray, data: Data, key: str, size: float | None) -> None:
    from matplotlib.colors import to_rgba_array

    if _is_number(data, key):
        _draw_numbers(ax, points, resolve.numbers(data, key), "", size)
        return
    codes, colors = resolve.groups(data, key).codes, group_colors(data, key)
    (x, y), cells = points.T[:2], _draw_missing(ax, points, codes < 0, size)
    fills = to_rgba_array(list(colors.values()))[codes[cells]]
    ax.scatter(x[cells], y[cells], c=fills, s=_area(cells, size), linewidths=0, rasterized=True)
    if len(colors) <= _MOST_COLORS:
        side_legend(ax, colors | ({"no data": MISSING} if (codes < 0).any() else {}))


def _draw_numbers(
    ax: Axes, points: np.ndarray, values: np.ndarray, label: str, size: float | None, **limits: Any
) -> None:
    (x, y), cells = points.T[:2], _draw_missing(ax, points, np.isnan(values), size)
    dots = ax.scatter(
        x[cells],
        y[cells],
        c=values[cells],
        cmap=PSI_COLORMAP,
        s=_area(cells, size),
        linewidths=0,
        rasterized=True,
        **limits,
    )
    side_colorbar(ax, dots, label, MISSING if np.isnan(values).any() else None)


def _draw_missing(ax: Axes, points: np.ndarray, is_missing: np.ndarray, size: float | None) -> np.ndarray:
    """Draw the missing cells, and return the others shuffled, so that no value is always on top."""
    ax.scatter(
        points[is_missing, 0],
        points[is_missing, 1],
        color=MISSING,
        s=_area(points, size),
        linewidths=0,
        rasterized=True,
    )
    return np.random.default_rng(0).permutation(np.flatnonzero(~is_missing))


def _area(dots: np.ndarray, size: float | None) -> float:
    """Size dots by their own number, so that a few observed cells stand out from a crowd of missing ones."""
    return float(np.clip(12_000 / max(len(dots), 1), 1, 30)) if size is None else size
