"""What an annotation says about junctions: their strand, their gene, and whether they are constitutive."""

from os import PathLike
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from scsplice._core import keys
from scsplice._core.messages import some
from scsplice._events.axis import (
    SPAN,
    TRACK,
    distinct,
    is_among,
    on_axis,
    on_strand,
    positions,
    site_positions,
    strand_of,
)
from scsplice._events.contigs import MINUS, PLUS, UNKNOWN
from scsplice._events.conventions import check_convention
from scsplice._events.members import Events

# With the right genome most junctions in genes use an annotated splice site; with another, next to none do.
_MIN_ANNOTATED_SHARE = 0.05
_SAMPLE = 20_000
_CODING = 1 << 28  # More than the uses of any gene's splice sites


class GeneModels(NamedTuple):
    """An annotation on the axis. `gene` is a row of `genes`."""

    genes: pd.DataFrame  # start, end, gene_id, gene_name, coding
    exons: pd.DataFrame  # start, end, gene, and whether it is its transcript's leftmost or rightmost
    introns: pd.DataFrame  # Distinct start and end
    constitutive: pd.DataFrame  # Distinct start and end, with gene


def gene_models(rows: pd.DataFrame, contigs: pd.Series, path: str | PathLike[str]) -> GeneModels:
    """Take those of an annotation's rows that lie on the data's contigs."""
    exons = on_axis(rows, contigs)
    usable = (exons["start"] >= 0) & (strand_of(exons["start"]) != UNKNOWN) & rows[keys.GENE_ID].notna()
    if not usable.any():
        raise ValueError(
            f"{path} has no stranded exon on the junctions' contigs: it has {some(rows['chrom'].unique())}, "
            f"against {some(contigs)}. Give the annotation of the genome that the reads were aligned to."
        )
    rows, exons = rows[usable], exons[usable].copy()
    exons["gene"] = _number_pairs(exons["start"] // TRACK, rows[keys.GENE_ID].cat.codes)
    exons["transcript"] = _number_pairs(exons["gene"], rows["transcript_id"].cat.codes)
    # Where the file names no biotypes, every gene and transcript may be coding.
    coding = rows[["gene_biotype", "transcript_biotype"]]
    coding = coding.isna() | coding.isin(["protein_coding"])
    exons["coding"] = coding.all(axis=1)

    genes = exons.groupby("gene").agg(start=("start", "min"), end=("end", "max"), coding=("coding", "any"))
    names = rows.loc[~exons["gene"].duplicated(), [keys.GENE_ID, keys.GENE_NAME]]
    genes = genes.join(names.reset_index(drop=True))

    exons = exons.drop_duplicates(["transcript", *SPAN]).sort_values(["transcript", "start"], ignore_index=True)
    exons["leftmost"] = exons["transcript"].diff() != 0
    exons["rightmost"] = exons["transcript"].diff(-1) != 0
    introns = exons.assign(start=exons["end"] + 1, end=np.roll(exons["start"], -1) - 1)
    introns = introns[~introns["rightmost"] & (introns["start"] <= introns["end"])]
    n_isoforms = np.bincount(exons["gene"][exons["leftmost"] & exons["coding"]], minlength=len(genes))
    uses = introns[introns["coding"]].groupby(["gene", *SPAN], sort=False).size().reset_index(name="n")
    constitutive = uses[uses["n"] == n_isoforms[uses["gene"]]].drop_duplicates(SPAN)
    return GeneModels(genes, exons, introns[SPAN].drop_duplicates(), constitutive)


def _number_pairs(first: pd.Series, second: pd.Series) -> np.ndarray:
    return pd.factorize((first.to_numpy(dtype=np.int64) << 32) + second.to_numpy(dtype=np.int64))[0]


def check_same_genome(junctions: pd.DataFrame, models: GeneModels, path: str | PathLike[str]) -> None:
    """Refuse an annotation whose splice sites the junctions do not use. Either may cover only part of a genome."""
    check_convention(junctions, models.introns, path)
    junctions, exons = on_strand(junctions, PLUS), on_strand(models.exons, PLUS)
    annotated = np.sum(is_among(junctions["start"] - 1, exons["end"]) | is_among(junctions["end"] + 1, exons["start"]))
    in_genes = (_enclosing(junctions, models.exons.assign(**exons)) >= 0).sum()
    if annotated <= _MIN_ANNOTATED_SHARE * in_genes:
        raise ValueError(
            f"{path} seems to describe another genome or assembly: {in_genes:,} of {len(junctions):,} junctions lie "
            f"in its genes, and {annotated:,} use one of its splice sites. "
            "Give the annotation of the genome that the reads were aligned to."
        )


def with_strands(junctions: pd.DataFrame, models: GeneModels | None) -> pd.DataFrame:
    """Give each junction of unknown strand that of the same intron, else of a splice site that it shares."""
    strand = strand_of(junctions["start"])
    references = [*([] if models is None else [models.introns]), junctions[strand != UNKNOWN]]

    def same_intron(spans: pd.DataFrame, known: pd.DataFrame) -> np.ndarray:
        return positions(spans["start"], spans["end"], known) >= 0

    def same_site(spans: pd.DataFrame, known: pd.DataFrame) -> np.ndarray:
        return is_among(spans["start"], known["start"]) | is_among(spans["end"], known["end"])

    for matches in (same_intron, same_site):
        for known in references:
            if len(unknown := np.flatnonzero(strand == UNKNOWN)):
                plus, minus = (matches(on_strand(junctions.iloc[unknown], side), known) for side in (PLUS, MINUS))
                strand[unknown] = np.select([plus & ~minus, minus & ~plus], [PLUS, MINUS], UNKNOWN)
    return on_strand(junctions, strand)


def genes_of(introns: pd.DataFrame, owners: np.ndarray, models: GeneModels) -> np.ndarray:
    """Return the gene of each owner of introns, or -1.

    It is the gene with most of their splice sites, then a coding one, then the one whose transcripts use those
    sites most. Without an annotated site, it is that of a transcript around them.
    """
    genes, n_genes = np.full(owners.max(initial=-1) + 1, -1), len(models.genes)
    genes[owners] = _enclosing(introns, models.exons)
    # The criteria are the digits of one number: sites, coding, uses, and last the gene itself, counted down.
    votes = sparse.csr_matrix((len(genes), n_genes), dtype=np.int64)
    for own, other, step in (("start", "end", -1), ("end", "start", 1)):
        sites = distinct(models.exons[other])
        uses = _tally(site_positions(models.exons[other], sites), models.exons["gene"].to_numpy(), len(sites), n_genes)
        uses.data += 2 * _CODING
        found = site_positions(introns[own] + step, sites)
        votes += _tally(owners[found >= 0], found[found >= 0], len(genes), len(sites)) @ uses
    scores = votes.data + _CODING * models.genes["coding"].to_numpy()[votes.indices]
    voted = np.flatnonzero(np.diff(votes.indptr))
    genes[voted] = -np.maximum.reduceat(scores * n_genes - votes.indices, votes.indptr[voted]) % n_genes
    return genes


def _tally(rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(rows), np.int64), (rows, columns)), shape=shape)


