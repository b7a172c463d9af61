"""What expression needs from an annotation: the gene of each transcript, and the length of each gene."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.genes import match_genes
from scsplice._core.messages import logger, some
from scsplice.io._annotation import read_annotation
from scsplice.io._paths import File
from scsplice.io._tables.headers import GENE_HEADERS, TRANSCRIPT_HEADER
from scsplice.io._tables.read import read_table

_GENCODE_NAME = r"^[^|]+\|(?P<gene_id>[^|]+)\|(?:[^|]*\|){3}(?P<gene_name>[^|]*)"


def is_gtf(path: File) -> bool:
    """Tell a GTF or GFF3 file from a transcript-to-gene table."""
    return bool({".gtf", ".gff", ".gff3"} & {suffix.lower() for suffix in Path(path).suffixes})


def genes_of(transcripts: pd.Index, annotation: File | None, source: object) -> pd.DataFrame:
    """Return each transcript's `gene_id` and `gene_name`. One that has no gene, such as a spike-in, is its own."""
    names = pd.Series(transcripts, dtype=object)
    if annotation is None:
        genes = names.str.extract(_GENCODE_NAME)
    else:
        known = transcript_table(annotation)
        names, genes = names.str.split("|").str[0], pd.DataFrame(index=names.index, columns=known.columns, dtype=object)
        for suffix in ("$", r"\.\d+(?=(_PAR_Y)?$)|^(rna-|transcript:)"):
            offered = known.set_axis(known.index.str.replace(suffix, "", regex=True))
            found = offered[~offered.index.duplicated()].reindex(names.str.replace(suffix, "", regex=True))
            genes = genes.where(genes[keys.GENE_ID].notna(), found.set_axis(names.index), axis=0)
    matched = genes[keys.GENE_ID].notna()
    if matched.mean() < 0.5:
        raise ValueError(
            f"{source} lists transcripts, but only {matched.sum():,} of {len(names):,} have a gene"
            f"{f' in {annotation}' if annotation else ''}; {some(names[~matched], 3)} have none. Give the GTF or the "
            "transcript-to-gene table of the same release to `sp.io.read_expression(path, annotation=...)`."
        )
    (logger.info if matched.all() else logger.warning)(
        f"Matched {matched.sum():,} of {len(names):,} transcripts to genes."
    )
    return genes.assign(**{keys.GENE_ID: genes[keys.GENE_ID].where(matched, names)})


def transcript_table(path: File) -> pd.DataFrame:
    """Return the genes of a GTF or a transcript-to-gene table, indexed by transcript."""
    columns = ["transcript_id", keys.GENE_ID, keys.GENE_NAME]
    if is_gtf(path):
        table = read_annotation(path)[columns].dropna(subset=columns[:2]).drop_duplicates()
    else:
        table = read_table(path, header=False)  # A header does no harm: it matches no transcript.
        if table.shape[1] < 2:
            raise ValueError(f"{path} has one column. Give transcripts in the first, and their genes in the second.")
        table = table[_in_order(table)].astype(object)
        table = table.mask(table == "").set_axis(columns[: table.shape[1]], axis=1).dropna(subset=columns[:2])
    return table.astype(object).set_index(columns[0])


def _in_order(table: pd.DataFrame) -> list[str]:
    """Return the columns of transcripts, genes and symbols: by their headers, or else as they come."""
    patterns, headers = (TRANSCRIPT_HEADER, *GENE_HEADERS.values()), table.iloc[0].items
    headed = [at for pattern in patterns for at in [at for at, text in headers() if re.fullmatch(pattern, text)][:1]]
    if len(headed) > 1 and re.fullmatch(TRANSCRIPT_HEADER, table[headed[0]].iloc[0]):
        return headed
    order = list(table.columns[:3])
    return sorted(order[:2], key=lambda at: -table[at].nunique()) + order[2:]  # Transcripts outnumber genes.


def gene_lengths(genes: pd.DataFrame, annotation: File) -> np.ndarray:
    """Return the bases that each gene's exons cover, as featureCounts does; NaN for genes that the file lacks."""
    exons = read_annotation(annotation).dropna(subset=keys.GENE_ID).sort_values("start")
    by_gene = [exons[keys.GENE_ID], exons["chrom"]]
    reach = exons["end"].groupby(by_gene, observed=True).cummax()
    before = reach.groupby(by_gene, observed=True).shift(fill_value=0)
    exons["length"] = reach - np.maximum(exons["start"] - 1, before)
    known = exons.groupby(keys.GENE_ID, observed=True).agg({"length": "sum", keys.GENE_NAME: "first"})
    known.index = known.index.astype(object)
    names = genes.index.to_numpy(dtype=object)
    wanted = pd.DataFrame({key: np.asarray(genes.get(key, names), object) for key in (keys.GENE_ID, keys.GENE_NAME)})
    return np.append(known["length"].to_numpy(float), np.nan)[match_genes(wanted, known, str(annotation))]
