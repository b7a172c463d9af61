"""Count events that another tool defined."""

from collections.abc import Iterable
from os import PathLike

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from scsplice._core import columns, keys, resolve, store
from scsplice._core.container import new_splicing, set_modality
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, some
from scsplice._events import gene_models, loci, retention
from scsplice._events.axis import contig_names, on_axis, on_strand, positions
from scsplice._events.completion import completed
from scsplice._events.contigs import PLUS
from scsplice._events.counting import count_events
from scsplice._events.members import required_introns, stacked
from scsplice._events.recounting import LAYERS, united_events, with_flags, without_repeats
from scsplice._events.source import on_sense_strand, source_of, update_junctions, without_qc
from scsplice._events.transcripts.models import is_transcript
from scsplice.io._annotation import read_annotation
from scsplice.io._events import read_events
from scsplice.pp._transcript_events import add_transcript_events

# Two assemblies of one genome have about a hundredth of their coordinates in common.
_MIN_SHARED = 0.02


@shared_params
def add_events(
    data: MuData,
    events: pd.DataFrame | str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    annotation: str | PathLike[str] | None = None,
    replace: bool = False,
    copy: bool = False,
) -> MuData | None:
    """Count the events of rMATS, SUPPA, MISO or BRIE, or of another experiment, from the junctions.

    Parameters
    ----------
    data
        The MuData, with `junctions`, or with `transcripts` and their models.
    events
        What :func:`scsplice.io.read_events` returns or takes, or the `var` of another `splicing`.
    annotation
        A GTF or GFF3 file, to name the genes that `events` does not, and to mark the constitutive junctions.
    replace
        Whether to drop the events that `splicing` has already. By default they keep their counts, and come first.
    {copy}

    Returns
    -------
    Adds or rebuilds the `splicing` modality, as :func:`scsplice.pp.find_events` does. Events without reads are kept.
    One that has the junctions of an earlier row is not added again; it fills that row's gaps, such as `source_id`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.add_events(mdata, mdata["splicing"].var.head(5), replace=True)
    >>> mdata["splicing"].shape
    (100, 5)
    """
    data = resolve.writable(data, copy)
    has_boundaries = keys.BOUNDARIES in resolve.modalities(data)
    table = without_qc(events if isinstance(events, pd.DataFrame) else read_events(events, retention=has_boundaries))
    if (is_whole_transcript := is_transcript(table)).any() and not is_whole_transcript.all():
        logger.info(f"Left out {is_whole_transcript.sum():,} 'TX' rows, which only `sp.pp.find_events` makes.")
        table = table[~is_whole_transcript].dropna(axis=1, how="all")
    if len(table) and not has_boundaries and retention.is_intron(table).all():
        raise ValueError(retention.NEEDS_BOUNDARIES)
    if resolve.counted_in(data) == keys.TRANSCRIPTS:
        add_transcript_events(data, table[~retention.is_intron(table)], annotation, replace=replace)
        return data if copy else None
    source, introns = source_of(data), required_introns(table)
    _check_overlap(introns[~retention.is_boundary(introns, table)], source.junctions.var)
    has_counts = keys.SPLICING in data.mod and resolve.has_counts(data[keys.SPLICING])
    earlier = resolve.splicing(data) if has_counts and not replace else None
    tables = [table.drop(columns=keys.SEEN_TWICE, errors="ignore")]
    if earlier is not None:
        resolve.require_sound_counts(earlier)
        tables.insert(0, without_qc(earlier.var))
    united, contigs = united_events(tables, source.junctions.var)

    models = None
    if annotation is not None:
        models = gene_models.gene_models(read_annotation(annotation), contigs, annotation)
        source = on_sense_strand(source, contigs, models, annotation)
    spans = source.annotated(contigs, models)
    seen, n_old = source.seen(spans, contigs), 0 if earlier is None else earlier.n_vars
    is_old = np.arange(len(united.table)) < n_old
    is_measured, new = retention.measured(completed(united.keep(~is_old), seen), seen, source.boundary_spans(contigs))
    if not is_measured.all():
        cause = "Their boundaries are not in the annotation, or other exons or genes cover them."
        lost = f"{(~is_measured).sum():,} retained introns, such as {some(new.table.index[~is_measured], 2)}"
        message = f"{lost}, cannot be counted. {cause if has_boundaries else retention.NEEDS_BOUNDARIES}"
        if not (n_old or is_measured.any()):
            raise ValueError(message)
        logger.warning(message)
        new = new.keep(is_measured)
    is_whole, new = source.countable(new, seen, contigs)
    if not (n_old or is_whole.any()):
        raise ValueError("Every event needs a junction that was filtered out. Read the junctions again.")
    united = without_repeats(stacked([united.keep(is_old), new.keep(is_whole)]), n_old)

    var, reads = with_flags(united.table), loci.member_reads(united, seen)
    var[keys.LOCUS] = loci.locus_names(united, reads, contigs)
    if models is not None and annotation is not None:
        gene_models.check_same_genome(spans, models, annotation)
        var[keys.NOVEL] = loci.is_novel(united, reads, models.introns)
        for key, genes in gene_models.event_genes(united, models).items():
            found = pd.Series(genes, index=var.index, dtype=object)
            var[key] = var[key].astype(object).where(var[key].notna(), found) if key in var else found
    var = retention.with_marks(var, united, source.boundaries, contigs, models)
    adata = count_events(source.counted(united), united._replace(table=var), contigs, source.obs)
    if earlier is not None:
        logger.info("Rebuilding 'splicing': its counts and annotation are kept, but filters and tools must run again.")
        adata = _with_earlier_counts(adata, earlier)
    store.record(adata, "add_events", tool="add_events", params={"annotation": annotation, "replace": replace})
    update_junctions(data, source, {} if models is None else gene_models.junction_annotation(spans, models))
    set_modality(data, keys.SPLICING, adata)
    n_seen = united.have(reads > 0)[n_old:].sum()
    logger.info(f"Added {adata.n_vars - n_old:,} events, of which {n_seen:,} have reads.")
    return data if copy else None


def _with_earlier_counts(adata: AnnData, earlier: AnnData) -> AnnData:
    """Put back the counts of the first events, whose junctions may have been filtered since."""
    rows, var = earlier.obs_names.get_indexer(adata.obs_names), adata.var.copy()
    for name in earlier.var.columns.intersection([keys.N_INCLUSION, keys.N_EXCLUSION, keys.SEEN_TWICE]):
        var.loc[earlier.var_names, name] = earlier.var[name]
    same_cells = adata.obs_names.equals(earlier.obs_names)
    layers = (
        columns.side_by_side(
            earlier.layers[name] if same_cells else earlier.layers[name][rows], adata.layers[name][:, earlier.n_vars :]
        )
        for name in LAYERS
    )
    return new_splicing(*layers, obs=adata.obs, var=var, umi=resolve.is_umi(adata))


def _check_overlap(introns: pd.DataFrame, junctions: pd.DataFrame) -> None:
    contigs = contig_names(junctions)
    wanted, seen = (on_strand(on_axis(spans, contigs), PLUS).drop_duplicates() for spans in (introns, junctions))
    n_shared = (positions(wanted["start"], wanted["end"], seen) >= 0).sum()
    if n_shared <= _MIN_SHARED * min(len(wanted), len(seen)):
        raise ValueError(
            f"Only {n_shared:,} of the events' {len(wanted):,} junctions are in the data. The events lie on "
            f"{some(introns['chrom'].unique(), 3)} and the data on {some(contigs, 3)}. "
            "Give events of the genome assembly that the reads were aligned to."
        )
