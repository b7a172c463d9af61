"""Give every row its gene, where a file says so on only some rows, or does not group its transcripts."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scsplice._core.messages import logger

# Each column, and the one whose rows have it in common
_SHARED = {
    "gene_id": "transcript_id",
    "transcript_biotype": "transcript_id",
    "gene_name": "gene_id",
    "gene_biotype": "gene_id",
}


def with_shared_attributes(table: pd.DataFrame) -> pd.DataFrame:
    """Give the rows of a transcript or gene what any of them has."""
    for column, owner in _SHARED.items():
        table[column] = _shared_within(table[column], table[owner])
    return table


def _shared_within(values: pd.Series, groups: pd.Series) -> pd.Series | pd.Categorical:
    """Fill the gaps in a categorical with the first value of the same group."""
    codes, group = values.cat.codes.to_numpy(), groups.cat.codes.to_numpy()
    if (codes >= 0).all():
        return values
    known = np.flatnonzero((codes >= 0) & (group >= 0))
    found, firsts = np.unique(group[known], return_index=True)
    of_group = np.full(len(groups.cat.categories) + 1, -1)
    of_group[found] = codes[known[firsts]]
    return pd.Categorical.from_codes(np.where(codes < 0, of_group[group], codes), dtype=values.dtype)


def with_isoforms_grouped(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Join transcripts that are their own genes, as in UCSC's tables, where their exons share an end.

    The gene takes their common name as its id, or else the first of their ids.
    """
    if rows["gene_id"].hasnans:
        gene, name, transcript = (rows[key].astype(object) for key in ("gene_id", "gene_name", "transcript_id"))
        rows["gene_id"] = gene.where(gene.notna(), name.where(name.notna(), transcript)).astype("category")
        rows["locus"] = rows["gene_id"]
    genes, ids = rows["gene_id"].cat.codes.to_numpy(), rows["gene_id"].cat.categories.to_numpy(dtype=object)
    exons = rows[_is_a_transcript(rows)[genes]]
    if exons.empty:
        return rows
    own, links = exons["gene_id"].cat.codes.to_numpy(), []
    for side in ("start", "end"):
        sites = exons.groupby(["chrom", "strand", "gene_name", side], observed=True, dropna=False).ngroup().to_numpy()
        links.append(own[np.unique(sites, return_index=True)[1]][sites])
    edges = (np.ones(2 * len(own)), (np.tile(own, 2), np.concatenate(links)))
    _, groups = connected_components(sparse.coo_matrix(edges, (len(ids), len(ids))), directed=False)
    if not (is_joined := np.bincount(groups)[groups] > 1).any():
        return rows
    names = np.full(len(ids), None, object)
    names[own] = exons["gene_name"].to_numpy(dtype=object)
    firsts = pd.Series(ids).sort_values().groupby(pd.Series(groups)).transform("first").sort_index()
    joined = pd.Categorical(np.where(is_joined, np.where(pd.isna(names), firsts, names), ids))
    logger.warning(
        f"{path} does not group its transcripts into genes, so those whose exons share an end were joined: "
        f"{is_joined.sum():,} transcripts into {len(set(groups[is_joined])):,} genes."
    )
    rows["gene_id"] = joined.take(genes, allow_fill=True)
    rows["locus"] = rows["gene_id"]
    return rows


def _is_a_transcript(rows: pd.DataFrame) -> np.ndarray:
    """Flag the gene ids that repeat the id of each of their transcripts. A last flag stands for no gene."""
    genes, transcripts = (rows[key].cat for key in ("gene_id", "transcript_id"))
    own, of_transcript = genes.codes.to_numpy(np.int64), transcripts.codes.to_numpy(np.int64)
    pairs = pd.unique(((own << 32) + of_transcript)[(own >= 0) & (of_transcript >= 0)])
    own, size = pairs >> 32, len(genes.categories) + 1
    names = zip(genes.categories[own].tolist(), transcripts.categories[pairs % 2**32].tolist(), strict=True)
    # UCSC numbers the copies of a transcript.
    n_repeating = np.bincount(own, [transcript.partition("_dup")[0] in gene for gene, transcript in names], size)
    return (n_repeating > 0) & (n_repeating == np.bincount(own, minlength=size))
