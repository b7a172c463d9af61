"""What `find_events` and `add_events` do with the counts of whole transcripts."""

from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import columns, keys, resolve, store
from scsplice._core.container import new_splicing, set_modality
from scsplice._core.messages import logger
from scsplice._core.names import is_in
from scsplice._core.rows import take_rows
from scsplice._events.axis import contig_names
from scsplice._events.completion import completed
from scsplice._events.counting import junction_totals
from scsplice._events.gene_models import GeneModels, check_same_genome, gene_models
from scsplice._events.members import SIZES, from_var
from scsplice._events.recounting import LAYERS, with_flags
from scsplice._events.rows import stack_events
from scsplice._events.source import kept_cells, without_qc
from scsplice._events.transcripts.counts import SOURCE, sums
from scsplice._events.transcripts.exon_events import Spliced, find_exon_events, has_introns
from scsplice._events.transcripts.models import exons_of, has_model, is_novel, models_of, with_coded_genes
from scsplice._events.transcripts.usage import usage_rows, whole_gene_loci
from scsplice.io._annotation import read_annotation
from scsplice.io._transcripts.annotation import check_match, filled_from, with_symbols

_FEWEST_COUNTS = 5  # Fewer cannot tell two equal groups apart.
_NO_MODELS = "Events of exons need the models of spliced transcripts. Pass a GTF or GFF3 file as `annotation`."


class Transcripts(NamedTuple):
    """The transcripts of the cells that the user kept, with what an annotation adds."""

    counts: Any
    obs: pd.DataFrame
    var: pd.DataFrame
    totals: pd.DataFrame
    umi: bool
    annotation: str | PathLike[str] | None = None
    exons: pd.DataFrame | None = None  # Of the annotation, as are the `known` models
    known: pd.DataFrame | None = None

    def spliced(self, contigs: pd.Series) -> tuple[Spliced, GeneModels | None]:
        """Return their junctions, and the annotation's models once it has proved to be of their genome."""
        spliced = Spliced.of(self.counts, self.var, self.totals, contigs)
        if self.exons is None or self.annotation is None:
            return spliced, None
        reference = gene_models(self.exons, contigs, self.annotation)
        check_same_genome(spliced.seen, reference, self.annotation)
        return spliced, reference


def transcripts_of(data: MuData, annotation: str | PathLike[str] | None) -> Transcripts:
    """Take the transcripts of a MuData."""
    adata = resolve.modality(data, keys.TRANSCRIPTS)
    if keys.UMI not in adata.uns or keys.GENE_ID not in adata.var:
        raise ValueError(
            f"{SOURCE} lacks `uns['umi']` or `var['gene_id']`. Make it with `sp.io.from_transcripts`, and join "
            "experiments with `sp.concat`."
        )
    obs, counts = kept_cells(data, keys.TRANSCRIPTS)
    own = Transcripts(counts, obs, adata.var, junction_totals(counts), resolve.is_umi(adata))
    if annotation is None:
        return own
    rows = read_annotation(annotation, ("exon", "CDS"))
    known, exons = models_of(rows), rows[rows["feature"] == "exon"].reset_index(drop=True)
    var, matched = filled_from(adata.var, known)
    if not has_model(adata.var).any():  # Else their splice sites show whether it fits.
        check_match(var, matched, own.totals["reads"].to_numpy(), annotation, known.index)
    return own._replace(var=with_coded_genes(with_symbols(var)), annotation=annotation, exons=exons, known=known)


