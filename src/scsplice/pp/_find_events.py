"""Assemble splicing events from junctions."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from mudata import MuData
from scipy import sparse

from scsplice._core import columns, keys, resolve, store
from scsplice._core.checks import as_counts
from scsplice._core.container import set_modality
from scsplice._core.docs import shared_params
from scsplice._core.messages import JUNCTION_SOURCE, check_choice, check_range, logger
from scsplice._math import splice_graph as graph
from scsplice._math.column_sums import sum_columns
from scsplice._math.splice_graph import SPAN
from scsplice.io._event_rows import exclusive_exon_rows, rival_intron_rows, skipped_exon_rows, stack_events
from scsplice.pp import _gene_models as axis
from scsplice.pp._gene_models import GeneModels
from scsplice.pp._isoform_counts import counted_events, event_introns, inherited_obs

_WITHOUT_ANNOTATION = ("SE", "MXE")
_LONGEST_NOVEL_EXON = 99  # As in outrigger
_LONGEST_EXON = 1000  # Without an annotation, every exon is novel.
_EXON_LENGTH_LIMIT = 20_000


@shared_params
def find_events(
    data: MuData,
    annotation: str | PathLike[str] | None = None,
    *,
    types: str | Iterable[str] | None = None,
    min_reads: int = 10,
    pooled: bool | None = None,
    max_exon_length: int | None = None,
    copy: bool = False,
) -> MuData | None:
    """Find splicing events among the junctions, and count their isoforms in every cell.

    Skipped and mutually exclusive exons follow outrigger (Song et al. 2017). A junction of unknown strand takes
    that of the annotation, or of a junction with which it shares a splice site.

    Parameters
    ----------
    data
        The MuData, with `junctions`.
    annotation
        A GTF or GFF3 file, plain or compressed. Without one, events have only the genes that `junctions` names.
    types
        Any of ``"SE"``, ``"MXE"``, ``"A5SS"``, ``"A3SS"``, ``"AFE"`` and ``"ALE"``; by default all that can be
        found. The last four need an annotation, since junctions do not show where a transcript starts or ends.
    min_reads
        Reads that a junction needs to define an event. All reads are then counted, however few a cell has.
    pooled
        Whether `min_reads` is asked of all cells together, or of some single cell. By default UMI counts are
        pooled and reads are not.
    max_exon_length
        Longest exon to infer from the gap between two junctions: by default 99 bases with an annotation, and 1,000
        without. In that case a gap that is itself spliced is not taken for an exon.
    {copy}

    Returns
    -------
    Adds or replaces the `splicing` modality, with `layers["inclusion"]` and `layers["exclusion"]`. With an
    annotation, writes `gene_id`, `gene_name`, `constitutive` and `n_constitutive` (how many such junctions the gene
    has, seen or not) to the `var` of `junctions`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.find_events(mdata)
    >>> mdata["splicing"].var["type"].unique().tolist()
    ['SE']
    """
    kinds = _chosen_types(types, annotated=annotation is not None)
    if max_exon_length is None:
        max_exon_length = _LONGEST_EXON if annotation is None else _LONGEST_NOVEL_EXON
    check_range("min_reads", min_reads)
    check_range("max_exon_length", max_exon_length, 0, _EXON_LENGTH_LIMIT)
    data = resolve.writable(data, copy)
    junctions = resolve.modality(data, keys.JUNCTIONS)
    pooled = resolve.is_umi(junctions) if pooled is None else pooled

    contigs = axis.contig_names(junctions.var)
    models = None if annotation is None else axis.read_gene_models(annotation, contigs)
    spans = axis.with_strands(axis.on_axis(junctions.var, contigs), models)
    seen = _distinct_junctions(spans, junctions.X)
    if not seen["reads"].any():
        raise ValueError("No cell has a junction read, so there are no events. Check the files that were read.")
    introns = seen.loc[seen["reads" if pooled else "most"] >= max(min_reads, 1), SPAN]
    support = (
        f"{len(introns):,} of {len(seen):,} junctions have min_reads={min_reads} "
        f"in {'all cells together' if pooled else 'a single cell'}"
    )
    n_pooled = (seen["reads"] >= max(min_reads, 1)).sum()
    if n_pooled > 1.5 * len(introns):
        support += f", and {n_pooled:,} in all cells together, which `pooled=True` accepts"
    if models is not None and annotation is not None and len(introns):
        axis.check_same_genome(introns, models, annotation)
    events = _discover(introns, seen, models, contigs, kinds, max_exon_length)
    if events.empty:
        remedy = "Lower `min_reads`" if min_reads > 1 else "They show no alternative splicing, so give more reads"
        raise ValueError(f"No {' or '.join(kinds)} event was found: {support}. {remedy}.")

    used = event_introns(events)
    genes = _genes_of_junctions(used, junctions.var) if models is None else axis.event_genes(used, contigs, models)
    adata = counted_events(junctions, events.assign(**genes), used, inherited_obs(data))
    params = {"types": kinds, "min_reads": min_reads, "pooled": pooled, "max_exon_length": max_exon_length}
    store.record(adata, "find_events", tool="find_events", params={"annotation": annotation, **params})
    if models is not None:
        junctions.var = junctions.var.assign(**axis.junction_annotation(spans, models))
    set_modality(data, keys.SPLICING, adata)
    found = ", ".join(f"{(events['type'] == kind).sum():,} {kind}" for kind in kinds)
    logger.info(f"Found {found}; {support}.")
    return data if copy else None


def _chosen_types(types: str | Iterable[str] | None, *, annotated: bool) -> list[str]:
    possible = keys.EVENT_TYPES if annotated else _WITHOUT_ANNOTATION
    chosen = list(possible if types is None else [types] if isinstance(types, str) else types)
    for kind in chosen or [""]:
        check_choice("types", kind, keys.EVENT_TYPES)
        if kind not in possible:
            raise ValueError(f"{kind} events need an annotation to show where exons end. Pass a GTF or GFF3 file.")
    return [kind for kind in possible if kind in chosen]


def _genes_of_junctions(introns: pd.DataFrame, junctions: pd.DataFrame) -> dict[str, pd.Categorical]:
    place, names = ["chrom", "start", "end"], [keys.GENE_ID, keys.GENE_NAME]
    named = junctions.reindex(columns=[*place, *names]).dropna(subset=names, how="all")
    genes = introns.merge(named, on=place).groupby("event")[names].first().reindex(range(introns["event"].max() + 1))
    return {name: pd.Categorical(genes[name].astype(object)) for name in names}


def _distinct_junctions(spans: pd.DataFrame, counts: Any) -> pd.DataFrame:
    """Return the distinct junctions with their `reads` in all cells, and the `most` in one."""
    first = graph.positions(spans["start"], spans["end"], spans)
    if len(firsts := graph.distinct(first)) < len(spans):  # Some were listed both with and without a strand.
        united = sparse.csc_matrix((np.ones(len(first), np.int32), (np.arange(len(first)), firsts.searchsorted(first))))
        counts = columns.products(
            lambda part, picks: sum_columns(as_counts(part, JUNCTION_SOURCE), *picks), counts, [united]
        )
        spans = spans.iloc[firsts]

    def totals(_: int, part: Any) -> np.ndarray:
        part = as_counts(part, JUNCTION_SOURCE)
        filled, found = np.flatnonzero(np.diff(part.indptr)), np.zeros((2, part.shape[1]), np.int64)
        found[0, filled] = np.add.reduceat(part.data, part.indptr[filled], dtype=np.int64)
        found[1, filled] = np.maximum.reduceat(part.data, part.indptr[filled])
        return found

    every = np.arange(len(spans))
    wanted = [every[run] for run in columns.chunk_runs(counts, every)] if columns.is_lazy(counts) else [every]
    reads, most = np.hstack(list(columns.map_columns(totals, [counts], wanted, "Junction totals")))
    return spans.assign(reads=reads, most=most)


def _discover(
    introns: pd.DataFrame,
    seen: pd.DataFrame,
    models: GeneModels | None,
    contigs: pd.Series,
    kinds: list[str],
    max_exon_length: int,
) -> pd.DataFrame:
    def places(sites: np.ndarray) -> pd.DataFrame:
        chrom = contigs.to_numpy()[sites // axis.TRACK // 3]
        return pd.DataFrame({"chrom": chrom, "strand": axis.STRANDS[axis.strand_of(sites)]})

    # Which of two exons comes first depends on the strand, so only a skipped exon can do without one.
    stranded = introns[axis.strand_of(introns["start"]) != axis.UNKNOWN]
    if models is None:
        paths = graph.unsplit(graph.exon_paths(introns, graph.exons_between(introns, max_exon_length)), seen)
    else:
        novel = graph.exons_between(stranded, max_exon_length)
        exons = pd.concat([models.exons[SPAN], novel]).drop_duplicates()
        paths = graph.flanked(graph.exon_paths(stranded, exons), exons)

    sites = graph.skipped(paths, introns).to_numpy()
    tables = [skipped_exon_rows(places(sites[:, 0]), sites % axis.TRACK)]
    if "MXE" in kinds:
        sites = graph.exclusive(paths[axis.strand_of(paths["left"]) != axis.UNKNOWN]).to_numpy()
        tables.append(exclusive_exon_rows(places(sites[:, 0]), sites % axis.TRACK))
    if models is not None and set(kinds) - set(_WITHOUT_ANNOTATION):
        for terminal, rivals, exon in _rival_introns(stranded, novel, paths, models, max_exon_length):
            rows = rival_intron_rows(places(exon[:, 0]), rivals % axis.TRACK, exon % axis.TRACK, terminal=terminal)
            tables.append(rows)
    events = stack_events([table[table["type"].isin(kinds)] for table in tables])
    order = events.assign(type=events["type"].map(keys.EVENT_TYPES.index)).rename_axis("id")
    return events.loc[order.sort_values(["type", "chrom", "exon_start", "exon_end", "id"]).index.rename(None)]


def _rival_introns(
    introns: pd.DataFrame, novel: pd.DataFrame, paths: pd.DataFrame, models: GeneModels, reach: int
) -> Iterable[tuple[bool, np.ndarray, np.ndarray]]:
    """Yield whether events are terminal, their two introns and their exon: for left ends, then for right ends."""
    known = models.exons[SPAN].drop_duplicates()
    spliced = models.exons[models.exons["leftmost"] != models.exons["rightmost"]]
    for outermost, turned in (("leftmost", False), ("rightmost", True)):
        if turned:
            introns, known, novel = map(graph.mirrored, (introns, known, novel))
            paths = -paths.set_axis(paths.columns[::-1], axis=1)
        ends = spliced[spliced[outermost]]
        rivals = graph.rival_starts(introns)
        sites = graph.alternative_sites(rivals, known, novel, reach)
        terminals = graph.alternative_terminals(rivals, graph.mirrored(ends) if turned else ends, paths)
        for terminal, found, exon_end in ((False, sites, "near"), (True, terminals, "far")):
            pairs = found[["far", "right", "near", "right"]].to_numpy().reshape(-1, 2, 2) + np.array([1, 0])
            exon = found[["start", exon_end]].to_numpy()
            yield (terminal, -pairs[..., ::-1], -exon[:, ::-1]) if turned else (terminal, pairs, exon)
