"""Draw a track of arcs for each group, above the exons."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_range
from scsplice._core.resolve import Data
from scsplice._math.summaries import summarise
from scsplice.pl._canvas import canvas, spaced
from scsplice.pl._colors import INK, group_colors
from scsplice.pl._labels import event_labels
from scsplice.pl._sashimi._arcs import across, draw_arcs
from scsplice.pl._sashimi._exons import Exon, annotated_exons, gene_exons, isoform_exons, shortened_axis
from scsplice.pl._sashimi._locus import Isoform, count_reads, find_locus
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
        For a gene, hide the junctions that, in every group, stay below this share of the largest junction
        that they overlap.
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
    check_range("min_share", min_share, 0, 1)
    adata, grouping = resolve.splicing(data), chosen_groups(data, groupby, groups)
    if len(grouping.names) > _MOST_GROUPS:
        raise ValueError(f"{len(grouping.names):,} groups are more than the {_MOST_GROUPS} that fit. Pass `groups`.")
    locus = find_locus(data, event_or_gene)
    reads = count_reads(data, locus, grouping, mask)
    counts = reads.counts if locus.gene is None else _without_rare(reads.counts, min_share)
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
        events = [event for event in locus.events if set(event.inclusion + event.exclusion) <= set(introns)]
        title, models = locus.gene, {"exons": gene_exons(events, introns, annotated)}
        below = {key for key in counts if len(key) == 1 and any(_skips(key[0], other) for other in introns)}
    exons = sorted({exon for model in models.values() for exon in model})
    colors, is_umi = group_colors(data, groupby), resolve.is_umi(adata)

    size = (np.clip(4 + 0.55 * len(introns), 6.5, 24), 1.9 + (0.8 if locus.gene is None else 1.1) * len(notes))
    with canvas(ax, show, size=size) as ax:
        _set_genome_axis(ax, exons, locus.strand, compress)
        has_room = True
        for at, name in enumerate(grouping.names):
            _draw_exons(ax, exons, -at, colors[name])
            own = {key: each[at] for key, each in counts.items()}
            has_room &= draw_arcs(ax, own, below, -at, colors[name], is_umi)
            ax.text(1.01, -at, notes[at], transform=ax.get_yaxis_transform(), va="center", fontsize="small")
        rows = 0.25 - len(notes) - _MODEL_ROW * np.arange(len(models))
        for y, model in zip(rows, models.values(), strict=True):
            _draw_exons(ax, model, y, INK)
        ax.set_yticks([*-np.arange(len(notes)), *rows], [*grouping.names, *models])
        ax.set_ylim(rows[-1] - 0.2, 0.55)
        _mark_splice_sites(ax, [site for start, end in introns for site in (start - 1, end + 1)])
        caption = [locus.chrom, _STRANDS.get(locus.strand, "strand unknown")]
        caption += ["introns shortened"] * compress + ["counts are UMIs"] * is_umi
        caption += ["crowded counts left out"] * (not has_room)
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


def _without_rare(counts: dict[Isoform, np.ndarray], min_share: float) -> dict[Isoform, np.ndarray]:
    """Judge junctions against those that they overlap, since coverage varies along a gene."""
    reads, (starts, ends) = np.array(list(counts.values())), np.transpose([(key[0][0], key[-1][1]) for key in counts])
    kept = {}
    for (key, own), start, end in zip(counts.items(), starts, ends, strict=True):
        largest = reads[(starts <= end) & (start <= ends)].max(axis=0)
        if (own >= min_share * largest.clip(min=1)).any():
            kept[key] = own
    return kept or counts


def _skips(intron: tuple[int, int], other: tuple[int, int]) -> bool:
    return intron != other and intron[0] <= other[0] and other[1] <= intron[1]


def _set_genome_axis(ax: Axes, exons: list[Exon], strand: str, compress: bool) -> None:
    forward, inverse = shortened_axis(exons, compress)
    ax.set_xscale("function", functions=(forward, inverse))
    first, last = forward([exons[0].start, max(exon.end for exon in exons)])
    limits = inverse([first - 0.02 * (last - first), last + 0.02 * (last - first)])
    ax.set_xlim(*(limits[::-1] if strand == "-" else limits))


def _draw_exons(ax: Axes, exons: list[Exon], y: float, color: str) -> None:
    from matplotlib.colors import to_rgb

    ax.plot([exons[0].start, exons[-1].end], [y, y], color="#aaaaaa", linewidth=0.7, zorder=1)
    pale = tuple(0.6 + 0.4 * np.array(to_rgb(color)))
    for is_known, shade in ((False, pale), (True, to_rgb(color))):
        spans = [(exon.start - 0.5, exon.end - exon.start + 1) for exon in exons if exon.is_known == is_known]
        # The outline keeps an exon of a few bases visible.
        ax.broken_barh(spans, (y - _EXON_HEIGHT / 2, _EXON_HEIGHT), color=shade, linewidth=0.6, zorder=3)


def _mark_splice_sites(ax: Axes, sites: list[int]) -> None:
    """Put ticks on the exons' edge bases, as many as fit."""
    sites = sorted(set(sites))
    kept = [sites[at] for at in spaced(across(ax, sites), 0.24)]
    labels = [f"{site:,}" for site in kept]
    ax.set_xticks(kept, labels, rotation=45, ha="right", rotation_mode="anchor", fontsize="x-small")
