"""Results of the molecule model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.messages import unknown
from scsplice._core.resolve import Data
from scsplice.get import _model as model
from scsplice.get._markers import two_groups
from scsplice.get._results import results
from scsplice.pl._canvas import canvas
from scsplice.pl._colors import BEFORE, INK, MODALITY_COLORS
from scsplice.pl._labels import event_labels
from scsplice.pl._marks import dots
from scsplice.pl._pseudotime import pseudotime

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_params
def volcano(
    data: Data,
    group: str | None = None,
    *,
    within: str | None = None,
    key: str = "differential",
    fdr: float = 0.05,
    n_labels: int = 8,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw each event's change in Psi against its p-value.

    Parameters
    ----------
    {data}
    group
        The group to show against its reference. By default the second of two groups, or else the test of all
        groups at once.
    within
        For a test with `within`: the level to show. By default each event has a dot for every level.
    key
        Key of a result of `differential` or `trend`.
    fdr
        Events below this adjusted p-value are coloured.
    n_labels
        How many of the best hits to name, where there is room.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.3, rng=0)
    >>> sp.tl.differential(mdata, "group")
    >>> ax = sp.pl.volcano(mdata, "1")
    """
    pair = two_groups(resolve.splicing(data), key)
    group = pair[-1] if group is None and pair else group
    table = results(data, key, group=group)
    if "delta_psi" not in table:
        raise ValueError(f"The result {key!r} has no `delta_psi`. Give a key of `sp.tl.differential` or `sp.tl.trend`.")
    if within is not None:
        levels = list(table["within"].cat.categories) if "within" in table else []
        if str(within) not in levels:
            raise unknown(f"level of `within` in the result {key!r} named", within, levels)
        table = table[table["within"] == str(within)]
    record, table = store.records(resolve.splicing(data))[key], table.dropna(subset=["pval", "delta_psi"])
    delta, height, is_hit = table["delta_psi"], -np.log10(table["pval"]), table["pval_adj"] < fdr
    names = table["label"]
    what = "events" if within is None else f"events in {within}"
    if within is None and "within" in table:
        what, names = "tests", names.astype(str) + " in " + table["within"].astype(str)
    is_range = record.tool == "differential" and group is None
    other = record.params.get("reference") or next((name for name in pair if name != str(group)), "the rest")
    contrast = "end minus start" if group is None else f"{group} minus {other}"

    with canvas(ax, show, size=(5.5, 4.5)) as ax:
        dots(ax, delta[~is_hit], height[~is_hit], among=len(table) // 4, color=BEFORE)
        colors = np.where(delta[is_hit] > 0, MODALITY_COLORS["included"], MODALITY_COLORS["excluded"])
        dots(ax, delta[is_hit], height[is_hit], among=len(table) // 4, c=colors)
        top = 1.08 * np.max(height.to_numpy(), initial=2)
        ax.set(xlim=(-0.02 if is_range else -1.02, 1.02), ylim=(0, top), ylabel="-log10 p")
        ax.set_xlabel(f"Change in Psi ({'highest minus lowest group' if is_range else contrast})")
        ax.set_title(f"{is_hit.sum():,} of {len(table):,} {what} at {100 * fdr:g}% FDR", fontsize="medium")
        _name_hits(ax, np.column_stack([delta, height])[is_hit][:n_labels], names[is_hit].tolist())
    return ax


def _name_hits(ax: Axes, points: np.ndarray, names: list[str]) -> None:
    """Write each name towards the middle of the plot, unless an earlier one is in its way."""
    inches = 0.95 * np.array(ax.bbox.size) / ax.figure.dpi
    taken: list[tuple[float, float, float]] = []
    for point, name in zip(points, names, strict=False):
        (x, y), width = (point - ax.viewLim.min) / ax.viewLim.size * inches, 0.055 * len(name)
        side = -1 if x > inches[0] / 2 else 1
        middle = x + side * width / 2
        if all(abs(middle - at) > (width + wide) / 2 or abs(y - high) > 0.11 for at, high, wide in taken):
            taken.append((middle, y, width))
            style = {"ha": "left" if side > 0 else "right", "va": "center", "fontsize": "x-small", "in_layout": False}
            ax.annotate(name, tuple(point), (4 * side, 0), textcoords="offset points", **style)  # type: ignore[arg-type]


@shared_params
def trend(
    data: Data,
    event: str,
    *,
    key: str = "trend",
    groupby: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw an event's cells along the tested column, with its fitted mean and a pointwise 95% band.

    Parameters
    ----------
    {data}
    {event}
    {key}
    groupby
        Cell column whose groups colour the cells.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, trajectory=True, delta_psi=0.3, rng=0)
    >>> sp.tl.trend(mdata, "pseudotime")
    >>> ax = sp.pl.trend(mdata, sp.get.results(mdata, "trend").event[0])
    """
    adata, curve = resolve.splicing(data), model.trend(data, event, key=key)
    params, position = store.records(adata)[key].params, resolve.event(adata, event)
    adjusted = adata.varm[key]["pval_adj"].iloc[position]
    with canvas(ax, show, size=(6, 3.5)) as ax:
        pseudotime(data, event, params["key"], groupby=groupby, mask=params["mask"], ax=ax, show=False)
        ax.fill_between(curve["value"], curve["psi_low"], curve["psi_high"], color=INK, alpha=0.2, linewidth=0)
        ax.plot(curve["value"], curve["psi"], color=INK)
        note = "not tested" if np.isnan(adjusted) else f"adjusted p = {adjusted:.2g}"
        ax.set_title(f"{event_labels(adata, [position])[0]}\n{note}", fontsize="medium")
    return ax


@shared_params
def sampling(
    data: Data,
    event: str,
    groupby: str | None = None,
    group: str | None = None,
    *,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw an event's observed Psi beside what sampling alone would give, were true Psi the same in all cells.

    Where the two look alike, peaks at 0 and 1 are no sign of bimodality.

    Parameters
    ----------
    {data}
    {event}
    {groupby}
    group
        The group whose cells to show; by default all cells.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> ax = sp.pl.sampling(mdata, mdata["splicing"].var_names[0])
    """
    adata, table = resolve.splicing(data), model.sampling(data, event, groupby, group)
    middle, width = (table["start"] + table["end"]) / 2, 0.42 / len(table)
    with canvas(ax, show) as ax:
        ax.bar(middle - width / 2, table["observed"], width, color=INK, label="observed")
        ax.bar(middle + width / 2, table["expected"], width, color="#e8a33d", label="sampling alone")
        ax.set(xlabel="Psi", ylabel="Cells" if group is None else f"Cells of {group}", xlim=(0, 1))
        ax.set_title(event_labels(adata, [resolve.event(adata, event)])[0], fontsize="medium")
        ax.margins(y=0.15)
        ax.legend(frameon=False, loc="upper center", ncols=2, fontsize="small")
    return ax
