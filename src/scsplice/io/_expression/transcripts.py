"""Recognise values of transcripts, and sum them by gene."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import keys
from scsplice._core.checks import check_unique
from scsplice._core.names import is_in
from scsplice.io._expression.genes import genes_of, transcript_table
from scsplice.io._paths import File
from scsplice.io._tables.headers import COMMON_GENES, TRANSCRIPT_HEADER
from scsplice.io._tables.numbers import MISSING
from scsplice.io._tables.read import begin_with

TRANSCRIPT = "transcript_id"
# Ensembl, RefSeq, FlyBase, UCSC, Araport, StringTie, PacBio, Cufflinks and Trinity
_TRANSCRIPT_ID = (
    r"ENS[A-Z]*T\d{6}|(rna-)?[NX][MR]_\d{6}|FBtr\d|uc\d{3}[a-z]{3}\.|AT[1-5CM]G\d{5}\.\d"
    r"|(M?STRG|PB)\.\d+\.\d|TCONS_\d|TRINITY_\w+_i\d"
)
_GENE_ID = r"ENS[A-Z]*G\d{6}|FBgn\d|WBGene\d"
_GENES_PER_TRANSCRIPT = 0.95  # A few ids repeat in tables of genes too.


def are_transcripts(features: pd.DataFrame, annotation: File | None) -> bool:
    """Tell whether rows are transcripts: by their ids, by sharing genes, or by the annotation."""
    names = features.index
    if begin_with(names, _GENE_ID).mean() > 0.5:
        return False
    if begin_with(names, _TRANSCRIPT_ID).mean() > 0.5:
        return True
    if keys.GENE_ID in features and names.is_unique:
        genes = features[keys.GENE_ID].dropna()
        genes = genes[~genes.isin([*MISSING, "None", "-"])]
        if genes.nunique() < _GENES_PER_TRANSCRIPT * len(genes):
            return True
    if annotation is None or begin_with(names, COMMON_GENES).any():
        return False
    known = transcript_table(annotation)

    def share(offered: Any) -> float:
        return float(is_in(_unversioned(names), _unversioned(pd.Index(offered).dropna().unique())).mean())

    return share(known.index) > max(0.5, *(share(column) for _, column in known.items()))


def _unversioned(names: pd.Index) -> pd.Index:
    return names.astype(object).str.replace(r"(?<=\d{4})\.\d+$|\|.*", "", regex=True)


def by_transcript(features: pd.DataFrame, corner: str) -> tuple[pd.DataFrame, bool | None]:
    """Index a matrix's rows by transcript if its headers show that they are such. `corner` heads their names."""
    rest = features.drop(columns=TRANSCRIPT, errors="ignore")
    # Some tools keep that header when they sum by gene.
    if re.fullmatch(TRANSCRIPT_HEADER, corner) and begin_with(features.index, _GENE_ID).mean() <= 0.5:
        return rest, True
    if TRANSCRIPT not in features or features.index.is_unique or not features[TRANSCRIPT].is_unique:
        return rest, None
    genes = {} if keys.GENE_ID in rest else {keys.GENE_ID: rest.index}
    return rest.assign(**genes).set_axis(pd.Index(features[TRANSCRIPT], dtype=object)), True


def summing(transcripts: pd.DataFrame, annotation: File | None, source: object) -> tuple[Any, pd.DataFrame]:
    """Return the transcripts x genes matrix that sums by gene, and the genes. The table's own genes come first."""
    check_unique(transcripts.index, "transcript", str(source))
    own = transcripts.filter([keys.GENE_ID, keys.GENE_NAME]).astype(object)
    if keys.GENE_ID not in own and (annotation is not None or keys.GENE_NAME not in own):
        own = genes_of(transcripts.index, annotation, source)
    ids = own.get(keys.GENE_ID, own.get(keys.GENE_NAME)).to_numpy()
    codes, genes = pd.factorize(np.where(pd.isna(ids), transcripts.index, ids))  # One without a gene is its own.
    described = own.iloc[np.unique(codes, return_index=True)[1]].drop(columns=keys.GENE_ID, errors="ignore")
    ones = sparse.csr_matrix((np.ones(len(codes), np.float32), (np.arange(len(codes)), codes)))
    return ones, described.set_axis(pd.Index(genes, dtype=object))
