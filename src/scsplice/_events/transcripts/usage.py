"""`TX` rows: a transcript against the rest of its gene."""

from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import keys
from scsplice._core.names import is_in
from scsplice._events.axis import SPAN, largest_of
from scsplice._events.contigs import id_contigs
from scsplice._events.ids import event_ids, junction_ids
from scsplice._events.support import stands_out
from scsplice._events.transcripts.counts import gene_numbers, ones_at
from scsplice._events.transcripts.models import CDS, EXONS, GENE, MODEL, chains_of, has_model


class Rows(NamedTuple):
    """Rows of `var`, and the transcripts x rows matrices that add up their isoforms."""

    var: pd.DataFrame
    inclusion: sparse.csc_matrix
    exclusion: sparse.csc_matrix


def usage_rows(var: pd.DataFrame, totals: pd.DataFrame, min_cells: int, min_reads: int) -> Rows:
    """Give a row to each transcript that is neither too rare to test, nor all but the only one of its gene."""
    gene, reads, cells = gene_numbers(var), totals["reads"].to_numpy(), totals["cells"].to_numpy()
    gene_reads, gene_cells, most_cells = (
        np.bincount(gene, reads)[gene],
        np.bincount(gene, cells)[gene],
        largest_of(gene, cells),
    )

    def is_testable(reads: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return (cells >= min_cells) & (reads >= min_reads) & stands_out(reads, cells, gene_reads, most_cells)

    chosen = np.flatnonzero(is_testable(reads, cells) & is_testable(gene_reads - reads, gene_cells - cells))
    chosen = chosen[np.argsort(gene[chosen], kind="stable")]
    own, seen = ones_at(chosen, np.arange(len(chosen)), len(var), len(chosen)), np.flatnonzero(reads)
    whole = ones_at(seen, gene[seen], len(var), len(var))[:, gene[chosen]]
    rows = var.iloc[chosen].reindex(columns=[*GENE, *MODEL])
    table = rows[["chrom", "strand", *GENE, EXONS, *CDS]].assign(**{keys.TRANSCRIPT_ID: rows.index})
    table.insert(0, "type", "TX")
    return Rows(table.set_axis(_ids(var)[chosen]), own, whole - own)


def _ids(var: pd.DataFrame) -> pd.Index:
    """Name transcripts by their span and a digest of their splice sites, or else by the id that they have."""
    ids = np.array("TX:" + var.index, object)
    if len(known := np.flatnonzero(has_model(var))):
        models = var.iloc[known].astype(dict.fromkeys(SPAN, np.int64))
        digests = [f":{crc32(chain.encode()):08x}" for chain in chains_of(models)]
        named = event_ids(np.full(len(known), "TX"), models, digests)
        # A reference may list the same exons twice, with another coding sequence.
        ids[known] = np.where(named.duplicated(keep=False), named + ":" + models.index.astype(object), named)
    return pd.Index(ids, dtype=object)


def whole_gene_loci(rows: pd.DataFrame, transcripts: pd.DataFrame) -> pd.Series:
    """Return each row's locus. A transcript shares splice sites with all events of its gene, so they are one.

    That locus is named by the gene's span, or else by its id.
    """
    ids, models = rows[keys.GENE_ID].astype(object), transcripts.reindex(columns=[keys.GENE_ID, *MODEL])
    models = models[has_model(models)].astype(dict.fromkeys([keys.GENE_ID, "chrom", "strand"], object))
    genes = models.groupby(keys.GENE_ID).agg({"chrom": "first", "start": "min", "end": "max", "strand": "first"})
    start, end = (genes[side].astype(np.int64) for side in SPAN)
    spans = dict(zip(genes.index, junction_ids(id_contigs(genes["chrom"]), start, end, genes["strand"]), strict=True))
    names = pd.Series([spans.get(gene, gene) for gene in ids], rows.index, object)
    return names.where(is_in(ids, ids[rows["type"] == "TX"]), rows[keys.LOCUS].astype(object))
