"""Draw a track of arcs for each group, above the exons."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice._math.selection import check_range
from scsplice._math.summaries import summarise
from scsplice.pl._canvas import canvas, spaced
from scsplice.pl._colors import INK, group_colors
from scsplice.pl._labels import event_labels
from scsplice.pl._sashimi._exons import Exon, annotated_exons, gene_exons, isoform_exons, shortened_axis
from scsplice.pl._sashimi._locus import Isoform, Locus, count_reads, find_locus
from scsplice.pl._selection import chosen_groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STRANDS = {"+": "plus strand, 5' to 3'", "-": "minus strand, 5' to 3'"}
_MOST_GROUPS = 60
_MODEL_ROW = 0.3  # Heights are in tracks.
_EXON_HEIGHT = 0.13


@shared_params
def sashimi(
    data: Data,
    event_or_gene: str,
    groupby: str | None = None,
    *,
    annotation: str | PathLike[str] | None = None,
    mask: str | None = None,
    groups: str | Iterable[str] | None = None,
    min_share: float = 0.01,
    compress: bool = True,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw exons, and an arc for each junction with its reads summed over the cells of each group.

    Transcription runs from left to right, so coordinates fall on the minus strand. An event's inclusion
    junctions are above the exons, and its exclusion junctions below. Widths compare arcs within a group.

    Without the `junctions` modality, the reads of an isoform's two junctions cannot be told apart. Their arcs
    are then dashed and share one count. A pale exon has an end that neither junctions nor `annotation` fix.

    Parameters
    ----------
    {data}
    event_or_gene
        An event id, or a gene's name or id for all of its junctions.
    {groupby}
    annotation
        GTF or GFF3 file, which gives flanking exons their real length.
    mask
        Boolean layer. Only the cells in it count: for a gene, those in it for at least one event.
    groups
        Show only these groups, in this order.
    min_share
        Of a gene's junctions that belong to no event, hide those that stay below this share of the
        largest count in every group.
    compress
        Shorten long introns, and exons of over 300 bases.
    {ax}
    {show}

    Returns
    -------
    The axes, whose x values are genome coordinates.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> ax = sp.pl.sashimi(mdata, mdata["splicing"].var_names[0], "group")
    """
    check_range("min_share", min_share, 1)
    adata, grouping = resolve.splicing(data), chosen_groups(data, groupby, groups)
    if len(grouping.names) > _MOST_GROUPS:
        raise ValueError(f"{len(grouping.names):,} groups are more than the {_MOST_GROUPS} that fit. Pass `groups`.")
    locus = find_locus(data, event_or_gene)
    reads = count_reads(data, locus, grouping, mask)
    counts = _without_rare(reads.counts, locus, min_share)
    introns = sorted({intron for isoform in counts for intron in isoform})
    annotated = annotated_exons(annotation, locus, introns)
    notes = [f"n={n_cells:,}" for n_cells in reads.n_cells]
    if locus.gene is None:
        event, title = locus.events[0], event_labels(adata, locus.positions)[0]
        models = dict(zip(("inclusion", "exclusion"), isoform_exons(event, introns, annotated), strict=True))
        below = {key for key in counts if not set(key) <= set(event.inclusion)}
        observations = Observations(adata, mask=mask, events=locus.positions)
        summary = observations.map(lambda block: summarise(block, grouping.codes, len(notes)), "Mean Psi")
        pairs = zip(summary.n_cells[0], summary.mean(summary.psi_sum)[0], strict=True)
        notes = [f"n={n_cells:,}\nmean Psi {mean:.2f}" if n_cells else "no data" for n_cells, mean in pairs]
    else:
        title, models = locus.gene, {"exons": gene_exons(locus.events, introns, annotated)}
        below = {key for key in counts if len(key) == 1 and any(_skips(key[0], other) for other in introns)}
    exons = sorted({exon for model in models.values() for exon in model})
    colors, is_umi = group_colors(data, groupby), resolve.is_umi(adata)

    size = (np.clip(4 + 0.55 * len(introns), 6.5, 24), 1.9 + (0.8 if locus.gene is None else 1.1) * len(notes))
    with canvas(ax, show, size=size) as ax:
        _set_genome_axis(ax, exons, locus.strand, compress)
        for at, name in enumerate(grouping.names):
            _draw_exons(ax, exons, -at, colors[name])
            _draw_arcs(ax, {key: each[at] for key, each in counts.items()}, below, -at, colors[name], is_umi)
            ax.text(1.01, -at, notes[at], transform=ax.get_yaxis_transform(), va="center", fontsize="small")
        rows = 0.25 - len(notes) - _MODEL_ROW * np.arange(len(models))
        for y, model in zip(rows, models.values(), strict=True):
            _draw_exons(ax, model, y, INK)
        ax.set_yticks([*-np.arange(len(notes)), *rows], [*grouping.names, *models])
        ax.set_ylim(rows[-1] - 0.2, 0.55)
        _mark_splice_sites(ax, [site for start, end in introns for site in (start - 1, end + 1)])
        caption = [locus.chrom, _STRANDS.get(locus.strand, "strand unknown")]
        caption += ["introns shortened"] * compress + ["counts are UMIs"] * is_umi
        if any(len(key) > 1 for key in counts):
            caption.append("dashed pairs share a count")
        if n_hidden := len(reads.counts) - len(counts):
            caption.append(f"rare junctions hidden: {n_hidden}")
        ax.set_xlabel(fill("; ".join(caption), int(15 * ax.bbox.width / ax.figure.dpi) + 1), fontsize="small")
        ax.set_title(title, fontsize="medium")
        ax.spines[["top", "left", "right"]].set_visible(False)
        ax.tick_params(axis="y", length=0)
        ax.grid(False)
    return ax


