"""Count each molecule once on each of its junctions. Only distinct molecules are held, however many reads they have."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from scsplice._core.numbering import Numbering
from scsplice._events.contigs import MINUS, PLUS, UNKNOWN
from scsplice.io._genome import Genome
from scsplice.io._junctions.bam.alignments import DUPLICATE, NAME, PAIRED, Alignments, digests
from scsplice.io._junctions.bam.platforms import Platform, is_tag
from scsplice.io._junctions.build import Introns, check_positions

_MOTIFS = {"GTAG": 1, "GCAG": 1, "ATAC": 1, "CTAC": 2, "CTGC": 2, "GTAT": 2}
_LOW_HALF = 0xFFFFFFFF


class Identities:
    """Tell the cell and the molecule of each read of one file."""

    def __init__(self, platform: Platform, *, duplicates: bool) -> None:
        self._platform = platform
        # Cell Ranger flags all but one read of a molecule, and that one need not be the spliced one.
        self._skipped = 0 if duplicates or platform.umi else DUPLICATE
        self._cells = Numbering()
        self.barcodes: list[str] = [] if platform.cell else [""]
        self.n_reads = self.n_untagged = 0
        sources = filter(None, (platform.cell, platform.umi or NAME))
        self.tags = list(dict.fromkeys(source if is_tag(source) else NAME for source in sources))

    def of(self, reads: Alignments) -> tuple[np.ndarray, np.ndarray]:
        """Return each read's place in `barcodes`, or -1 if it does not count; and a number for its molecule."""
        size, platform = len(reads.flag), self._platform
        cell, is_tagged = np.zeros(size, np.int64), np.ones(size, bool)
        if platform.umi:
            molecule = digests(_values(reads, platform.umi))
            is_tagged = molecule != 0
        else:
            molecule = np.where(reads.flag & PAIRED, digests(reads.texts[NAME]), self.n_reads + np.arange(size))
        if platform.cell:
            codes = digests(barcodes := _values(reads, platform.cell))
            is_tagged &= (codes != 0) & (codes != digests(pa.array([platform.no_cell], pa.binary()))[0])
            tagged = np.flatnonzero(is_tagged)
            cell[tagged] = self._cells.number(np.column_stack([codes[tagged], codes[tagged]]))
            new = np.flatnonzero(is_tagged & (cell >= len(self.barcodes)))
            firsts = new[np.unique(cell[new], return_index=True)[1]]
            self.barcodes += barcodes.take(firsts).cast(pa.string()).to_pylist()
        self.n_reads += size
        self.n_untagged += size - int(is_tagged.sum())
        return np.where(is_tagged & (reads.flag & self._skipped == 0), cell, -1), molecule


def _values(reads: Alignments, source: str) -> pa.Array:
    if is_tag(source):
        return reads.texts[source]
    matches = map(re.compile(source.encode()).search, reads.texts[NAME].to_pylist())
    return pa.array([(match and match[1]) or b"" for match in matches], pa.binary())


class JunctionTally:
    """The distinct molecules on each junction in each cell of one file."""

    def __init__(self, min_anchor: int) -> None:
        self._min_anchor = min_anchor
        self._junctions = Numbering()  # Contig and start, end and strand
        self._molecules = Numbering()  # Cell and junction, molecule

    def add(self, reads: Alignments, cell: np.ndarray, molecule: np.ndarray) -> None:
        """Note the junctions of more reads."""
        read, start, end, n_aligned = reads.segments
        is_anchor = (n_aligned >= self._min_anchor) & (cell[read] >= 0)
        left = np.flatnonzero((read[:-1] == read[1:]) & is_anchor[:-1] & is_anchor[1:])
        read = read[left]
        places = [reads.contig[read] << 32 | end[left] + 1, start[left + 1] - 1 << 2 | reads.strand[read]]
        junction = self._junctions.number(np.column_stack(places))
        self._molecules.number(np.column_stack([cell[read] << 32 | junction, molecule[read]]))

    def introns(self, contigs: Sequence[str]) -> Introns:
        """Return the junctions as the reads gave them."""
        first, second = self._junctions.pairs.T
        used, contig = np.unique(first >> 32, return_inverse=True)
        if not ((used >= 0) & (used < len(contigs))).all():
            raise ValueError("a read lies on no contig of its header")
        check_positions(start := first & _LOW_HALF, end := second >> 2)
        return Introns([contigs[at] for at in used], contig, start, end, second & 3)

    def totals(self) -> np.ndarray:
        """Return each junction's molecules in all cells."""
        return np.bincount(self._molecules.pairs[:, 0] & _LOW_HALF, minlength=len(self._junctions.pairs))

    def counts(
        self, introns: Introns, is_kept: np.ndarray, n_cells: int, genome: Genome | None
    ) -> tuple[Introns, sparse.csr_matrix]:
        """Take the junctions to be `introns`. Return the distinct ones, and cells x junctions counts."""
        introns = introns.take(is_kept)
        spans = Numbering().number(np.column_stack([introns.contig << 32 | introns.start, introns.end]))
        strand = _strands(introns, spans, genome)
        _, firsts, same = np.unique(3 * spans.astype(np.int64) + strand, return_index=True, return_inverse=True)
        places, molecule = self._molecules.pairs.T
        if not is_kept.all():
            places, molecule = self._molecules.pairs[is_kept[places & _LOW_HALF]].T
        column = np.zeros(len(is_kept), np.int32)
        column[is_kept] = same
        cell, junction = (places >> 32).astype(np.int32), column[places & _LOW_HALF]
        # A molecule was noted twice if its reads differ in their strand, or by a wobble.
        doubtful, counts = np.flatnonzero((np.bincount(same) > 1)[junction]), np.ones(len(cell), np.int32)
        if len(doubtful):
            noted = np.column_stack([places[doubtful] & ~_LOW_HALF | junction[doubtful], molecule[doubtful]])
            counts[doubtful] = np.diff(np.maximum.accumulate(Numbering().number(noted)), prepend=-1)  # 1 if it is new
        matrix = sparse.csr_matrix((counts, (cell, junction)), shape=(n_cells, len(firsts)))
        return introns._replace(strand=strand).take(firsts), matrix


def _strands(introns: Introns, spans: np.ndarray, genome: Genome | None) -> np.ndarray:
    """Let reads without XS follow their junction's other reads, unless those are on both strands; else its motif."""
    plus, minus = (np.bincount(spans, introns.strand == side)[spans] > 0 for side in (PLUS, MINUS))
    told = np.select([plus & ~minus, minus & ~plus], [PLUS, MINUS], UNKNOWN)
    strand = np.where(introns.strand != UNKNOWN, introns.strand, told)
    if genome is not None and len(unknown := np.flatnonzero(strand == UNKNOWN)):
        contigs, contig, start, end, _ = introns.take(unknown)
        chrom, forward = np.array(contigs, dtype=object)[contig], ["+"] * len(unknown)
        ends = (genome.fetch(chrom, first, first + 1, forward) for first in (start, end - 1))
        strand[unknown] = [_MOTIFS.get(left + right, 0) for left, right in zip(*ends, strict=True)]
    return strand
