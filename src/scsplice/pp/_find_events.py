"""Assemble splicing events from junctions."""

from collections.abc import Iterable
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd
from mudata import MuData

from scsplice._core import keys, resolve, store
from scsplice._core.container import set_modality
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice, check_range, logger, some
from scsplice._events import gene_models, loci, retention, support
from scsplice._events.axis import contig_names, off_axis, positions
from scsplice._events.contigs import standard_contigs
from scsplice._events.counting import count_events
from scsplice._events.discovery import NO_SPANS, find_choices
from scsplice._events.gene_models import GeneModels
from scsplice._events.ids import junction_ids
from scsplice._events.members import Events, described, stacked
from scsplice._events.source import on_sense_strand, source_of, update_junctions
from scsplice._events.trios import find_trios
from scsplice.io._annotation import read_annotation
from scsplice.pp._transcript_events import find_transcript_events

_NEED_ANNOTATION = ("A5SS", "A3SS", "AFE", "ALE")
_MIN_CELLS = 3
_OUTRIGGER_READS, _OUTRIGGER_EXON = 10, 99
_LONGEST_EXON, _EXON_LENGTH_LIMIT = 1000, 20_000


@shared_params
def find_events(
    data: MuData,
    annotation: str | PathLike[str] | None = None,
    *,
    method: Literal["exons", "outrigger"] = "exons",
    types: str | Iterable[str] | None = None,
    min_cells: int | None = None,
    min_reads: int | None = None,
    pooled: bool | None = None,
    max_exon_length: int | None = None,
    copy: bool = False,
) -> MuData | None:
    """Find splicing events among the junctions, and count their isoforms in every cell.

    A junction of unknown strand takes that of the annotation, or of a junction with which it shares a splice site.
    Cells that you removed from `splicing` or `junctions` stay out.

    With `transcripts` in place of `junctions`, each transcript of a gene with several is a ``"TX"`` row, against the
    rest of its gene. Where their models are known the other types follow too, with each molecule counted once.

    Parameters
    ----------
    data
        The MuData, with `junctions` or `transcripts`.
    annotation
        A GTF or GFF3 file, plain or compressed. Without one, events have only the genes that `junctions` names.
    method
        ``"exons"`` gives a cassette exon one row, counted from all junctions that include or skip it, and gives
        every other choice a row too. ``"outrigger"`` lists each trio of exons and each pair of rival introns
        (Song et al. 2017), so an exon may have many rows, which follow the changes of its neighbours.
    types
        Any of ``"SE"``, ``"MXE"``, ``"A5SS"``, ``"A3SS"``, ``"AFE"``, ``"ALE"``, ``"JUNC"``, ``"RI"`` and ``"TX"``;
        by default all that can be found. Junctions do not show where a transcript starts or ends, so without an
        annotation most choices of A5SS to ALE are `JUNC`. Retained introns need ``read_bam(retention=True)``.
    min_cells
        Cells that a junction or transcript needs to define an event. By default 3, or a quarter of fewer than nine;
        or 1 if `min_reads` applies. All reads are then counted, however few a cell has.
    min_reads
        Reads that it needs besides. By default none, 10 for ``"outrigger"``, and 5 for a transcript's row.
    pooled
        Whether `min_reads` is asked of all cells together, or of some single cell. By default UMI counts are
        pooled and reads are not.
    max_exon_length
        Longest exon to infer from the gap between two junctions. By default 1,000 bases, or 99 for
        ``"outrigger"`` with an annotation.
    {copy}

    Returns
    -------
    Adds or replaces the `splicing` modality, with `layers["inclusion"]` and `layers["exclusion"]`. Its `var` has each
    event's `type`, exon, junctions, gene and `locus`, and whether it is `novel` (missing without an annotation). With
    an annotation, writes `gene_id`, `gene_name`, `constitutive` and `n_constitutive` (how many such junctions the gene
    has, seen or not) to the `var` of `junctions`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.find_events(mdata)
    >>> mdata["splicing"].var["type"].unique().tolist()
    ['SE']
    """
    check_choice("method", method, ("exons", "outrigger"))
    of_transcripts = resolve.counted_in(data) == keys.TRANSCRIPTS
    kinds = _chosen_types(types, method, annotated=annotation is not None, of_transcripts=of_transcripts)
    if "RI" in kinds and keys.BOUNDARIES not in resolve.modalities(data):
        if types is not None:
            raise ValueError(retention.NEEDS_BOUNDARIES)
        kinds.remove("RI")
    if method == "outrigger" and min_reads is None:
        min_reads = _OUTRIGGER_READS
    if max_exon_length is None:
        max_exon_length = _OUTRIGGER_EXON if method == "outrigger" and annotation is not None else _LONGEST_EXON
    check_range("min_cells", min_cells, 1)
    check_range("min_reads", min_reads)
    check_range("max_exon_length", max_exon_length, 0, _EXON_LENGTH_LIMIT)
    data = resolve.writable(data, copy)
    if of_transcripts:
        min_cells = min_cells or _usual_cells(data[keys.TRANSCRIPTS].n_obs, min_reads)
        limits = {"min_cells": min_cells, "min_reads": min_reads, "max_exon_length": max_exon_length}
        find_transcript_events(data, annotation, kinds, **limits)
        return data if copy else None
    source = source_of(data)
    if not source.totals["reads"].any():
        raise ValueError("No cell has a junction read, so there are no events. Check the files that were read.")
    pooled = resolve.is_umi(source.junctions) if pooled is None else pooled
    min_cells = min_cells or _usual_cells(len(source.obs), min_reads)

    contigs, models = contig_names(source.junctions.var), None
    if annotation is not None:
        models = gene_models.gene_models(read_annotation(annotation), contigs, annotation)
        source = on_sense_strand(source, contigs, models, annotation)
    spans = source.annotated(contigs, models)
    seen = source.seen(spans, contigs)
    seen["enough"] = (seen["cells"] >= min_cells) & (seen["reads" if pooled else "most"] >= (min_reads or 1))
    if models is not None and annotation is not None:
        gene_models.check_same_genome(seen[seen["enough" if seen["enough"].any() else "reads"] > 0], models, annotation)

    def discover(seen: pd.DataFrame, min_cells: int) -> tuple[Events, list[str]]:
        introns = NO_SPANS if models is None else models.introns
        junctions, dense = support.without_dense_loci(support.judge(seen, introns, shared_support=min_reads is None))
        if method == "exons":
            events = find_choices(junctions, models, kinds, max_exon_length, min_cells)
        else:
            events = find_trios(junctions, models, kinds, max_exon_length)
        if "RI" in kinds and source.boundaries is not None:
            events = stacked([events, retention.find_retention(seen, source.boundaries, contigs, min_cells)])
        return events, _names(dense, contigs, models)

    (events, dense), finding = discover(seen, min_cells), _support(seen, min_cells, min_reads, pooled)
    if dense:
        limit = f"loci of over {support.MAX_LOCUS_JUNCTIONS} junctions, such as rRNA and immunoglobulins"
        logger.warning(f"Left out {len(dense):,} {limit}: {some(dense, 20)}.")
    if events.table.empty and not dense:
        remedy = "No lower limit would find one, so give more cells or reads"
        if len(discover(seen.assign(enough=seen["reads"] > 0), 1)[0].table):
            remedy = f"Lower `{'min_cells' if min_reads is None else 'min_reads'}`"
        raise ValueError(f"No {'' if types is None else ' or '.join(kinds) + ' '}event was found: {finding}. {remedy}.")
    events = _in_order(described(events, contigs))
    is_whole, events = source.countable(events, seen, contigs)
    if len(is_whole) and not is_whole.any():
        raise ValueError("Every event needs a junction that was filtered out. Read the junctions again.")
    events = events.keep(is_whole)

    reads = loci.member_reads(events, seen)
    var = events.table.assign(**_genes(events, source.junctions.var, spans, models))
    var[keys.LOCUS] = loci.locus_names(events, reads, contigs)
    var[keys.NOVEL] = np.nan if models is None else loci.is_novel(events, reads, models.introns)
    var = retention.with_marks(var, events, source.boundaries, contigs, models)
    adata = count_events(source.counted(events), events._replace(table=var), contigs, source.obs)
    params = {"annotation": annotation, "method": method, "types": kinds, "max_exon_length": max_exon_length}
    params |= {"min_cells": min_cells, "min_reads": min_reads, "pooled": pooled, "dense_loci": dense}
    store.record(adata, "find_events", tool="find_events", params=params)
    if keys.SPLICING in data.mod:
        logger.info("Replacing 'splicing': its cell annotation is kept, but filters and tools must run again.")
    update_junctions(data, source, {} if models is None else gene_models.junction_annotation(spans, models))
    set_modality(data, keys.SPLICING, adata)
    counts = var["type"].value_counts()
    found = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if kind in counts)
    logger.info(f"Found {found or 'no event'}, in {var[keys.LOCUS].nunique():,} loci; {finding}.")
    return data if copy else None