def _without_rare(counts: dict[Isoform, np.ndarray], locus: Locus, min_share: float) -> dict[Isoform, np.ndarray]:
    in_events = {intron for event in locus.events for intron in event.inclusion + event.exclusion}
    floor = min_share * np.max(list(counts.values()), axis=0).clip(min=1)
    kept = {key: each for key, each in counts.items() if key[0] in in_events or (each >= floor).any()}
    return kept or counts


def _skips(intron: tuple[int, int], other: tuple[int, int]) -> bool:
    return intron != other and intron[0] <= other[0] and other[1] <= intron[1]


def _set_genome_axis(ax: Axes, exons: list[Exon], strand: str, compress: bool) -> None:
    forward, inverse = shortened_axis(exons, compress)
    ax.set_xscale("function", functions=(forward, inverse))
    first, last = forward([exons[0].start, max(exon.end for exon in exons)])
    limits = inverse([first - 0.02 * (last - first), last + 0.02 * (last - first)])
    ax.set_xlim(*(limits[::-1] if strand == "-" else limits))


def _across(ax: Axes, bases: Iterable[float]) -> np.ndarray:
    """Return how far across the axes each coordinate is drawn, from 0 to 1."""
    points = [(base, 0) for base in bases]
    return (ax.get_xaxis_transform() - ax.transAxes).transform(points)[:, 0]


def _draw_exons(ax: Axes, exons: list[Exon], y: float, color: str) -> None:
    from matplotlib.colors import to_rgb

    ax.plot([exons[0].start, exons[-1].end], [y, y], color="#aaaaaa", linewidth=0.7, zorder=1)
    pale = tuple(0.6 + 0.4 * np.array(to_rgb(color)))
    for is_known, shade in ((False, pale), (True, to_rgb(color))):
        spans = [(exon.start - 0.5, exon.end - exon.start + 1) for exon in exons if exon.is_known == is_known]
        # The outline keeps an exon of a few bases visible.
        ax.broken_barh(spans, (y - _EXON_HEIGHT / 2, _EXON_HEIGHT), color=shade, linewidth=0.6, zorder=3)


class _Arc(NamedTuple):
    side: int
    left: float
    right: float
    label_place: float
    label_width: float


def _clashes(arc: _Arc, level: int, levels: dict[_Arc, int]) -> tuple[int, int]:
    """Count the labels that an arc's own would cover at a level, and the arcs that it would run along."""
    others = [other for other, at in levels.items() if at == level and other.side == arc.side]
    return (
        sum(abs(other.label_place - arc.label_place) < (other.label_width + arc.label_width) / 2 for other in others),
        sum(other.left < arc.right and arc.left < other.right for other in others),
    )


def _draw_arcs(ax: Axes, counts: dict[Isoform, int], below: set[Isoform], y: float, color: str, is_umi: bool) -> None:
    scale, turn = ax.xaxis.get_transform(), np.linspace(0, np.pi, 41)
    per_junction = {key: count / (1 if is_umi else len(key)) for key, count in counts.items()}
    largest, inches = max(1, *per_junction.values()), ax.bbox.width / ax.figure.dpi
    levels: dict[_Arc, int] = {}
    for key in sorted(counts, key=lambda key: key[-1][1] - key[0][0]):
        ends = scale.transform(np.ravel(key) + np.tile([-0.5, 0.5], len(key))).reshape(-1, 2)
        middle = scale.inverted().transform(np.median(ends, keepdims=True)[0])[0]
        text = f"{counts[key]:,}"
        if len(key) > 1:
            text += " molecules" if is_umi else " in total"
        side, place = -1 if key in below else 1, _across(ax, [middle])[0] * inches
        arc = _Arc(side, ends.min(), ends.max(), place, 0.075 * len(text) + 0.06)
        levels[arc] = min((1, 2, 3), key=lambda level: _clashes(arc, level, levels))
        height = side * (0.11 + 0.115 * levels[arc])
        for left, right in ends:
            ax.plot(
                scale.inverted().transform(left + (right - left) * (1 - np.cos(turn)) / 2),
                y + height * np.sin(turn),
                color=color if counts[key] else "#aaaaaa",
                linewidth=0.6 + 3.4 * per_junction[key] / largest,
                linestyle=":" if not counts[key] else "-" if len(key) == 1 else (0, (3, 1)),
                solid_capstyle="butt",
                zorder=2,
            )
        box = {"facecolor": "white", "linewidth": 0, "pad": 0.8}
        ax.text(middle, y + height, text, ha="center", va="center", fontsize="x-small", bbox=box, in_layout=False)


def _mark_splice_sites(ax: Axes, sites: list[int]) -> None:
    """Put ticks on the exons' edge bases, as many as fit."""
    sites = sorted(set(sites))
    kept = [sites[at] for at in spaced(_across(ax, sites) * ax.bbox.width / ax.figure.dpi, 0.24)]
    labels = [f"{site:,}" for site in kept]
    ax.set_xticks(kept, labels, rotation=45, ha="right", rotation_mode="anchor", fontsize="x-small")
