"""A feature's values in each class of events."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scsplice._core.docs import shared_params
from scsplice._core.messages import some
from scsplice._core.resolve import Data
from scsplice._math.summaries import share
from scsplice.get._features.tables import property_shifts as shifts_table
from scsplice.pl._canvas import canvas, name_ticks, side_legend
from scsplice.pl._colors import INK, MODALITY_COLORS, palette
from scsplice.pl._marks import name_points, tidy
from scsplice.tl._features.samples import CONTROL, Feature, event_classes, exon_sets, feature_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DOTS = 300
_MOST_CATEGORIES = 20


@shared_params
def feature_distributions(
    data: Data,
    feature: str,
    *,
    by: str | pd.Series = "modality",
    group: str | None = None,
    control: Data | pd.DataFrame | None = None,
    log: bool = False,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw a feature in each class of events: boxes for a measure, and shares for a flag or categories.

    Parameters
    ----------
    {data}
    feature
        A column of `var`.
    by, control
        As in :func:`scsplice.tl.compare_features`.
    group
        The group of cells whose modalities to use, if there are several.
    log
        Whether a measure's axis is logarithmic, as suits lengths.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.annotate_lengths(mdata)
    >>> ax = sp.pl.feature_distributions(mdata, "exon_length", by="strand", log=True)
    """
    if feature in exon_sets(data, None)[0].varm:
        raise ValueError(
            f"{feature!r} has many values per event. See `sp.pl.feature_profile` and `feature_enrichment`."
        )
    found, classes = _classes(data, feature, by, group, control)
    known = found.known[None] if found.known else np.isfinite(found.values[:, 0])
    classes = {label: rows[known[rows]] for label, rows in classes.items() if known[rows].any()}
    if not classes:
        raise ValueError(f"No event has both a class and a value of {feature!r}, so there is nothing to draw.")
    if log and (found.known or (found.values[np.concatenate(list(classes.values()))] <= 0).any()):
        raise ValueError(f"{feature!r} is not a positive measure, so its axis cannot be logarithmic. Leave out `log`.")
    with canvas(ax, show, size=(5.5, 3.5)) as ax:
        if found.known:
            _draw_shares(ax, found, classes)
        else:
            _draw_boxes(ax, found, classes)
            ax.set(ylabel=feature, yscale="log" if log else "linear")
        ax.set_xlim(-0.6, len(classes) - 0.4)
        name_ticks(ax, np.arange(len(classes)), [f"{label} ({len(rows):,})" for label, rows in classes.items()])
        tidy(ax, group)
    return ax


def _draw_boxes(ax: Axes, feature: Feature, classes: dict[str, np.ndarray]) -> None:
    rng, colors = np.random.default_rng(0), class_colors(classes)
    for x, (label, rows) in enumerate(classes.items()):
        dots = rng.choice(feature.values[rows, 0], min(len(rows), _MOST_DOTS), replace=False)
        ax.scatter(x + rng.uniform(-0.25, 0.25, len(dots)), dots, s=6, color=colors[label], alpha=0.5, linewidths=0)
    samples, median = [feature.values[rows, 0] for rows in classes.values()], {"color": "black", "linewidth": 2}
    ax.boxplot(samples, positions=range(len(classes)), widths=0.6, showfliers=False, medianprops=median)


def _draw_shares(ax: Axes, feature: Feature, classes: dict[str, np.ndarray]) -> None:
    shares = np.array([np.ravel(feature.values[rows].sum(axis=0)) / len(rows) for rows in classes.values()])
    items, x = feature.columns["item"].tolist(), np.arange(len(classes))
    if items == [None]:
        ax.bar(x, shares[:, 0], color=list(class_colors(classes).values()))
        ax.set_ylabel(f"Share with {feature.name}")
        return
    if len(items) > _MOST_CATEGORIES:
        raise ValueError(f"{feature.name!r} has {len(items):,} categories. Draw it with `sp.pl.feature_enrichment`.")
    colors = dict(zip(items, palette(len(items)), strict=True))
    for heights, tops, color in zip(shares.T, shares.cumsum(axis=1).T, colors.values(), strict=True):
        ax.bar(x, heights, bottom=tops - heights, color=color)
    ax.set(ylabel="Share", ylim=(0, 1))
    side_legend(ax, dict(reversed(colors.items())), feature.name)