def _enclosing(spans: pd.DataFrame, exons: pd.DataFrame) -> np.ndarray:
    """Return the gene of the transcript that starts before a span and reaches furthest, if that is past its end.

    A gene's own span will not do: copies of a small RNA share one name across a whole chromosome.
    """
    firsts, lasts = exons[exons["leftmost"]], exons[exons["rightmost"]]
    order = np.argsort(firsts["start"].to_numpy())
    reach, genes = np.maximum.accumulate(lasts["end"].to_numpy()[order]), firsts["gene"].to_numpy()[order]
    before = firsts["start"].to_numpy()[order].searchsorted(spans["start"], "right") - 1
    return np.where((before >= 0) & (reach[before] >= spans["end"]), genes[reach.searchsorted(reach)][before], -1)


def gene_columns(genes: np.ndarray, models: GeneModels) -> dict[str, pd.Categorical]:
    """Return the ids and names of genes, missing for -1."""
    columns = {}
    for key in (keys.GENE_ID, keys.GENE_NAME):
        values = pd.Categorical(models.genes[key]).take(genes, allow_fill=True).remove_unused_categories()
        columns[key] = values.rename_categories(values.categories.astype(object))
    return columns


def junction_annotation(junctions: pd.DataFrame, models: GeneModels) -> dict[str, ArrayLike]:
    """Return the columns that an annotation adds to the `var` of `junctions`."""
    found = positions(junctions["start"], junctions["end"], models.constitutive)
    genes = genes_of(junctions, np.arange(len(junctions)), models)
    genes[found >= 0] = models.constitutive["gene"].to_numpy()[found[found >= 0]]
    # A coverage rate must count the constitutive junctions that no cell has a read on, and so have no column.
    per_gene = np.bincount(models.constitutive["gene"], minlength=len(models.genes) + 1).astype(np.int32)
    return {**gene_columns(genes, models), keys.CONSTITUTIVE: found >= 0, keys.N_CONSTITUTIVE: per_gene[genes]}


def event_genes(events: Events, models: GeneModels) -> dict[str, pd.Categorical]:
    """Return the gene columns of events, going by their main junctions."""
    main = events.members[events.members["main"]]
    return gene_columns(genes_of(main, main["event"].to_numpy(), models), models)


def is_antisense(junctions: pd.DataFrame, models: GeneModels) -> bool:
    """Tell whether nearly all of the annotated junctions that have a strand have the wrong one."""
    junctions = junctions[strand_of(junctions["start"]) != UNKNOWN]
    junctions = junctions[:: len(junctions) // _SAMPLE + 1]
    turned = on_strand(junctions, PLUS + MINUS - strand_of(junctions["start"]))
    right, wrong = ((positions(each["start"], each["end"], models.introns) >= 0).sum() for each in (junctions, turned))
    return bool(wrong > 10 * right)
