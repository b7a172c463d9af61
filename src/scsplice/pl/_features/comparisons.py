"""Plots of the table that `tl.compare_features` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scsplice._core.docs import shared_params
from scsplice._core.messages import some, unknown
from scsplice._math.features.bases import BASES
from scsplice.pl._canvas import canvas, name_ticks, side_colorbar, side_legend
from scsplice.pl._colors import INK
from scsplice.pl._marks import name_points, tidy
from scsplice.pl._selection import check_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BASE_COLORS = {"A": "#519e3e", "C": "#3b75af", "G": "#ef8636", "T": "#c53a32", "tie": "#aaaaaa"}
_LONGEST_NAME = 45


@shared_params
def feature_pca(
    table: pd.DataFrame,
    feature: str | None = None,
    *,
    reference: str = "rest",
    min_events: int = 5,
    n_labels: int = 20,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the PCA of k-mers' `z`, or motifs' `t`, over the classes of each group and side (Song et al. 2017).

    Points outside the ellipse of two standard deviations are named, and arrows show the classes that weigh most.
    K-mers take the colour of their commonest base.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.compare_features`.
    feature
        The feature to draw, if the table has several.
    reference
        ``"rest"``, or ``"constitutive"`` for the comparisons with the control.
    min_events
        Fewest events of a class that is used. The noise of smaller ones would set the components.
    n_labels
        Most points to name, beginning with the farthest.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.feature_pca(sp.tl.compare_features(mdata, "kmers"))
    """
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import Ellipse

    rows = _enrichments(table, feature, reference)
    if rows["feature"].nunique() > 1:
        raise ValueError(f"The table has several features. Choose a `feature` from {some(rows['feature'].unique())}.")
    rows, score = rows[rows["n"] >= min_events], "t" if rows["t"].notna().any() else "z"
    wide = rows.assign(column=_joined(rows, ["group", "label", "side"])).pivot(
        index="item", columns="column", values=score
    )
    if min(wide.shape) < 2:
        raise ValueError(
            f"A PCA needs k-mers or motifs, and two classes with at least `min_events={min_events}` events."
        )
    scores = wide.fillna(0).to_numpy()
    left, spreads, loadings = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    if not spreads[0]:
        raise ValueError("No k-mer or motif differs between the classes, so there is nothing to draw.")
    signs = np.sign(loadings[[0, 1], np.abs(loadings[:2]).argmax(axis=1)])  # The SVD's own are arbitrary.
    points, arrows = left[:, :2] * spreads[:2] * signs, loadings[:2].T * signs
    deviations = np.maximum(points.std(axis=0, ddof=1), 1e-9 * spreads[0])
    distance = np.linalg.norm(points / deviations, axis=1)
    outside = np.argsort(-distance)[: np.sum(distance > 2)]
    are_kmers = score == "z" and wide.index.str.fullmatch("[ACGT]+").all()
    with canvas(ax, show, size=(6.5, 5)) as ax:
        colors = [_BASE_COLORS[_commonest_base(item)] if are_kmers else INK for item in wide.index]
        sizes, alpha = np.where(distance > 2, 14, 5 if are_kmers else 14), np.where(distance > 2, 1, 0.35)
        ax.scatter(points[:, 0], points[:, 1], s=sizes, c=to_rgba_array(colors, alpha), linewidths=0)
        ax.add_patch(Ellipse((0, 0), *(4 * deviations), fill=False, color=INK, linestyle="--", zorder=2))
        lengths = np.linalg.norm(arrows, axis=1)
        strongest = np.argsort(-lengths)[:4]
        tips = arrows[strongest] / lengths.max() * 0.7 * np.abs(points).max()
        for tip in tips:
            ax.annotate("", tuple(tip), (0, 0), arrowprops={"arrowstyle": "->", "color": INK})
        ax.update_datalim(tips)
        names = [*wide.columns[strongest], *map(_shortened, wide.index[outside])]
        name_points(ax, np.vstack([tips, points[outside]]), names, n_labels + len(tips))
        shares = spreads**2 / np.sum(spreads**2)
        ax.set(xlabel=f"PC1 of {score} ({shares[0]:.0%})", ylabel=f"PC2 of {score} ({shares[1]:.0%})")
        if are_kmers:
            side_legend(ax, _BASE_COLORS, "Commonest base")
        tidy(ax, rows["feature"].iloc[0])
    return ax


