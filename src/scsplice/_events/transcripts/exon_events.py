"""The events that short reads would show, counted from whole transcripts with each molecule once."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import columns, keys
from scsplice._events import loci, support
from scsplice._events.axis import SPAN, numbered, on_axis, positions
from scsplice._events.counting import junction_totals, matched_columns
from scsplice._events.discovery import find_choices
from scsplice._events.gene_models import GeneModels, gene_models
from scsplice._events.members import EXCLUSION, INCLUSION, SIZES, Events, described, listed
from scsplice._events.transcripts.counts import gene_numbers, ones_at, sums
from scsplice._events.transcripts.models import EXONS, GENE, exons_of, has_model, introns_between
from scsplice._events.transcripts.usage import Rows

_ENTRIES_AT_ONCE = 30_000_000
_NAMES = ["chrom", "strand", keys.GENE_ID, keys.TRANSCRIPT_ID]
_ANNOTATION = [*SPAN, *_NAMES, keys.GENE_NAME, "gene_biotype", "transcript_biotype"]


def junctions_of(var: pd.DataFrame, contigs: pd.Series) -> tuple[pd.DataFrame, sparse.csc_matrix]:
    """Return the distinct introns of transcripts, on the axis, and the transcripts x introns matrix of their uses."""
    introns = introns_between(exons_of(var))
    spans = on_axis(introns, contigs)
    first = positions(spans["start"], spans["end"], spans)
    distinct = spans.iloc[np.unique(first)].reset_index(drop=True)
    return distinct, ones_at(introns["transcript"], numbered(first), len(var), len(distinct))


class Spliced(NamedTuple):
    """Transcripts as their junctions. `seen` are those with reads, as `support.judge` takes them."""

    var: pd.DataFrame
    reads: np.ndarray
    contigs: pd.Series
    spans: pd.DataFrame
    uses: sparse.csc_matrix
    seen: pd.DataFrame

    @classmethod
    def of(cls, counts: Any, var: pd.DataFrame, totals: pd.DataFrame, contigs: pd.Series) -> Spliced:
        """Add up the junctions of transcripts that have these `totals`."""
        spans, uses = junctions_of(var, contigs)
        seen = spans.assign(**_junction_totals(counts, uses, totals["cells"].to_numpy()), removed=False)
        return cls(var, totals["reads"].to_numpy(), contigs, spans, uses, seen[seen["reads"] > 0])

    def rows(self, events: Events, reference: GeneModels | None) -> Rows:
        """Say which transcripts count for each event. Its gene is that of the commonest, where it has none."""
        included, excluded = (_carriers(events, isoform, self.spans, self.uses) for isoform in (INCLUSION, EXCLUSION))
        leading = np.ravel((included + excluded).multiply(1 + self.reads[:, None]).tocsc().argmax(axis=0))
        table = listed(events, self.contigs).assign(**dict.fromkeys(SIZES, 1))
        is_carried = np.diff((included + excluded).indptr)[:, None] > 0
        genes = self.var.reindex(columns=GENE).to_numpy(object)[leading]
        table[GENE] = np.where(is_carried, genes, table.reindex(columns=GENE).to_numpy(object))
        member_reads = loci.member_reads(events, self.seen)
        table[keys.LOCUS] = np.asarray(loci.locus_names(events, member_reads, self.contigs), object)
        if reference is not None:
            table[keys.NOVEL] = loci.is_novel(events, member_reads, reference.introns)
        return Rows(table, included, excluded)


def has_introns(var: pd.DataFrame) -> bool:
    """Tell whether any transcript is known to be spliced, on a known strand."""
    models = var[has_model(var)].reindex(columns=[EXONS, "strand"])
    return any("," in exons for exons in models.loc[models["strand"].isin(["+", "-"]), EXONS])


def find_exon_events(
    spliced: Spliced,
    annotated: pd.DataFrame | None,
    *,
    kinds: list[str],
    min_cells: int,
    min_reads: int | None,
    max_exon_length: int,
) -> Events:
    """Find the events among the junctions, going by the transcripts' own exons and by those of an annotation."""
    seen, exons = spliced.seen, exons_of(spliced.var)
    seen = seen.assign(enough=(seen["cells"] >= min_cells) & (seen["reads"] >= (min_reads or 1)))
    owners = {keys.GENE_ID: gene_numbers(spliced.var)[exons["transcript"]], keys.TRANSCRIPT_ID: exons["transcript"]}
    tables = [each.reindex(columns=_ANNOTATION[:6]) for each in (exons.assign(**owners), annotated) if each is not None]
    rows = pd.concat([each.astype(dict.fromkeys(_NAMES, object)) for each in tables], ignore_index=True)
    rows = rows.astype(dict.fromkeys(_NAMES, "category")).reindex(columns=_ANNOTATION)
    models = gene_models(rows, spliced.contigs, "The transcripts' annotation")
    junctions, _ = support.without_dense_loci(support.judge(seen, models.introns, shared_support=min_reads is None))
    events = described(find_choices(junctions, models, kinds, max_exon_length, min_cells), spliced.contigs)
    is_kept = ~events.table.index.duplicated()
    for isoform in (INCLUSION, EXCLUSION):
        is_kept &= _carriers(events, isoform, spliced.spans, spliced.uses).T @ spliced.reads > 0
    kept = np.flatnonzero(is_kept)
    return events.keep(kept[np.argsort(events.table["exon_start"].to_numpy()[kept], kind="stable")])


def _junction_totals(counts: Any, uses: sparse.csc_matrix, cells: np.ndarray) -> pd.DataFrame:
    """Add up the junctions a few at a time, and those of the same transcripts once: all would outgrow the counts."""
    digests = uses.T @ np.random.default_rng(0).integers(1 << 40, size=uses.shape[0])
    _, first, alike = np.unique(digests, return_index=True, return_inverse=True)
    distinct = uses[:, np.sort(first)]  # In the order of the transcripts, as a lazy store has them
    parts = [
        junction_totals(sums(counts, distinct[:, run])) for run in columns.runs(distinct.T @ cells, _ENTRIES_AT_ONCE)
    ]
    return pd.concat(parts).iloc[numbered(first)[alike]].reset_index(drop=True)


def _carriers(events: Events, isoform: int, spans: pd.DataFrame, uses: sparse.csc_matrix) -> sparse.csc_matrix:
    """Flag the transcripts that have an isoform whole. One that starts or ends inside the event has neither."""
    members = events.members[events.members["isoform"] == isoform]
    n_events, found = len(events.table), matched_columns(members, spans)
    n_ranks = np.bincount(members["event"][members["main"]], minlength=n_events)
    matches = sparse.csc_matrix((uses.shape[0], n_events), dtype=np.int32)
    for _, own in found.groupby("rank"):
        matches += (uses @ ones_at(own["column"], own["event"], len(spans), n_events)).sign()
    matches = matches.tocoo()
    whole = matches.data == n_ranks[matches.col]
    return ones_at(matches.row[whole], matches.col[whole], *matches.shape)
