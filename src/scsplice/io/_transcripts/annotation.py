"""Give transcripts their genes and models, from a GTF, GFF3 or refFlat file or a transcript-to-gene table."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.messages import logger, some
from scsplice._core.names import is_in
from scsplice._events.transcripts.models import CDS, EXONS, GENE, MODEL, accessions, has_model, models_of
from scsplice.io._annotation import read_annotation
from scsplice.io._expression.genes import _GENCODE_NAME, is_gtf, transcript_table
from scsplice.io._paths import File, existing, reading

_REFFLAT = ["gene_id", "transcript_id", "chrom", "strand", "start", "end", *CDS, "n_exons", "starts", "ends"]
_NO_SYMBOL = r"ENS[A-Z]*G\d"


def known_transcripts(path: File) -> pd.DataFrame:
    """Return the genes and any models that a file gives, indexed by transcript."""
    path = existing(path)
    if is_gtf(path):
        return models_of(read_annotation(path, ("exon", "CDS")))
    known = _of_refflat(path) if re.search("(?i)refflat", path.name) else transcript_table(path)
    return known[~known.index.duplicated()].reindex(columns=[*GENE, *MODEL])


def _of_refflat(path: Path) -> pd.DataFrame:
    """Its starts count from 0, its lists end in a comma, and a transcript that does not code has an empty CDS."""
    with reading(path, "a refFlat file with eleven tab-separated columns"):
        table = pd.read_csv(path, sep="\t", comment="#", header=None, dtype=object).set_axis(_REFFLAT, axis=1)
        table = table.astype(dict.fromkeys(["start", "end", *CDS], np.int64)).set_index(keys.TRANSCRIPT_ID)
        table[EXONS] = [
            ",".join(f"{int(start) + 1}-{end}" for start, end in zip(starts, ends, strict=True))
            for starts, ends in zip(
                *(table[side].str.rstrip(",").str.split(",") for side in _REFFLAT[-2:]), strict=True
            )
        ]
    table[["start", CDS[0]]] += 1
    table.loc[table[CDS[0]] > table[CDS[1]], CDS] = 0
    return table


def locate_transcripts(ids: pd.Index, known: pd.Index) -> np.ndarray:
    """Return each id's position among the known ones, or -1. Versions and what follows a ``|`` do not count."""
    found = known.get_indexer(ids)
    for spell in (lambda names: np.array([name.partition("|")[0] for name in names], object), accessions):
        if len(lacking := np.flatnonzero(found < 0)):
            offered = pd.Series(spell(known), dtype=object).dropna().drop_duplicates()
            at = pd.Index(offered, dtype=object).get_indexer(pd.Index(spell(ids[lacking]), dtype=object))
            found[lacking] = np.append(offered.index, -1)[at]
    return found


def filled_from(var: pd.DataFrame, known: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Fill the gaps in `var`, and flag the transcripts that are `known`. What `var` says of a gene or model stays."""
    found = locate_transcripts(var.index, known.index)
    offered = known.reset_index(drop=True).reindex(found).set_axis(var.index)
    own = var.reindex(columns=[*GENE, *MODEL]).astype(object)
    # A coding sequence belongs to its exons.
    offered.loc[has_model(own) & (own[EXONS] != offered[EXONS]), CDS] = np.nan
    filled = own.where(own.notna(), offered.astype(object))
    return var.assign(**filled.astype(dict.fromkeys(["start", "end", *CDS], float))), found >= 0


def check_match(var: pd.DataFrame, matched: np.ndarray, reads: np.ndarray, annotation: File, known: pd.Index) -> None:
    """Refuse an annotation that lacks most counts, unless it is that of some of the genes that the counts name."""
    described = matched | has_model(var)
    gene = var[keys.GENE_ID].astype(object)
    in_its_genes = (gene.isna() | is_in(gene, gene[described])).to_numpy()
    if not matched.any() or 2 * reads[described].sum() < reads[in_its_genes].sum():
        raise ValueError(
            f"The annotation {annotation} does not match the counts: it has {matched.sum():,} of their {len(var):,} "
            f"transcripts. It lacks {some(var.index[~matched], 3)}, and has {some(known[:3])}. "
            "Give the annotation that the transcripts were counted against, or that their tool wrote."
        )
    if (share := reads[~described].sum() / max(reads.sum(), 1)) > 0:
        (logger.warning if share > 0.1 else logger.info)(
            f"{annotation} lacks {(~described & (reads > 0)).sum():,} transcripts, with {share:.1%} of the counts. "
            "They take no part in the events of exons."
        )


def with_genes(var: pd.DataFrame) -> pd.DataFrame:
    """Return `var` with the genes that GENCODE's long names hold. Without ids, symbols stand for the genes."""
    genes = var.reindex(columns=GENE).astype(object)
    if genes[keys.GENE_ID].isna().all():
        genes[keys.GENE_ID] = genes[keys.GENE_NAME]
    if genes[keys.GENE_ID].isna().all():
        genes = pd.Series(var.index, var.index, object).str.extract(_GENCODE_NAME).astype(object)
    return var.assign(**genes)


def with_symbols(var: pd.DataFrame) -> pd.DataFrame:
    """Give all transcripts of a gene one name: its id if that is a symbol, else the first that they have."""
    ids, names = (var[key].astype(object) for key in GENE)
    by = ids.to_numpy()
    named = names.groupby(by).transform("first") if names.notna().any() else names
    is_symbol = is_in(ids, names.dropna()) | (named.isna() & ~ids.astype(str).str.match(_NO_SYMBOL))
    return var.assign(**{keys.GENE_NAME: np.where(is_symbol, ids, named)})
