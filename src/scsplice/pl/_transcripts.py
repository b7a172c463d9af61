"""A gene's transcripts, beside their usage in each group."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_range, some
from scsplice._core.resolve import Data
from scsplice._events.transcripts.models import CDS, GENE, exons_of, has_model
from scsplice._model.means import group_means
from scsplice.pl._canvas import canvas, side_legend
from scsplice.pl._colors import INK, group_colors
from scsplice.pl._sashimi.exons import Exon
from scsplice.pl._sashimi.plot import STRANDS, set_genome_axis
from scsplice.pl._selection import chosen_groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_GROUPS = 30
_MODELS_WIDTH = 0.56  # Of the axes; the usage has the rest.
_CODING, _NOT_CODING = 0.26, 0.13  # Heights of exons, in inches


@shared_params
def transcripts(
    data: Data,
    gene: str,
    groupby: str | None = None,
    *,
    groups: str | Iterable[str] | None = None,
    n: int = 8,
    mask: str | None = None,
    compress: bool = True,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw a gene's transcripts, and each one's share of the gene in each group, with its 95% interval.

    Transcription runs from left to right, so coordinates fall on the minus strand. Coding parts are tall. The
    intervals take cells as the units.

    Parameters
    ----------
    {data}
    gene
        A gene's name or id, or one of its events or transcripts.
    {groupby}
    groups
        Show only these groups, in this order.
    n
        Show at most this many transcripts: those with the largest share in some group.
    {mask}
    compress
        Shorten long introns, and exons of over 300 bases.
    {ax}
    {show}

    Returns
    -------
    The axes. Its `child_axes` are those of the models, whose x values are genome coordinates, and of the usage.

    Examples
    --------
    >>> from anndata import AnnData
    >>> var = pd.DataFrame({"gene_id": ["Pkm", "Pkm"]}, index=["t1", "t2"])
    >>> mdata = sp.io.from_transcripts(AnnData(np.random.default_rng(0).poisson([3, 1], (50, 2)), var=var))
    >>> sp.pp.find_events(mdata)
    >>> ax = sp.pl.transcripts(mdata, "Pkm")
    """
    check_range("n", n, 1)
    adata, grouping = resolve.splicing(data), chosen_groups(data, groupby, groups)
    if len(grouping.names) > MOST_GROUPS:
        raise ValueError(f"{len(grouping.names):,} groups are more than the {MOST_GROUPS} that fit. Pass `groups`.")
    positions = _rows_of(adata.var, resolve.events(adata, gene), gene)
    psi, low, high, n_cells = group_means(data, positions, grouping, mask)
    shown = np.argsort(-np.nan_to_num(psi).max(axis=1), kind="stable")[:n]
    var, colors = adata.var.iloc[positions[shown]], group_colors(data, groupby)
    row_inches = max(0.42, 0.085 * len(grouping.names) + 0.12)
    with canvas(ax, show, size=(10, max(1.1 + row_inches * len(shown), 0.6 + 0.22 * len(grouping.names)))) as ax:
        ax.set_axis_off()
        width = _MODELS_WIDTH if has_model(var).any() else 0.001
        models = ax.inset_axes((0, 0, width, 1))
        usage = ax.inset_axes((width + 0.06, 0, 0.94 - width, 1))
        for each in (models, usage):
            each.set(ylim=(len(shown) - 0.5, -0.5), yticks=[])
            each.spines[["top", "right", "left"]].set_visible(False)
            each.grid(False)
        models.set_yticks(range(len(shown)), list(var[keys.TRANSCRIPT_ID]), fontsize="small")
        models.tick_params(axis="y", length=0)
        _draw_models(models, var, compress, row_inches)
        offsets = 0.75 * ((np.arange(len(grouping.names)) + 0.5) / len(grouping.names) - 0.5)
        for at, name in enumerate(grouping.names):
            mean, rows = psi[shown, at], np.arange(len(shown)) + offsets[at]
            errors = mean - low[shown, at], high[shown, at] - mean
            usage.errorbar(mean, rows, xerr=errors, fmt="o", markersize=4, color=colors[name], label=name)
        for row in range(0, len(shown), 2):
            usage.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        usage.set(xlim=(-0.03, 1.03), xlabel="Share of the gene")
        side_legend(
            ax,
            {
                f"{name} (n={size:,})": colors[name]
                for name, size in zip(grouping.names, n_cells.max(axis=0), strict=True)
            },
            groupby,
        )
        rest = f": {len(shown)} of {len(positions)} transcripts" if len(shown) < len(positions) else ""
        ax.set_title(f"{var.filter(GENE[::-1]).iloc[0].dropna().iloc[0]}{rest}", fontsize="medium")
    return ax


def _rows_of(var: pd.DataFrame, positions: np.ndarray, gene: str) -> np.ndarray:
    """Return the `TX` rows of the gene that these rows belong to."""
    var = var.reindex(columns=[keys.GENE_ID, keys.TRANSCRIPT_ID])
    ids = var[keys.GENE_ID].iloc[positions].dropna().unique()
    if len(ids) > 1:
        raise ValueError(f"{gene!r} is the name of the genes {some(ids)}. Give one of these ids.")
    if not len(rows := np.flatnonzero(var[keys.GENE_ID].isin(ids) & var[keys.TRANSCRIPT_ID].notna())):
        raise ValueError(
            f"{gene!r} has no 'TX' rows. They need counts from `sp.io.read_transcripts`; for junctions, use "
            "`sp.pl.sashimi`."
        )
    return rows


def _draw_models(ax: Axes, var: pd.DataFrame, compress: bool, row_inches: float) -> None:
    exons = exons_of(var)
    if exons.empty:
        ax.set_xticks([])
        ax.spines["bottom"].set_visible(False)
        return
    for row, (first, last) in enumerate(var.reindex(columns=CDS).to_numpy(float)):
        start, end = (exons.loc[exons["transcript"] == row, side].to_numpy() for side in ("start", "end"))
        if not len(start):
            ax.text(0.5, row, "no model", transform=ax.get_yaxis_transform(), ha="center", va="center", color="grey")
            continue
        ax.hlines(row, start[0], end[-1], color=INK, linewidth=0.8)
        is_coding = (start <= last) & (end >= first)
        coding = np.maximum(start, first)[is_coding], np.minimum(end, last)[is_coding]
        for (left, right), inches in (((start, end), _NOT_CODING), (coding, _CODING)):
            ax.barh(row, right - left + 1, inches / row_inches, left - 0.5, color=INK, linewidth=0)
    spans, strand = exons[["start", "end"]].to_numpy(), exons["strand"].iloc[0]
    set_genome_axis(ax, sorted(Exon(start, end, True) for start, end in spans), strand, compress)
    scale = ax.xaxis.get_transform()
    first, last = scale.transform([spans.min(), spans.max()])
    ticks = np.rint(scale.inverted().transform(np.linspace(first, last, 4)))
    ax.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks], fontsize="x-small")
    caption = [exons["chrom"].iloc[0], STRANDS.get(strand, "strand unknown")] + ["introns shortened"] * compress
    ax.set_xlabel("; ".join(caption), fontsize="small")