@shared_params
def feature_profile(
    data: Data,
    feature: str = "conservation_profile",
    *,
    by: str | pd.Series = "modality",
    group: str | None = None,
    control: Data | pd.DataFrame | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw each class's mean score, with its standard error, along the introns on either side of the exon.

    Parameters
    ----------
    {data}
    feature
        A profile from :func:`scsplice.pp.annotate_conservation`.
    by, control
        As in :func:`scsplice.tl.compare_features`.
    group
        The group of cells whose modalities to use, if there are several.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.feature_profile(mdata)
    """
    found, classes = _classes(data, feature, by, group, control)
    if found.known or found.values.shape[1] < 2:
        raise ValueError(f"{feature!r} is no profile. Give one from `sp.pp.annotate_conservation`.")
    flank = found.values.shape[1] // 2
    gap, legend = 0.12 * flank, {}
    x = np.insert(np.r_[-flank:0] - gap, flank, [0, *(np.r_[1 : flank + 1] + gap)])
    with canvas(ax, show, size=(7, 3.2)) as ax:
        for (label, rows), color in zip(classes.items(), class_colors(classes).values(), strict=True):
            scores = np.insert(found.values[rows].astype(np.float64), flank, np.nan, axis=1)  # Breaks the line.
            n = np.isfinite(scores).sum(axis=0)
            mean = share(np.nansum(scores, axis=0), n)
            error = np.sqrt(share(np.nansum((scores - mean) ** 2, axis=0), n * (n - 1)))
            ax.fill_between(x, mean - error, mean + error, color=color, alpha=0.2, linewidth=0)
            ax.plot(x, mean, color=color, linewidth=1)
            legend[f"{label} ({np.isfinite(scores).any(axis=1).sum():,})"] = color
        ax.axvspan(-gap, gap, color="#eeeeee", zorder=0)
        ticks = [at for at in (-flank, -flank // 2, flank // 2, flank) if at]
        ax.set_xticks([0, *(at + np.sign(at) * gap for at in ticks)], ["exon", *(f"{at:+d}" for at in ticks)])
        ax.set(xlabel="Bases from the exon, 5' to 3'", ylabel=f"Mean {feature.removesuffix('_profile')}")
        side_legend(ax, legend)
        tidy(ax, group)
    return ax


@shared_params
def property_shifts(
    data: Data,
    key: str,
    a: str,
    b: str,
    *,
    threshold: float = 3.0,
    n_labels: int = 8,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw a weighted protein property in two groups, and mark its Mahalanobis outliers (Song et al. 2017).

    Parameters
    ----------
    {data}
    key, a, b, threshold
        As in :func:`scsplice.get.property_shifts`.
    n_labels
        How many outliers to name, beginning with the largest change.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> mdata["splicing"].var[["charge_inclusion", "charge_exclusion"]] = 5.0, -1.0
    >>> sp.tl.weighted_property(mdata, "charge", "group")
    >>> ax = sp.pl.property_shifts(mdata, "charge", "0", "1")
    """
    table = shifts_table(data, key, a, b, threshold=threshold)
    colors = {f"distance > {threshold:g}": MODALITY_COLORS["included"], "others": "#999999"}
    outliers = table[table["outlier"]].sort_values("delta", key=abs, ascending=False)
    names = outliers.reindex(columns=["gene_name", "gene_id", "event"]).astype(object).to_numpy()
    with canvas(ax, show, size=(5.5, 4)) as ax:
        for rows, color in zip((outliers, table[~table["outlier"]]), colors.values(), strict=True):
            ax.scatter(rows["value_a"], rows["value_b"], s=10, color=color, linewidths=0, zorder=1 + (rows is outliers))
        ax.axline((table["value_a"].mean(),) * 2, slope=1, color=INK, linewidth=0.6, zorder=0)
        ax.set(xlabel=f"{key} in {a}", ylabel=f"{key} in {b}")
        name_points(
            ax, outliers[["value_a", "value_b"]].to_numpy(), [next(filter(pd.notna, row)) for row in names], n_labels
        )
        side_legend(ax, colors)
        tidy(ax, None)
    return ax


def _classes(
    data: Data, feature: str, by: str | pd.Series, group: str | None, control: Data | pd.DataFrame | None
) -> tuple[Feature, dict[str, np.ndarray]]:
    sets = exon_sets(data, control)
    groups, found = event_classes(data, by, group, sets), feature_of(feature, sets)
    if len(groups) > 1:
        raise ValueError(f"Modalities differ between groups. Choose a `group` from {some(groups, 10)}.")
    return found, {label: found.rows(members) for label, members in groups.popitem()[1].items()}


def class_colors(labels: Collection[str]) -> dict[str, str]:
    """Give modalities their usual colours, the control a dark one, and other classes scanpy's."""
    fixed = MODALITY_COLORS if set(labels) <= {*MODALITY_COLORS, CONTROL} else {}
    fixed = {**fixed, CONTROL: INK}
    return {label: fixed.get(label, color) for label, color in zip(labels, palette(len(labels)), strict=True)}
