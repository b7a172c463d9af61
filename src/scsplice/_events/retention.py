"""Retained introns as events: the boundaries are their inclusion, and the junction is their exclusion."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys
from scsplice._core.columns import by_column
from scsplice._core.resolve import is_of_type
from scsplice._events.axis import SPAN, largest_of, numbered, on_axis, on_strand, positions, strand_of
from scsplice._events.boundaries import PRIMING, boundaries_of
from scsplice._events.contigs import MINUS, PLUS, UNKNOWN
from scsplice._events.counting import junction_totals
from scsplice._events.gene_models import GeneModels
from scsplice._events.members import EXCLUSION, INCLUSION, MEMBER, Events
from scsplice._events.support import RARE
from scsplice._math.overlaps import points_within

_PLACE = ["chrom", *SPAN, "strand"]
NEEDS_BOUNDARIES = (
    "Intron retention needs the reads that cross exon-intron boundaries, which only alignments have. "
    "Read BAM files with `sp.io.read_bam(path, annotation=gtf, retention=True)`."
)


def is_intron(var: pd.DataFrame) -> np.ndarray:
    """Flag the events that are retained introns."""
    return is_of_type(var, "RI")


def is_boundary(members: pd.DataFrame, var: pd.DataFrame) -> np.ndarray:
    """Flag the members of events that are boundaries, and so no junctions."""
    return is_intron(var)[members["event"]] & (members["isoform"] == INCLUSION).to_numpy()


def has_boundaries(events: Events, boundaries: pd.DataFrame) -> np.ndarray:
    """Flag the events that need no boundary besides these."""
    members = events.members
    lacks = is_boundary(members, events.table)
    lacks[lacks] = positions(members["start"][lacks], members["end"][lacks], boundaries) < 0
    return ~events.have(lacks)


def with_strands(junctions: pd.DataFrame, boundaries: pd.DataFrame) -> pd.DataFrame:
    """Give junctions of unknown strand that of a boundary at their ends."""
    strand = strand_of(junctions["start"])
    for side in (PLUS, MINUS):
        for ends in boundaries_of(on_strand(junctions, side)):
            strand[(strand == UNKNOWN) & (positions(ends["start"], ends["end"], boundaries) >= 0)] = side
    return on_strand(junctions, strand)


def by_kind(adata: AnnData) -> list[np.ndarray]:
    """Return the positions of the exons' events, and those of retained introns. A kind without rows is left out."""
    flags = is_intron(adata.var)
    return [np.flatnonzero(own) for own in (~flags, flags) if own.any()] or [np.empty(0, np.int64)]


def main_introns(junctions: pd.DataFrame) -> pd.DataFrame:
    """Return the junctions that are common at both of their sites, and pass over no other that is."""
    common = _common(junctions)
    shortest = [common.groupby("start")["end"].transform("min"), common.groupby("end")["start"].transform("max")]
    return common[(common["end"] == shortest[0]) & (common["start"] == shortest[1])]


def _common(junctions: pd.DataFrame) -> pd.DataFrame:
    reads = junctions["reads"].to_numpy()
    strongest = np.maximum(*(largest_of(numbered(junctions[side]), reads) for side in SPAN))
    return junctions[(reads > 0) & (reads >= RARE * strongest)]


def retained_introns(introns: pd.DataFrame) -> Events:
    """Make an event of each intron, from both of its boundaries and its own junction."""
    spans, event = introns[SPAN].reset_index(drop=True), np.arange(len(introns))
    table = spans.assign(exon_start=spans["start"], exon_end=spans["end"], type="RI", suffix="")
    members = [side.assign(isoform=INCLUSION, rank=rank) for rank, side in enumerate(boundaries_of(spans))]
    members.append(spans.assign(isoform=EXCLUSION, rank=0))
    members = [each.assign(event=event, main=True) for each in members]
    return Events(table.assign(**{keys.ALL_JUNCTIONS: False}), pd.concat(members, ignore_index=True)[MEMBER])