@shared_params
def feature_enrichment(
    table: pd.DataFrame,
    feature: str | None = None,
    *,
    reference: str = "rest",
    n_items: int = 15,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the most enriched flags, categories, gene sets, k-mers or motifs, in each class.

    Colour is the enrichment, a star marks `pval_adj` < 0.05, and a grey cell was not tested.

    Parameters
    ----------
    table
        The result of :func:`scsplice.tl.compare_features`.
    feature
        The one feature to draw; by default all that were tested for enrichment.
    reference
        ``"rest"``, or ``"constitutive"`` for the comparisons with the control.
    n_items
        How many rows to draw, beginning with the lowest p-value.
    {ax}
    {show}

    Examples
    --------
    >>> sp.pp.annotate_overlap(mdata, "rmsk.bed", key_added="repeat")
    >>> ax = sp.pl.feature_enrichment(sp.tl.compare_features(mdata))
    """
    from matplotlib import colormaps

    rows = _enrichments(table, feature, reference).sort_values(["group", "label"], kind="stable")
    has_one_feature = rows["feature"].nunique() == 1 and rows["item"].notna().all()
    rows = rows.assign(
        row=_joined(rows, ["item", "side"] if has_one_feature else ["feature", "item", "side"]),
        column=_joined(rows, ["group", "label"]),
    )
    top, columns = rows.groupby("row")["pval"].min().nsmallest(max(n_items, 1)).index, rows["column"].unique()
    fold, adjusted = (
        rows.pivot(index="row", columns="column", values=name).loc[top, columns].to_numpy()
        for name in ("fold", "pval_adj")
    )
    with canvas(ax, show, size=(4.5 + 0.3 * len(columns), 1.8 + 0.22 * max(len(top), 5))) as ax:
        y, x = np.nonzero(adjusted < 0.05)
        colormap = colormaps["RdBu_r"].with_extremes(bad="#999999")
        image = ax.imshow(np.log2(np.clip(fold, 1 / 8, None)), cmap=colormap, vmin=-3, vmax=3, aspect="auto")
        ax.scatter(x, y, marker="*", s=60, color="white", edgecolors="black", linewidths=0.5)
        ax.set_yticks(range(len(top)), map(_shortened, top), fontsize="small")
        name_ticks(ax, np.arange(len(columns)), list(columns))
        side_colorbar(ax, image, "log2 enrichment", "#999999" if np.isnan(fold).any() else None)
        tidy(ax, f"Against {reference}; star: adjusted p < 0.05")
    return ax


def _enrichments(table: pd.DataFrame, feature: str | None, reference: str) -> pd.DataFrame:
    check_table(table, "tl.compare_features", "test", "feature", "z")
    rows = table[table["test"] == "hypergeometric"]
    if rows.empty:
        raise ValueError("The table has no enrichment tests. Draw a measure with `sp.pl.feature_distributions`.")
    for column, wanted in (("feature", feature), ("reference", reference)):
        if wanted is not None and wanted not in set(rows[column]):
            raise unknown(f"{column} among the enrichments named", wanted, rows[column].unique())
        rows = rows if wanted is None else rows[rows[column] == wanted]
    return rows


def _joined(rows: pd.DataFrame, columns: list[str]) -> list[str]:
    """Name rows by these columns. A group that all rows share goes unsaid."""
    columns = [name for name in columns if name != "group" or rows[name].nunique() > 1]
    parts = rows[columns].astype(object).where(rows[columns].notna(), None).to_numpy().tolist()
    return [", ".join(str(part) for part in row if part is not None) for row in parts]


def _shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def _commonest_base(kmer: str) -> str:
    counts = [kmer.count(base) for base in BASES]
    return BASES[counts.index(max(counts))] if counts.count(max(counts)) == 1 else "tie"
