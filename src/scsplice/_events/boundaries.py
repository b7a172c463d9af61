"""Exon-intron boundaries, which unspliced molecules cross.

A boundary is the span of its two bases, one in the exon and one in the intron, so it is listed like a junction.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys
from scsplice._core.columns import by_column, in_memory, side_by_side
from scsplice._core.container import storable
from scsplice._core.messages import logger
from scsplice._core.rows import row_sums, take_rows
from scsplice._events.axis import SPAN, contig_names, mirrored, off_axis, on_axis, on_strand, positions
from scsplice._events.contigs import PLUS
from scsplice._events.counting import summed
from scsplice._events.gene_models import GeneModels, gene_columns
from scsplice._events.ids import junction_ids
from scsplice._math.overlaps import points_within

IS_LEFT, PRIMING, REACH = "left_of_intron", "internal_priming", "intron_length"


def telling_boundaries(models: GeneModels, contigs: pd.Series, *, stranded: bool) -> pd.DataFrame:
    """Return the `var` of `boundaries`: those that nothing but their own unspliced intron would cover."""
    left = _uncovered(models.introns, models.exons)
    right = mirrored(_uncovered(mirrored(models.introns), mirrored(models.exons)))
    spans = pd.concat([left.assign(**{IS_LEFT: True}), right.assign(**{IS_LEFT: False})], ignore_index=True)
    own, genes = (each if stranded else on_strand(each, PLUS) for each in (spans, models.genes))
    gene, boundary = points_within(genes["start"].to_numpy(), genes["end"].to_numpy() - 1, own["start"].to_numpy())
    owner = np.zeros(len(spans), np.int64)
    owner[boundary] = gene
    is_alone = (np.bincount(boundary, minlength=len(spans)) == 1) & ~on_strand(spans, PLUS).duplicated(keep=False)
    spans = spans.assign(gene=owner)[is_alone].sort_values("start")
    places = off_axis(spans, contigs)
    var = places.assign(
        **gene_columns(spans["gene"].to_numpy(), models), **spans[[IS_LEFT, REACH]].reset_index(drop=True)
    )
    return storable(var.set_axis(junction_ids(*(column for _, column in places.items()))))


def _uncovered(introns: pd.DataFrame, exons: pd.DataFrame) -> pd.DataFrame:
    """Return the boundaries at the start of introns. An exon that spans the whole intron is its retention."""
    shortest = introns.groupby("start", as_index=False)["end"].min()
    first, last = (shortest[side].to_numpy() for side in SPAN)
    exons = exons[SPAN].drop_duplicates()
    exon, intron = points_within(exons["start"].to_numpy() + 1, exons["end"].to_numpy(), first)
    ends_within = exons["end"].to_numpy()[exon] <= last[intron]
    is_free = np.bincount(intron[ends_within], minlength=len(first)) == 0
    return pd.DataFrame({"start": first - 1, "end": first, REACH: last - first + 1})[is_free]


def boundaries_of(introns: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the left boundary of each intron, and the right one."""
    start, end = (introns[side].to_numpy() for side in SPAN)
    return [pd.DataFrame({"start": start - 1, "end": start}), pd.DataFrame({"start": end, "end": end + 1})]


def unstranded_spans(*tables: pd.DataFrame) -> list[pd.DataFrame]:
    """Put tables of spans on one axis, whatever their strand."""
    contigs = contig_names(*tables)
    return [on_strand(on_axis(table, contigs), PLUS) for table in tables]


def split_off(counted: AnnData, var: pd.DataFrame) -> tuple[AnnData, AnnData]:
    """Divide columns that were counted together into `junctions` and `boundaries`, which has every row of `var`."""
    spans, known = unstranded_spans(counted.var, var)
    boundary = positions(spans["start"], spans["end"], known)
    own, others = np.flatnonzero(boundary >= 0), np.flatnonzero(boundary < 0)
    counts = _moved(counted, others, np.arange(len(others)), len(others))
    junctions = AnnData(counts, obs=counted.obs, var=counted.var.iloc[others].copy())
    return junctions, AnnData(_moved(counted, own, boundary[own], len(var)), obs=counted.obs[[]], var=var)


def _moved(adata: AnnData, column: np.ndarray, target: np.ndarray, n_targets: int) -> Any:
    entries = np.ones(len(column), np.int32), (column, target)
    return summed(by_column(adata.X), sparse.csc_matrix(entries, shape=(adata.n_vars, n_targets)))


def pre_mrna_share(junctions: AnnData, boundaries: AnnData) -> pd.Series:
    """Return the share of each cell's molecules at the boundaries that are unspliced there."""
    spans, known = unstranded_spans(junctions.var, boundaries.var)
    ends = np.concatenate(
        [np.flatnonzero(positions(side["start"], side["end"], known) >= 0) for side in boundaries_of(spans)]
    )
    spliced = row_sums(_moved(junctions, ends, np.arange(len(ends)), len(ends)))
    unspliced = pd.Series(row_sums(boundaries.X), boundaries.obs_names).reindex(junctions.obs_names)
    return (unspliced / (unspliced + spliced)).rename(keys.PRE_MRNA)


def beside_junctions(junctions: AnnData, boundaries: AnnData | None) -> AnnData:
    """Return the junctions with the boundaries as further columns."""
    if boundaries is None:
        return junctions
    rows = boundaries.obs_names.get_indexer(junctions.obs_names)
    if (rows < 0).any():
        raise ValueError(
            f"The 'boundaries' modality lacks {(rows < 0).sum():,} cells of 'junctions'. Subset both to the same cells."
        )
    counts = by_column(boundaries.X)
    counts = counts if boundaries.obs_names.equals(junctions.obs_names) else take_rows(counts, rows)
    var = pd.concat(
        [each.var[["chrom", *SPAN, "strand"]].astype({"chrom": object}) for each in (junctions, boundaries)]
    )
    counts = side_by_side(by_column(junctions.X), counts)
    return AnnData(counts, obs=junctions.obs[[]], var=var.set_axis(np.arange(len(var)).astype(str)), uns=junctions.uns)


def united_boundaries(parts: Sequence[AnnData], obs: pd.DataFrame) -> AnnData:
    """Join the cells of several experiments, on the boundaries that all of them counted."""
    first, *_ = spans = unstranded_spans(*(adata.var for adata in parts))
    found = np.array([positions(first["start"], first["end"], each) for each in spans])
    found = found[:, (found >= 0).all(axis=0)]
    if found.shape[1] < max(map(len, spans)):
        logger.warning(f"The experiments counted different boundaries. Keeping the {found.shape[1]:,} that all have.")
    counts = [sparse.csc_matrix(in_memory(adata.X))[:, own] for adata, own in zip(parts, found, strict=True)]
    return AnnData(sparse.vstack(counts, format="csc"), obs=obs, var=parts[0].var.iloc[found[0]].copy())
