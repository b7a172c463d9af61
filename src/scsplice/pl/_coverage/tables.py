"""Plots of the summary tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice
from scsplice.pl._canvas import canvas
from scsplice.pl._colors import BEFORE, INK, MAIN, palette
from scsplice.pl._marks import plain_log_ticks
from scsplice.pl._selection import check_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCORES = {
    "enrichment": "Fold enrichment of hits",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "f1": "F1 score",
}


@shared_params
def bimodality_table(table: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw each group's share of bimodal events, before and after the filter.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.bimodality_table`.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.filter_reads(mdata)
    >>> ax = sp.pl.bimodality_table(sp.tl.bimodality_table(mdata, "group", mask="enough_reads"))
    """
    check_table(table, "tl.bimodality_table", "selected_bimodal_share")

    def counts(part: str, whole: str) -> list[str]:
        return [f"{k:,} of {n:,}" if n else "no events" for k, n in zip(table[part], table[whole], strict=True)]

    with canvas(ax, show, size=(5, 1.4 + 0.45 * len(table))) as ax:
        _paired_bars(
            ax,
            table["group"],
            ("Before the filter", 100 * table["bimodal_share"], counts("n_bimodal", "n_events")),
            ("After", 100 * table["selected_bimodal_share"], counts("n_selected_bimodal", "n_selected")),
        )
        ax.set_xlabel("Bimodal events (%)")
    return ax


@shared_params
def dataset_summary(table: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw how many events each group or dataset observes, and how many of them are usable.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.dataset_summary`, or several joined with `pandas.concat`.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> ax = sp.pl.dataset_summary(sp.tl.dataset_summary(mdata, "group"))
    """
    check_table(table, "tl.dataset_summary", "reads_per_event")
    names, notes = [], []
    for row in table.to_dict("records"):
        names.append(f"{row['group']}\n{row['n_cells']:,} cells")
        depth = f", {row['reads_per_event']:,.1f} reads each" if row["reads_per_event"] > 0 else ""
        notes.append(f"{row['n_events']:,}{depth}" + (f", {row['binary_share']:.0%} binary" if row["n_events"] else ""))
    seen = table["n_observed_events"]
    with canvas(ax, show, size=(6.5, 1.4 + 0.5 * len(table))) as ax:
        _paired_bars(
            ax,
            pd.Series(names),
            ("Observed", seen, [f"{n:,}" for n in seen]),
            ("Intermediate and often observed", table["n_events"], notes),
        )
        ax.set(xlabel="Events", xlim=(0, max(ax.get_xlim()[1], 1.9 * table["n_events"].max())))
    return ax


@shared_params
def evaluate_filter(
    table: pd.DataFrame, score: str = "enrichment", *, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw a score of each filter against the p-value that makes an event a hit.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.evaluate_filter`.
    score
        `enrichment`, `precision`, `recall`, `specificity`, `accuracy` or `f1`.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.3, rng=0)
    >>> sp.tl.filter_reads(mdata)
    >>> sp.tl.kruskal(mdata, "group")
    >>> ax = sp.pl.evaluate_filter(sp.tl.evaluate_filter(mdata, mask="enough_reads"), "precision")
    """
    check_table(table, "tl.evaluate_filter", "specificity")
    check_choice("score", score, _SCORES)
    filters = table.groupby("mask", sort=False, observed=True)
    with canvas(ax, show) as ax:
        for (name, rows), color in zip(filters, palette(filters.ngroups), strict=True):
            rows = rows.sort_values("threshold")
            label = f"{name} ({rows['n_selected'].iloc[0]:,} events)"
            ax.plot(rows["threshold"], rows[score], color=color, label=label, marker="." if len(rows) < 20 else "")
        if score == "enrichment":
            ax.axhline(1, color=INK, linestyle=":", linewidth=1, label="Chance")
        ax.set_xlim(table["threshold"].min() / 1.3, table["threshold"].max() * 1.3)
        ax.set(xscale="log", xlabel="P-value threshold of a hit", ylabel=_SCORES[score])
        ax.set_ylim(0, None if score == "enrichment" else 1.03)
        plain_log_ticks(ax.xaxis)
        ax.invert_xaxis()
        ax.legend(frameon=False, fontsize="small")
    return ax


@shared_params
def burst_regression(table: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw how much of the binary share each model explains. Models with reads are blue.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.burst_regression`.
    {ax}
    {show}

    Examples
    --------
    >>> values = np.random.default_rng(0).uniform(0.1, 0.9, (50, 4))
    >>> events = pd.DataFrame(values, columns=["binary_share", "size", "frequency", "mean_reads"])
    >>> ax = sp.pl.burst_regression(sp.tl.burst_regression(events))
    """
    check_table(table, "tl.burst_regression", "r_squared")
    with canvas(ax, show, size=(5, 2.6)) as ax:
        colors = np.where(table["model"].str.contains("reads"), MAIN, BEFORE)
        bars = ax.barh(np.arange(len(table)), table["r_squared"], color=colors, tick_label=table["model"])
        ax.bar_label(bars, fmt="%.2f", padding=3, fontsize="small")
        ax.set(xlim=(0, 1.1), xlabel="Variance of logit binary share explained (R²)")
        ax.set_title(f"{table['n_events'].max():,} events", fontsize="medium")
        ax.invert_yaxis()
    return ax


def _paired_bars(ax: Axes, names: pd.Series, *series: tuple[str, pd.Series, list[str]]) -> None:
    """Draw two bars for each name, from a legend entry, lengths, and notes to put at the bars' ends."""
    rows = np.arange(len(names))
    for (label, lengths, notes), shift, color in zip(series, (-0.2, 0.2), (BEFORE, MAIN), strict=True):
        bars = ax.barh(rows + shift, lengths.fillna(0), 0.4, color=color, label=label)
        ax.bar_label(bars, notes, padding=3, fontsize="small")
    ax.set_yticks(rows, names.astype(str), fontsize="small")
    ax.set(
        xlim=(0, 1.3 * max(1, *(lengths.fillna(0).max() for _, lengths, _ in series))), ylim=(len(names) - 0.4, -0.6)
    )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small")
