"""Expedition's plane of distributions: waypoints and voyages."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.names import is_in
from scsplice._core.resolve import Data
from scsplice.get import _voyages
from scsplice.get._results import results
from scsplice.pl._canvas import canvas, side_legend
from scsplice.pl._colors import INK, MODALITY_COLORS, group_colors, palette
from scsplice.pl._labels import event_labels
from scsplice.pl._marks import tidy
from scsplice.pl._selection import masked_record, named_events, with_mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 12


@shared_params
def waypoints(
    data: Data,
    group: str | None = None,
    *,
    events: str | Iterable[str] | None = None,
    mask: str | None = None,
    key: str = "waypoints",
    modality_key: str = "modality",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw each event at its waypoint (Song et al. 2017, Figure 6C-E).

    Parameters
    ----------
    {data}
    group
        Show only this group. Several groups are told apart by colour.
    events
        Event ids or genes to ring and name. A line joins each one's waypoints, in the order of the groups.
    mask
        The mask that :func:`scsplice.tl.waypoints` must have been run with; by default any.
    {key}
    modality_key
        The modalities that colour a single group, if they are stored for the same groups and mask.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.waypoints(mdata, "group")
    >>> ax = sp.pl.waypoints(mdata, "0")
    """
    adata = resolve.splicing(data)
    record = masked_record(data, key, "waypoints", mask)
    table = results(data, key, group=group).dropna(subset=["x", "y"])
    names = list(table["group"].cat.categories)
    marked = np.empty(0, int) if events is None else named_events(adata, events)
    modalities = _modalities_like(data, record, modality_key, names[0]) if len(names) == 1 else None
    if modalities is None:
        kinds, colors = table["group"].astype(str), _stored_group_colors(data, record, names)
    else:
        kinds, colors = table["event"].map(modalities), MODALITY_COLORS | {"no label": INK}
    table = table.assign(color=kinds.map(colors)).sample(frac=1, random_state=0)  # No colour is always on top.
    with canvas(ax, show, size=(5.6, 4.3)) as ax:
        _draw_plane(ax, with_mask(f"Waypoints in {names[0]}" if len(names) == 1 else "Waypoints", record))
        area = np.clip(15_000 / max(len(table), 1), 2, 25)
        ax.scatter(table["x"], table["y"], c=_rgba(table["color"]), s=area, alpha=0.7, linewidths=0, rasterized=True)
        for name, label in zip(adata.var_names[marked], event_labels(adata, marked), strict=True):
            path = table[table["event"] == name].sort_values("group")
            ax.plot(path["x"], path["y"], color="black", linewidth=1)
            ax.scatter(path["x"], path["y"], c=_rgba(path["color"]), s=50, edgecolors="black", zorder=3)
            if len(path) and len(marked) <= _MOST_LABELS:
                _name_point(ax, label, path["x"].iloc[-1], path["y"].iloc[-1])
        if len(table) and (modalities is not None or len(names) > 1):
            present = set(kinds)
            side_legend(ax, {name: color for name, color in colors.items() if name in present})
    return ax


