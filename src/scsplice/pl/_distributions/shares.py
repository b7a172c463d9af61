"""Pictures of shares of events per modality: by expression, against bulk, and under the controls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scsplice._core import keys, store
from scsplice._core.docs import shared_params
from scsplice._core.messages import unknown
from scsplice._core.resolve import Data
from scsplice.get._distributions import shares as _shares
from scsplice.pl._canvas import canvas, name_ticks, side_legend
from scsplice.pl._colors import INK, MODALITY_COLORS
from scsplice.pl._marks import tidy
from scsplice.pl._selection import check_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_params
def modality_by_expression(
    data: Data,
    bins: int | Sequence[float] = 5,
    *,
    group: str | None = None,
    layer: str | None = None,
    key: str = "modality",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw :func:`scsplice.get.modality_by_expression` as stacked bars, with the number of labels above each.

    Parameters
    ----------
    data
        The MuData, with `rna`.
    bins
        The number of bins, or their edges.
    group
        The group to draw; by default the labels of all groups together.
    layer
        Layer of `rna` with TPM.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> ax = sp.pl.modality_by_expression(mdata)
    """
    table = _of_group(_shares.modality_by_expression(data, bins, layer=layer, key=key), group)
    counts = table.groupby(["expression", "modality"], observed=False)["n_events"].sum().unstack()
    totals, places = counts.sum(axis=1), np.arange(len(counts))
    shares = counts.div(totals.clip(lower=1), axis=0)
    colors = {name: MODALITY_COLORS[name] for name in counts if counts[name].any()}
    with canvas(ax, show, size=(5.8, 3.5)) as ax:
        for name, color in colors.items():
            ax.bar(places, shares[name], bottom=(shares.cumsum(axis=1) - shares)[name], color=color, label=name)
        for place, total in enumerate(totals):
            ax.text(place, 1.01, f"{total:,}", ha="center", va="bottom", fontsize="x-small")
        name_ticks(ax, places, [f"{max(level.left, 0):.1f}-{level.right:.1f}" for level in counts.index])
        ax.set(xlabel="Gene's mean log2(TPM + 1)", ylabel="Share of events", ylim=(0, 1.08))
        _finish(ax, colors, group)
    return ax


@shared_params
def bulk_agreement(
    data: Data,
    *,
    threshold: float = 0.1,
    key: str = "compare_bulk",
    modality_key: str = "modality",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw :func:`scsplice.get.bulk_agreement`: a bar per group and modality, and a dot per bulk sample.

    Parameters
    ----------
    {data}
    threshold
        An event is flagged where its cells' mean difference from bulk is above this.
    {key}
    modality_key
        Key of the labels.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=300, regime="bimodal", rng=0)
    >>> sp.tl.modality(mdata)
    >>> sp.tl.compare_bulk(mdata, sp.get.psi(mdata).mean().to_frame("bulk").T)
    >>> ax = sp.pl.bulk_agreement(mdata)
    """
    table = _shares.bulk_agreement(data, threshold=threshold, key=key, modality_key=modality_key)
    with canvas(ax, show, size=(6.5, 3.5)) as ax:
        x, colors = _grouped_bars(ax, table, "share")
        ax.scatter(x, table["share"], color=INK, s=8, linewidths=0, zorder=3, clip_on=False)
        ax.set(ylabel=f"Share of events over {threshold:g} from bulk", ylim=(0, 1))
        ax.set_xlabel(store.find(data, key).params["groupby"])
        _finish(ax, colors)
    return ax


@shared_params
def permuted_modalities(table: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw each modality's observed share as a bar, and its share in shuffled data as a dot with a 95% interval.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.permuted_modalities`.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> ax = sp.pl.permuted_modalities(sp.tl.permuted_modalities(mdata, n_rounds=5))
    """
    check_table(table, "tl.permuted_modalities", "permuted")
    table = table.dropna(subset="observed")
    with canvas(ax, show, size=(6.5, 3.5)) as ax:
        x, colors = _grouped_bars(ax, table, "observed")
        ax.vlines(x, table["permuted_low"], table["permuted_high"], color=INK, linewidth=1)
        ax.scatter(x, table["permuted"], color=INK, s=14, linewidths=0, zorder=3, clip_on=False)
        ax.set(ylabel="Share of events", ylim=(0, 1))
        _finish(ax, colors, "Bars: observed. Dots: shuffled.")
    return ax


@shared_params
def modality_robustness(
    table: pd.DataFrame, *, group: str | None = None, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw the share of each modality's events that keep their label as noise rises.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.modality_robustness`.
    group
        The group to draw; by default the labels of all groups together.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> ax = sp.pl.modality_robustness(sp.tl.modality_robustness(mdata, n_rounds=1))
    """
    check_table(table, "tl.modality_robustness", "unchanged")
    table = _of_group(table, group).assign(n_kept=lambda rows: rows["unchanged"] * rows["n_events"])
    totals = table.groupby(["modality", "noise"], observed=True)[["n_kept", "n_events"]].sum().reset_index()
    with canvas(ax, show, size=(6, 3.5)) as ax:
        colors = {}
        for name, rows in totals.groupby("modality", observed=True):
            color = colors[f"{name} (n={rows['n_events'].iloc[0]:,})"] = MODALITY_COLORS[name]
            ax.plot(rows["noise"], rows["n_kept"] / rows["n_events"], "o-", color=color, markersize=4, label=name)
        ax.set(xlabel="Share of observations replaced by noise", ylabel="Share of labels unchanged", ylim=(-0.03, 1.03))
        _finish(ax, colors, group)
    return ax


def _of_group(table: pd.DataFrame, group: str | None) -> pd.DataFrame:
    if group is not None and str(group) not in set(table["group"]):
        raise unknown("group", group, table["group"].unique())
    return table if group is None else table[table["group"] == str(group)]


def _grouped_bars(ax: Axes, table: pd.DataFrame, column: str) -> tuple[np.ndarray, dict[str, str]]:
    """Draw a column's mean for each group and modality. Return each row's place, and the colours."""
    if table.empty:
        raise ValueError("No event has both a label and a value, so there is nothing to draw.")
    colors = {name: MODALITY_COLORS[name] for name in keys.MODALITIES if name in set(table["modality"])}
    group, names = pd.factorize(table["group"])
    width = 0.8 / len(colors)
    x = group - 0.4 + width * (pd.Index(list(colors)).get_indexer(table["modality"].astype(object)) + 0.5)
    bars = table.groupby(x).agg(height=(column, "mean"), modality=("modality", "first"))
    ax.bar(bars.index, bars["height"], width, color=[colors[name] for name in bars["modality"]])
    ax.set_xlim(-0.5, len(names) - 0.5)
    name_ticks(ax, np.arange(len(names)), list(names))
    return x, colors


def _finish(ax: Axes, colors: dict[str, str], title: str | None = None) -> None:
    tidy(ax, title)
    side_legend(ax, colors)