def _usual_cells(n_cells: int, min_reads: int | None) -> int:
    return min(_MIN_CELLS, -(-n_cells // 4)) if min_reads is None else 1


def _chosen_types(
    types: str | Iterable[str] | None, method: str, *, annotated: bool, of_transcripts: bool
) -> list[str]:
    if of_transcripts and method != "exons":
        raise ValueError(f"`method={method!r}` is for junction counts, and these are transcripts. Leave it out.")
    offered = {"JUNC": method == "exons", "TX": of_transcripts}
    possible = [kind for kind in keys.EVENT_TYPES if offered.get(kind, True)]
    if types is None:
        return possible
    chosen = [types] if isinstance(types, str) else list(types)
    for kind in chosen or [""]:
        check_choice("types", kind, possible)
        if kind in _NEED_ANNOTATION and not (annotated or of_transcripts):
            raise ValueError(f"{kind} events need an annotation to show where exons end. Pass a GTF or GFF3 file.")
    return [kind for kind in possible if kind in chosen]


def _support(seen: pd.DataFrame, min_cells: int, min_reads: int | None, pooled: bool) -> str:
    counted = f"{seen['enough'].sum():,} of {(seen['reads'] > 0).sum():,} junctions"
    if min_reads is None:
        return f"{counted} are in min_cells={min_cells}"
    finding = f"{counted} have min_reads={min_reads} in {'all cells together' if pooled else 'a single cell'}"
    if (n_pooled := ((seen["reads"] >= min_reads) & (seen["cells"] >= min_cells)).sum()) > 1.5 * seen["enough"].sum():
        finding += f", and {n_pooled:,} in all cells together, which `pooled=True` accepts"
    return finding


def _names(spans: pd.DataFrame, contigs: pd.Series, models: GeneModels | None) -> list[str]:
    names = junction_ids(*(column for _, column in off_axis(spans, contigs).items()))
    if models is None:
        return names
    genes = gene_models.gene_columns(gene_models.genes_of(spans, np.arange(len(spans)), models), models)[keys.GENE_NAME]
    return [name if pd.isna(gene) else f"{name} ({gene})" for name, gene in zip(names, genes, strict=True)]


def _in_order(events: Events) -> Events:
    table = events.table
    kind, (chrom, names) = pd.Categorical(table["type"], keys.EVENT_TYPES).codes, pd.factorize(table["chrom"])
    chrom = np.argsort(np.argsort(standard_contigs(names)))[chrom]
    order = np.lexsort([table["exon_end"], table["exon_start"], chrom, kind])
    return events.keep(order[~table.index.duplicated()[order]])


def _genes(
    events: Events, var: pd.DataFrame, spans: pd.DataFrame, models: GeneModels | None
) -> dict[str, pd.Categorical]:
    if models is not None:
        return gene_models.event_genes(events, models)
    main, names = events.members[events.members["main"]], [keys.GENE_ID, keys.GENE_NAME]
    named = var.reindex(columns=names).reset_index(drop=True).reindex(positions(main["start"], main["end"], spans))
    genes = named.groupby(main["event"].to_numpy()).first()
    return {name: pd.Categorical(genes[name].astype(object)) for name in names}
