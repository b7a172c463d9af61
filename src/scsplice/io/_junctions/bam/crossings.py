"""Count the molecules that cross exon-intron boundaries unspliced."""

from collections.abc import Collection
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys
from scsplice._core.messages import logger
from scsplice._core.numbering import Numbering
from scsplice._events.axis import TRACK, on_axis, site_positions, strand_of
from scsplice._events.boundaries import IS_LEFT, PRIMING, REACH, pre_mrna_share, split_off, telling_boundaries
from scsplice._events.contigs import MINUS, PLUS, standard_contigs
from scsplice._events.gene_models import GeneModels, check_same_genome
from scsplice.io._genome import Genome
from scsplice.io._junctions.bam.alignments import REVERSE, SECOND_MATE, Alignments, alignments
from scsplice.io._junctions.bam.files import Bam, records_of
from scsplice.io._junctions.build import Introns
from scsplice.io._paths import File

type Library = Literal["forward", "reverse", "unstranded"]
LIBRARIES: tuple[Library, ...] = ("forward", "reverse", "unstranded")

_ENOUGH_READS, _FEWEST_READS = 1000, 50
_STRANDED, _CONTRADICTED = 0.9, 0.75  # Shares of the spliced reads that lie the library's way
_PRIMED_WITHIN, _RUN, _SEQUENCES_AT_ONCE = 300, 13, 5000
_LOW_HALF = 0xFFFFFFFF


class Sites(NamedTuple):
    """Places as one file numbers them, ascending: the contig in the high half, and the position in the low."""

    place: np.ndarray
    strand: np.ndarray