def find_transcript_events(
    data: MuData, annotation: str | PathLike[str] | None, kinds: list[str], **limits: Any
) -> None:
    """Give `data` the `splicing` of its transcripts. `limits` are `min_cells`, `min_reads` and `max_exon_length`."""
    own, parts = transcripts_of(data, annotation), []
    if "TX" in kinds:
        fewest = 1 if limits["min_cells"] == 1 else min(_FEWEST_COUNTS, len(own.obs) // 10)
        parts.append(usage_rows(own.var, own.totals, limits["min_cells"], limits["min_reads"] or fewest))
        if own.known is not None:
            parts[0].var[keys.NOVEL] = is_novel(own.var.loc[parts[0].var[keys.TRANSCRIPT_ID]], own.known)
    elif not has_introns(own.var):
        raise ValueError(_NO_MODELS)
    if kinds != ["TX"] and has_introns(own.var):
        spliced, reference = own.spliced(contig_names(exons_of(own.var)))
        if len((events := find_exon_events(spliced, own.exons, kinds=kinds, **limits)).table):
            parts.append(spliced.rows(events, reference))
    if not any(len(part.var) for part in parts):
        raise ValueError(
            f"No event was found: no gene has two {'transcripts' if 'TX' in kinds else 'such isoforms'} in "
            f"min_cells={limits['min_cells']} each. Check that the counts are of transcripts, or lower `min_cells`."
        )
    var = stack_events([part.var for part in parts])
    order = np.argsort(_genes_in_turn(var, own.var), kind="stable")  # Gene by gene, as a lazy store has them
    picks = (sparse.hstack(each, format="csc")[:, order] for each in zip(*(part[1:] for part in parts), strict=True))
    adata = _splicing([sums(own.counts, pick) for pick in picks], var.iloc[order], own)
    params = {"annotation": annotation, "method": "transcripts", "types": kinds, **limits}
    store.record(adata, "find_events", tool="find_events", params=params)
    if keys.SPLICING in data.mod and data[keys.SPLICING].n_vars:
        logger.info("Replacing 'splicing': its cell annotation is kept, but filters and tools must run again.")
    data[keys.TRANSCRIPTS].var = own.var
    set_modality(data, keys.SPLICING, adata)
    found = ", ".join(f"{n:,} {kind}" for kind, n in adata.var["type"].value_counts().items())
    logger.info(f"Found {found}, in {adata.var[keys.GENE_ID].nunique():,} genes.")


def add_transcript_events(
    data: MuData, table: pd.DataFrame, annotation: str | PathLike[str] | None, *, replace: bool
) -> None:
    """Count given events of exons from the transcripts, after those that `splicing` has."""
    own = transcripts_of(data, annotation)
    if not has_introns(own.var):
        raise ValueError(_NO_MODELS)
    earlier = resolve.splicing(data) if keys.SPLICING in data.mod and not replace else None
    table = table.drop(columns=keys.SEEN_TWICE, errors="ignore")[~table.index.duplicated()]
    events, contigs = from_var(table, exons_of(own.var))
    spliced, reference = own.spliced(contigs)
    rows = spliced.rows(completed(events, spliced.seen), reference)
    if not (rows.inclusion.nnz or rows.exclusion.nnz):
        raise ValueError("No transcript has an isoform of these events. Give events of the same genome assembly.")
    is_new = ~is_in(rows.var.index, [] if earlier is None else earlier.var_names)
    var, layers = rows.var[is_new], [sums(own.counts, pick[:, is_new]) for pick in rows[1:]]
    if earlier is not None:
        logger.info("Rebuilding 'splicing': its counts and annotation are kept, but filters and tools must run again.")
        cells = earlier.obs_names.get_indexer(own.obs.index)
        old = (take_rows(earlier.layers[name], cells) for name in LAYERS)
        var = stack_events([without_qc(earlier.var).drop(columns=keys.SEEN_TWICE, errors="ignore"), var])
        layers = list(map(columns.side_by_side, old, layers, strict=True))
    adata = _splicing(layers, with_flags(var), own)
    store.record(adata, "add_events", tool="add_events", params={"annotation": annotation, "replace": replace})
    data[keys.TRANSCRIPTS].var = own.var
    set_modality(data, keys.SPLICING, adata)
    logger.info(f"Added {is_new.sum():,} events.")


def _genes_in_turn(var: pd.DataFrame, transcripts: pd.DataFrame) -> np.ndarray:
    genes = pd.Index(transcripts[keys.GENE_ID].astype(object).unique(), dtype=object)
    return genes.get_indexer(pd.Index(var[keys.GENE_ID].astype(object), dtype=object))


def _splicing(layers: list[Any], var: pd.DataFrame, own: Transcripts) -> AnnData:
    var = var.reindex(columns=list(dict.fromkeys([*var, *keys.EVENT_DESCRIPTION, keys.ALL_JUNCTIONS])))
    var = var.assign(**dict.fromkeys(SIZES, 1), **{keys.LOCUS: whole_gene_loci(var, own.var)})
    var[keys.ALL_JUNCTIONS] = var[keys.ALL_JUNCTIONS].isin([True])
    return new_splicing(*layers, obs=own.obs, var=with_coded_genes(var), umi=own.umi)