@shared_params
def voyages(
    data: Data,
    a: str,
    b: str,
    *,
    events: str | Iterable[str] | None = None,
    min_magnitude: float = 0.2,
    mask: str | None = None,
    key: str = "waypoints",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw arrows from waypoints in one group to those in another (Song et al. 2017, Figure 6G).

    Arrows are coloured by the direction that :func:`scsplice.get.voyages` gives.

    Parameters
    ----------
    {data}
    a, b
        The groups where the voyages start and end.
    events
        Event ids or genes to draw, however short their voyages are.
    min_magnitude
        The shortest voyage drawn, if no events are named.
    mask
        The mask that :func:`scsplice.tl.waypoints` must have been run with; by default any.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.waypoints(mdata, "group")
    >>> ax = sp.pl.voyages(mdata, "0", "1")
    """
    adata = resolve.splicing(data)
    record = masked_record(data, key, "waypoints", mask)
    every = _voyages.voyages(data, a, b, key=key)
    if events is None:
        moves = _voyages.large(every, min_magnitude)
        note = f"{len(moves):,} of {len(every):,} events move by {min_magnitude:g} or more"
    else:
        named = adata.var_names[named_events(adata, events)]
        moves = every[is_in(every["event"], named)]
        note = f"{len(moves):,} of {len(named):,} events have both waypoints"
    towards = moves["direction"].astype(object).map(_voyages.TOWARDS)
    with canvas(ax, show, size=(6, 4.5)) as ax:
        _draw_plane(ax, with_mask(f"Voyages from {a} to {b}", record) + f"\n{note}")
        if len(moves):
            ax.quiver(
                *moves[["x", "y", "dx", "dy"]].to_numpy().T,
                color=_rgba([MODALITY_COLORS.get(name, INK) for name in towards]),
                angles="xy",
                scale_units="xy",
                scale=1,
                width=0.006 if len(moves) < 50 else 0.003,
                headwidth=5,
                alpha=np.clip(150 / len(moves), 0.35, 0.9),
            )
        if counts := {name: (towards == name).sum() for name in keys.MODALITIES if (towards == name).any()}:
            side_legend(ax, {f"{name} ({n:,})": MODALITY_COLORS[name] for name, n in counts.items()}, "Towards")
        if events is not None and len(moves) <= _MOST_LABELS:
            labels = event_labels(adata, adata.var_names.get_indexer(moves["event"]))
            for label, move in zip(labels, moves.itertuples(), strict=True):
                _name_point(ax, label, move.x + move.dx, move.y + move.dy)
    return ax


def _modalities_like(data: Data, record: store.Record, key: str, group: str) -> pd.Series | None:
    """Return each event's modality in a group, if one is stored for the cells and options of `record`."""
    adata = resolve.splicing(data)
    other = store.records(adata).get(key)
    if other is None or other.tool != "modality" or key not in adata.varm or other.cells != record.cells:
        return None
    table = None if store.outdated(data, key, other) else store.tables(adata, key).get(group)
    if table is None or any(other.params.get(name) != record.params.get(name) for name in ("groupby", "mask")):
        return None
    return table["modality"].cat.add_categories("no label").fillna("no label").astype(str)


def _stored_group_colors(data: Data, record: store.Record, names: list[str]) -> dict[str, str]:
    """Return scanpy's colours, or default ones if the groups have since been renamed or removed."""
    try:
        colors = group_colors(data, record.params["groupby"])
        return {name: colors[name] for name in names}
    except KeyError:
        return dict(zip(names, palette(len(names)), strict=True))


def _rgba(colors: Iterable[str]) -> np.ndarray:
    from matplotlib.colors import to_rgba_array

    codes, distinct = pd.factorize(pd.Series(colors, dtype=object))
    return to_rgba_array(list(distinct))[codes]


def _draw_plane(ax: Axes, title: str) -> None:
    ax.plot([0, 1, 0, 0], [0, 0, 1, 0], color="#bbbbbb", linewidth=0.8, zorder=0)
    for name, x, y in (("included", 0.06, 1), ("excluded", 0.92, 0.12), ("bimodal", 0.55, 0.55), ("middle", 0, -0.05)):
        ax.text(x, y, name, color="grey", fontsize="small", va="center")
    ax.set(xlabel="Share of cells with Psi < 0.1", ylabel="Share of cells with Psi ≥ 0.9")
    ax.set(xlim=(-0.04, 1.1), ylim=(-0.09, 1.05), aspect="equal")
    tidy(ax, title)


def _name_point(ax: Axes, label: str, x: float, y: float) -> None:
    box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    ax.annotate(label, (x, y), (5, 5), textcoords="offset points", fontsize="x-small", bbox=box, in_layout=False)