def _sites(axis: np.ndarray, contigs: pd.Series, of_file: tuple[str, ...]) -> Sites:
    own = pd.Series(np.arange(len(of_file)), standard_contigs(of_file)).groupby(level=0).first()
    contig = own.reindex(contigs.index, fill_value=-1).to_numpy()[axis // TRACK // 3]
    place = contig << 32 | axis % TRACK
    row = np.argsort(place)[(contig < 0).sum() :]
    return Sites(place[row], strand_of(axis[row]))


class Crossings:
    """The boundaries that are counted in a library, and their places in each file."""

    def __init__(
        self, path: File, models: GeneModels, contigs: pd.Series, bams: Collection[Bam], library: Library | None
    ) -> None:
        self._path, self._models, self._contigs = path, models, contigs
        self._starts = lru_cache(4)(lambda of_file: _sites(models.introns["start"].to_numpy(), contigs, of_file))
        self._is_given, self.library = library is not None, library or self._guess_library(bams)
        self.var = telling_boundaries(models, contigs, stranded=self.library != "unstranded")
        if self.var.empty:
            raise ValueError(
                f"{path} has no intron with a boundary that is free of other exons and genes, so retention "
                "cannot be measured. Give a GTF or GFF3 file of whole transcripts."
            )
        axis = on_axis(self.var, contigs)["start"].to_numpy()
        self.sites = lru_cache(4)(lambda of_file: _sites(axis, contigs, of_file))
        logger.info(f"Counting {len(self.var):,} exon-intron boundaries, with library={self.library!r}.")

    def orientations(self, reads: Alignments, bam: Bam) -> np.ndarray:
        """Count the annotated introns in reads that lie along their gene, and in those that lie against it."""
        (read, _, end, _), starts = reads.segments, self._starts(bam.contigs)
        left = np.flatnonzero(read[:-1] == read[1:])
        found = site_positions(reads.contig[read[left]] << 32 | end[left] + 1, starts.place)
        is_against = _fragment_strands(reads)[read[left[found >= 0]]] != starts.strand[found[found >= 0]]
        return np.bincount(is_against, minlength=2)

    def _guess_library(self, bams: Collection[Bam]) -> Library:
        counts = np.zeros(2)
        for bam in bams:
            with records_of(bam, threads=False) as pieces:
                for reads in alignments(pieces, []):
                    if (counts := counts + self.orientations(reads, bam)).sum() >= _ENOUGH_READS:
                        return _library(counts)
        return _library(counts)

    def check_library(self, counts: np.ndarray, bam: Bam) -> None:
        """Refuse a file that lacks the strand which the first reads, or the user, promised."""
        if self.library != "unstranded" and counts.sum() >= _FEWEST_READS:
            share = counts[LIBRARIES.index(self.library)] / counts.sum()
            if share < _CONTRADICTED:
                source = "you said" if self._is_given else "the first reads were"
                raise ValueError(
                    f"{bam.path} is not of a {self.library} library, as {source}: only {share:.0%} of its spliced "
                    "reads lie that way. Pass `library='unstranded'`, or read each kind of library on its own."
                )

    def split(self, counted: AnnData) -> tuple[AnnData, AnnData]:
        """Make `junctions` and `boundaries` of what was counted."""
        junctions, boundaries = split_off(counted, self.var)
        check_same_genome(on_axis(junctions.var, self._contigs), self._models, self._path)
        junctions.obs[keys.PRE_MRNA] = pre_mrna_share(junctions, boundaries)
        return junctions, boundaries

    def mark_priming(self, genome: Genome) -> None:
        """Flag the boundaries near which the intron has 13 A with at most one mismatch, where oligo-dT can prime."""
        flags = []
        for first in range(0, len(self.var), _SEQUENCES_AT_ONCE):
            var = self.var.iloc[first : first + _SEQUENCES_AT_ONCE]
            length = np.minimum(var[REACH], _PRIMED_WITHIN)
            start = np.where(var[IS_LEFT], var["end"], var["end"] - length)
            texts = genome.fetch(var["chrom"], start, start + length - 1, var["strand"])
            is_a = np.array(texts, f"S{_PRIMED_WITHIN}").view(np.uint8).reshape(len(var), -1) == ord("A")
            seen = np.cumsum(np.pad(is_a, ((0, 0), (1, 0))), axis=1, dtype=np.int16)
            flags.append((seen[:, _RUN:] - seen[:, :-_RUN] >= _RUN - 1).any(axis=1))
        self.var[PRIMING] = np.concatenate(flags)


def _library(counts: np.ndarray) -> Library:
    is_stranded = counts.sum() >= _FEWEST_READS and counts.max() >= _STRANDED * counts.sum()
    return LIBRARIES[counts.argmax()] if is_stranded else "unstranded"


def _fragment_strands(reads: Alignments) -> np.ndarray:
    """Return the strand of each read, or of its first mate."""
    return np.where((reads.flag & REVERSE > 0) != (reads.flag & SECOND_MATE > 0), MINUS, PLUS)


class BoundaryTally:
    """The distinct molecules on each boundary in each cell of one file."""

    def __init__(self, crossings: Crossings, bam: Bam, min_anchor: int) -> None:
        self._crossings, self._bam, self._min_anchor = crossings, bam, min_anchor
        self.sites = crossings.sites(bam.contigs)
        self._molecules = Numbering()  # Cell and boundary, molecule
        self._orientations = np.zeros(2)

    def add(self, reads: Alignments, cell: np.ndarray, molecule: np.ndarray) -> None:
        """Note the boundaries of more reads."""
        read, start, end, _ = reads.segments
        origin, library = reads.contig[read] << 32, self._crossings.library
        first = self.sites.place.searchsorted(origin + start + self._min_anchor - 1)
        sizes = np.maximum(self.sites.place.searchsorted(origin + end - self._min_anchor, "right") - first, 0)
        site, read = np.arange(sizes.sum()) + np.repeat(first - np.cumsum(sizes) + sizes, sizes), np.repeat(read, sizes)
        counts = cell[read] >= 0
        if library != "unstranded":
            counts &= (_fragment_strands(reads)[read] == self.sites.strand[site]) == (library == "forward")
            self._orientations += self._crossings.orientations(reads, self._bam)
        self._molecules.number(np.column_stack([cell[read] << 32 | site, molecule[read]])[counts])

    def beside(self, introns: Introns, counts: sparse.csr_matrix) -> tuple[Introns, sparse.csr_matrix]:
        """Add the boundaries to a file's junctions, as further columns."""
        self._crossings.check_library(self._orientations, self._bam)
        places = self._molecules.pairs[:, 0]
        site, column = np.unique(places & _LOW_HALF, return_inverse=True)
        own = sparse.csr_matrix((np.ones(len(places), np.int32), (places >> 32, column)), (counts.shape[0], len(site)))
        used, contig = np.unique(self.sites.place[site] >> 32, return_inverse=True)
        start = self.sites.place[site] & _LOW_HALF
        added = (contig + len(introns.contigs), start, start + 1, self.sites.strand[site])
        names = [*introns.contigs, *(self._bam.contigs[at] for at in used)]
        return Introns(names, *map(np.append, introns[1:], added, strict=True)), sparse.hstack(
            [counts, own], format="csr"
        )
