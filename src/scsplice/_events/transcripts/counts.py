"""Sums over the columns of `transcripts`, in memory or lazily."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from scsplice._core import columns, keys, store
from scsplice._core.checks import as_counts
from scsplice._core.container import storable
from scsplice._core.names import is_in
from scsplice._core.wide_sums import wide_sums

SOURCE = "The 'transcripts' modality"
READ, GENE_SUMS = "read_transcripts", "gene_sums"  # Records of `transcripts`, and of the `rna` made from it


def ones_at(rows: ArrayLike, targets: ArrayLike, n_rows: int, n_targets: int) -> sparse.csc_matrix:
    """Return the transcripts x targets matrix that adds each of `rows` to its target, once."""
    entries = (np.ones(len(np.asarray(rows)), bool), (np.asarray(rows), np.asarray(targets)))
    return sparse.csc_matrix(entries, (n_rows, n_targets)).astype(np.int32)


def sums(counts: Any, pick: sparse.csc_matrix) -> Any:
    """Return `counts @ pick`, lazily if the counts are lazy."""
    return columns.products(_sums, counts, [pick])


def _sums(counts: Any, picks: Sequence[sparse.csc_matrix]) -> sparse.csc_matrix:
    return wide_sums(as_counts(counts, SOURCE), picks[0])


def gene_numbers(var: pd.DataFrame) -> np.ndarray:
    """Number the genes of transcripts, in their order. One without a gene is its own."""
    return pd.factorize(var[keys.GENE_ID].astype(object).where(var[keys.GENE_ID].notna(), var.index))[0]


def gene_sums(transcripts: AnnData) -> AnnData:
    """Make the `rna` modality."""
    var, gene = transcripts.var, gene_numbers(transcripts.var)
    first = var.iloc[np.unique(gene, return_index=True)[1]]
    names = first[keys.GENE_ID].astype(object).where(first[keys.GENE_ID].notna(), first.index)
    names = names.mask(is_in(names, var.index), names + "-gene")  # A MuData's features need names of their own.
    genes = storable(first[[keys.GENE_ID, keys.GENE_NAME]].set_axis(pd.Index(names, dtype=object)))
    counts = sums(transcripts.X, ones_at(np.arange(len(var)), gene, len(var), len(genes)))
    rna = AnnData(counts, obs=transcripts.obs.copy(), var=genes, uns={keys.UMI: transcripts.uns[keys.UMI]})
    store.record(rna, GENE_SUMS, tool=READ, params={})
    return rna


def stacked_counts(parts: list[Any], places: list[np.ndarray], n_transcripts: int) -> sparse.csc_matrix:
    """Put the samples' cells below each other, with each sample's transcripts in their `places`."""
    if len(parts) > 1:
        moved = [
            sparse.csr_matrix((own.data, at.astype(np.int32)[own.indices], own.indptr), (own.shape[0], n_transcripts))
            for own, at in zip(map(sparse.csr_matrix, parts), places, strict=True)
        ]
        parts = [sparse.vstack(moved, format="csr")]
    counts = as_counts(parts[0], SOURCE)
    if not counts.data.all():
        counts.eliminate_zeros()
    return counts
