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
from scsplice._core.event_labels import labels_of
from scsplice._core.messages import check_range
from scsplice._core.resolve import Data
from scsplice._math.summaries import summarise
from scsplice.pl._canvas import canvas, spaced
from scsplice.pl._colors import INK, group_colors
from scsplice.pl._labels import event_labels
from scsplice.pl._sashimi.arcs import across, draw_arcs
from scsplice.pl._sashimi.exons import Exon, annotated_exons, gene_exons, isoform_exons, shortened_axis
from scsplice.pl._sashimi.locus import BOTH_STRANDS, Isoform, count_reads, find_locus
from scsplice.pl._sashimi.of_transcripts import with_gene_junctions
from scsplice.pl._sashimi.retention import draw_crossings, is_crossing, with_boundaries
from scsplice.pl._selection import chosen_groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STRANDS = {"+": "plus strand, 5' to 3'", "-": "minus strand, 5' to 3'", BOTH_STRANDS: "both strands"}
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
    junctions are above the exons, its exclusion junctions below, and the others of its locus grey.
    Widths compare arcs within a group. A retained intron has a post with the count of each of its boundaries.

    Without the `junctions` modality, the reads of an isoform's two junctions cannot be told apart. Their arcs
    are then dashed and share one count. A pale exon has an end that neither junctions nor `annotation` fix.

    Parameters
    ----------
    {data}
    event_or_gene
        An event's id or label, a gene's name or id for all of its junctions, or a region for those within it, such as
        ``'chr9:59,670,000-59,680,000'``. Add ``:+`` or ``:-`` for one strand.
    {groupby}
    annotation
        GTF or GFF3 file, which gives flanking exons their real length.
    mask
        Boolean layer. Only the cells in it count: for a gene, those in it for at least one event.
    groups
        Show only these groups, in this order.
    min_share
        Hide the junctions that, in every group, stay below this share of the largest junction that they
        overlap. An event's main junctions are always drawn.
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
    if " " in event_or_gene and len(labelled := adata.var_names[labels_of(adata.var) == event_or_gene]):
        event_or_gene = labelled[0]
    counted, name = with_gene_junctions(data, event_or_gene)
    counted = with_boundaries(counted, name)
    locus = find_locus(counted, name)
    reads = count_reads(counted, locus, grouping, mask)
    crossings = {key: reads.counts.pop(key) for key in list(reads.counts) if is_crossing(key)}
    common = _without_rare(reads.counts, min_share)
    main = () if locus.gene else locus.events[0].inclusion + locus.events[0].exclusion
    counts = {key: each for key, each in reads.counts.items() if key in common or key[0] in main}
    crossings = {key: each for key, each in crossings.items() if key[0] in main}
    introns = sorted({intron for isoform in counts for intron in isoform})
    annotated = annotated_exons(annotation, locus, introns)
    notes = [f"n={n_cells:,}" for n_cells in reads.n_cells]
    if locus.gene is None:
        event, title = locus.events[0], event_labels(adata, locus.positions)[0]
        models = dict(zip(("inclusion", "exclusion"), isoform_exons(event, introns, annotated), strict=True))
        events, below = [event] * (event.kind != "RI"), {key for key in counts if key[0] not in event.counted[0]}
        colored = [key for key in counts if key[0] in event.counted[0] + event.counted[1]]
        observations = Observations(adata, mask=mask, events=locus.positions)
        summary = observations.map(lambda block: summarise(block, grouping.codes, len(notes)), "Mean Psi")
        pairs = zip(summary.n_cells[0], summary.mean(summary.psi_sum)[0], strict=True)
        notes = [f"n={n_cells:,}\nmean Psi {mean:.2f}" if n_cells else "no data" for n_cells, mean in pairs]
    else:
        events = [event for event in locus.events if set(event.inclusion + event.exclusion) <= set(introns)]
        title, models = locus.gene, {"exons": gene_exons(events, introns, annotated)}
        below = {key for key in counts if len(key) == 1 and any(_skips(key[0], other) for other in introns)}
        colored = list(counts)
    exons = gene_exons(events, introns, annotated)
    colors, is_umi = group_colors(data, groupby), resolve.is_umi(adata)

    size = (np.clip(4 + 0.55 * len(introns), 6.5, 24), 1.9 + (0.8 if locus.gene is None else 1.1) * len(notes))
    with canvas(ax, show, size=size) as ax:
        set_genome_axis(ax, exons, locus.strand, compress)
        has_room = True
        for at, name in enumerate(grouping.names):
            _draw_exons(ax, exons, -at, colors[name])
            own = {key: each[at] for key, each in counts.items()}
            largest = max(each[at] / len(key) for key, each in (counts | crossings).items())
            has_room &= draw_arcs(ax, own, largest, below, -at, dict.fromkeys(colored, colors[name]))
            draw_crossings(ax, {key: each[at] for key, each in crossings.items()}, largest, -at, colors[name])
            ax.text(1.01, -at, notes[at], transform=ax.get_yaxis_transform(), va="center", fontsize="small")
        rows = 0.25 - len(notes) - _MODEL_ROW * np.arange(len(models))
        for y, model in zip(rows, models.values(), strict=True):
            _draw_exons(ax, model, y, INK)
        ax.set_yticks([*-np.arange(len(notes)), *rows], [*grouping.names, *models])
        ax.set_ylim(rows[-1] - 0.2, 0.55)
        _mark_splice_sites(ax, [site for start, end in introns for site in (start - 1, end + 1)])
        caption = [locus.chrom, STRANDS.get(locus.strand, "strand unknown")]
        caption += ["introns shortened"] * compress + ["counts are UMIs"] * is_umi
        caption += ["posts count unspliced boundaries, pre-mRNA included"] * bool(crossings)
        caption += ["crowded counts left out"] * (not has_room)
        caption += ["grey junctions count for other events"] * (len(colored) < len(counts))
        if not reads.by_junction and any(
            sum(map(len, each.counted)) > len(each.inclusion + each.exclusion) for each in events
        ):
            caption.append("counts are those of whole isoforms")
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


def set_genome_axis(ax: Axes, exons: list[Exon], strand: str, compress: bool) -> None:
    """Fit the x axis to ordered exons, with transcription from left to right."""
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
