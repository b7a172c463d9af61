"""Lay out exons from the introns between them, on an axis that shortens the introns."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from os import PathLike
from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core.messages import some, warn
from scsplice._events.contigs import standard_contigs
from scsplice.io._annotation import read_annotation
from scsplice.pl._sashimi.locus import Event, Intron, Locus
from scsplice.pl._sashimi.region import as_region

# Junctions fix only one end of a flanking exon. Unless it is annotated, it is drawn pale and this long.
_STUB = 150


class Exon(NamedTuple):
    """First and last base. `is_known` is false where one of them is only a place to stop drawing."""

    start: int
    end: int
    is_known: bool


def annotated_exons(path: str | PathLike[str] | None, locus: Locus, introns: list[Intron]) -> pd.DataFrame:
    """Return `start`, `end` and `in_gene` for each transcript's exons on the locus's contig and strand."""
    if path is None:
        return pd.DataFrame({"start": [], "end": [], "in_gene": np.empty(0, bool)})
    exons = read_annotation(path)
    on_contig = standard_contigs(exons["chrom"]) == standard_contigs([locus.chrom])[0]
    if not on_contig.any():
        raise ValueError(
            f"{path} has no exon on {locus.chrom!r}, only on {some(exons['chrom'].unique())}. "
            "Give the annotation of the genome that the reads were aligned to."
        )
    exons = exons[on_contig & ((exons["strand"] == locus.strand) | (locus.strand not in ("+", "-")))]
    starts, ends = np.transpose(introns)
    if not (exons["end"].isin(starts - 1) | exons["start"].isin(ends + 1)).any():
        warn(f"No exon in {path} borders these junctions, so it is not used. Is it of the same genome build?")
        exons = exons[:0]
    region, in_gene = as_region(locus.gene or ""), exons[["gene_name", "gene_id"]].isin([locus.gene or ""]).any(axis=1)
    return exons[["start", "end"]].assign(in_gene=in_gene if region is None else region.holds(exons))


def isoform_exons(event: Event, introns: list[Intron], annotated: pd.DataFrame) -> list[list[Exon]]:
    """Return the exons of the including isoform, and those of the excluding one."""
    if event.kind == "RI":
        ((start, end),) = event.exclusion
        first, last = flank(start - 1, -1, introns, annotated), flank(end + 1, 1, introns, annotated)
        return [[first, Exon(start, end, True), last], [first, last]]
    isoforms = (event.inclusion, event.exclusion)
    lefts, rights = [isoform[0][0] - 1 for isoform in isoforms], [isoform[-1][1] + 1 for isoform in isoforms]
    models = []
    for isoform, left, right in zip(isoforms, lefts, rights, strict=True):
        exons = [Exon(before[1] + 1, after[0] - 1, True) for before, after in pairwise(isoform)]
        for site, outer, side in ((left, min(lefts), -1), (right, max(rights), 1)):
            if site == outer:
                exons.append(flank(site, side, introns, annotated))
            elif event.kind in ("A5SS", "A3SS"):  # One exon, which this isoform extends
                shorter = flank(outer, side, introns, annotated)
                exons += [shorter, Exon(*_ordered(outer - side, site), True)]
            else:  # Another first or last exon, which must not run into the distal one
                exons.append(flank(site, side, introns, annotated, min(_STUB, abs(site - outer) // 2)))
        models.append(sorted(exons))
    return models


def gene_exons(events: list[Event], introns: list[Intron], annotated: pd.DataFrame) -> list[Exon]:
    """Return the exons of the events, those beside the other introns, and the annotated ones that lie apart."""
    exons = {exon for event in events for model in isoform_exons(event, introns, annotated) for exon in model}
    starts, ends = {exon.start for exon in exons}, {exon.end for exon in exons}
    exons |= {flank(start - 1, -1, introns, annotated) for start, _ in introns if start - 1 not in ends}
    exons |= {flank(end + 1, 1, introns, annotated) for _, end in introns if end + 1 not in starts}
    for start, end in annotated.loc[annotated["in_gene"], ["start", "end"]].value_counts().index:
        if not any(exon.start <= end and start <= exon.end for exon in exons):
            exons.add(Exon(start, end, True))
    return sorted(exons)


def flank(site: int, side: int, introns: list[Intron], annotated: pd.DataFrame, length: int = _STUB) -> Exon:
    """Return the exon that reaches from a splice site to the left (`side` -1) or to the right (1)."""
    near, far = ("end", "start") if side < 0 else ("start", "end")
    if len(ends := annotated.loc[annotated[near] == site, far]):
        commonest = ends.mode()  # Of the transcripts' versions; ties go to the shortest.
        return Exon(*_ordered(site, int(commonest.max() if side < 0 else commonest.min())), True)
    others = (end + 1 if side < 0 else start - 1 for start, end in introns)
    reach = min([max(length - 1, 0), *(gap for other in others if (gap := (other - site) * side) >= 0)])
    return Exon(*_ordered(site, site + side * reach), False)


def _ordered(first: int, second: int) -> tuple[int, int]:
    return min(first, second), max(first, second)


def shortened_axis(exons: Iterable[Exon], compress: bool) -> tuple[Callable, Callable]:
    """Return the map from genome to drawing, and its inverse. Long introns, and very long exons, shrink."""
    spans = np.array([(exon.start - 0.5, exon.end + 0.5) for exon in exons])
    knots = np.unique(spans)
    lengths, middles = np.diff(knots), (knots[1:] + knots[:-1]) / 2
    if compress:
        is_exonic = ((spans[:, :1] < middles) & (middles < spans[:, 1:])).any(axis=0)
        full = np.where(is_exonic, 300, 100)
        lengths = np.where(lengths > full, full + 60 * np.log(lengths / full), lengths).clip(max=lengths)
    drawn = np.concatenate([[0], np.cumsum(lengths)])
    # Far knots continue the axis at full scale on both sides.
    knots, drawn = (np.concatenate([[each[0] - 1e9], each, [each[-1] + 1e9]]) for each in (knots, drawn))
    return partial(np.interp, xp=knots, fp=drawn), partial(np.interp, xp=drawn, fp=knots)