def measured(events: Events, junctions: pd.DataFrame, boundaries: pd.DataFrame) -> tuple[np.ndarray, Events]:
    """Fit `RI` events to the data, and flag those events that can be counted. Other types pass unchanged.

    A boundary that was not counted is dropped. The common junctions at an intron's sites join its own, or the skipping
    of a neighbouring exon would pass for retention.
    """
    table, members = events
    is_own = is_intron(table)
    in_own, is_side = is_own[members["event"]], is_boundary(members, table)
    is_counted = is_side & (positions(members["start"], members["end"], boundaries) >= 0)
    n_counted = np.bincount(members["event"][is_counted], minlength=len(table))
    sides = members[is_counted]
    sides = sides.assign(rank=sides["rank"] * (n_counted[sides["event"]] > 1))
    introns, common = members[in_own & ~is_side & members["main"]], _common(junctions)[SPAN]
    rivals = [introns.drop(columns=SPAN[1 - at]).merge(common, on=SPAN[at]).assign(main=False) for at in range(2)]
    spliced = pd.concat([introns, *rivals]).drop_duplicates(["event", *SPAN])
    members = pd.concat([members[~in_own], sides, spliced], ignore_index=True)[MEMBER]
    return ~is_own | (n_counted > 0), Events(table, members)


def measurable_introns(junctions: pd.DataFrame, boundaries: pd.DataFrame) -> Events:
    """Return an event for each main intron that has a counted boundary."""
    is_counted, events = measured(retained_introns(main_introns(junctions)), junctions, boundaries)
    return events.keep(is_counted)


def find_retention(junctions: pd.DataFrame, boundaries: AnnData, contigs: pd.Series, min_cells: int) -> Events:
    """Return the introns whose junction has `enough` support, and that `min_cells` cells show unspliced."""
    spans = on_axis(boundaries.var, contigs)
    events = measurable_introns(junctions, spans)
    is_enough = junctions["enough"].to_numpy()[positions(events.table["start"], events.table["end"], junctions)]
    cells = junction_totals(by_column(boundaries.X))["cells"].to_numpy()
    n_cells = _of_boundaries(events, boundaries.var[_PLACE].assign(cells=cells), contigs, "sum")["cells"]
    return events.keep(is_enough & (n_cells >= min_cells).to_numpy())


def _of_boundaries(events: Events, values: pd.DataFrame, contigs: pd.Series, how: str) -> pd.DataFrame:
    """Aggregate columns of a table of boundaries over each event's own. Events that have none get NaN."""
    members = events.members[events.members["isoform"] == INCLUSION]
    found = positions(members["start"], members["end"], on_axis(values, contigs))
    rows = values.drop(columns=_PLACE).iloc[found[found >= 0]]
    return rows.groupby(members["event"].to_numpy()[found >= 0]).agg(how).reindex(range(len(events.table)))


def with_marks(
    var: pd.DataFrame, events: Events, counted: AnnData | None, contigs: pd.Series, models: GeneModels | None
) -> pd.DataFrame:
    """Give the `RI` rows their boundaries' gene and priming, and call those `novel` that no annotated exon spans."""
    is_own = is_intron(var)
    if counted is None or not is_own.any():
        return var
    boundaries = counted.var
    genes = _of_boundaries(events, boundaries[[*_PLACE, keys.GENE_ID, keys.GENE_NAME]], contigs, "first")
    for name, values in genes.astype(object).items():
        known = var[name].to_numpy(object) if name in var else np.full(len(var), None)
        var = var.assign(**{name: np.where(is_own & pd.isna(known), values, known)})
    if PRIMING in boundaries:
        is_primed = _of_boundaries(events, boundaries[[*_PLACE, PRIMING]], contigs, "any")[PRIMING].isin([True])
        var = var.assign(**{PRIMING: is_primed.to_numpy() & is_own})
    if models is not None:
        members = events.members
        introns = members[is_own[members["event"]] & (members["isoform"] == EXCLUSION) & members["main"]]
        exons = models.exons[SPAN].drop_duplicates()
        exon, intron = points_within(
            exons["start"].to_numpy() + 1, exons["end"].to_numpy(), introns["start"].to_numpy()
        )
        spanned = introns["event"].to_numpy()[intron[exons["end"].to_numpy()[exon] > introns["end"].to_numpy()[intron]]]
        var = var.assign(**{keys.NOVEL: np.where(is_own, ~np.isin(np.arange(len(var)), spanned), var[keys.NOVEL])})
    return var
