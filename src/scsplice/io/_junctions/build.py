"""Build the `junctions` modality. Every reader hands its cells to this code, in batches."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData
from natsort import index_natsorted
from scipy import sparse

from scsplice._core import keys
from scsplice._core.checks import MAX_COUNT, check_unique
from scsplice._core.container import storable
from scsplice._core.messages import logger
from scsplice._core.numbering import Numbering
from scsplice._events.contigs import STRANDS, UNKNOWN, standard_contigs
from scsplice._events.ids import junction_ids
from scsplice.io._cell_names.chosen import cell_table
from scsplice.io._junctions import spill

MAX_POSITION = 2**31 - 1  # As in BAM
_ENTRIES_HELD = 30_000_000
_MOST_ON_BOTH_STRANDS = 0.005


class Introns(NamedTuple):
    """Junctions by their first and last intron base, 1-based. They may repeat, in any order."""

    contigs: Sequence[str]
    contig: np.ndarray  # Positions in `contigs`
    start: np.ndarray
    end: np.ndarray
    strand: np.ndarray  # Positions in `STRANDS`

    def take(self, rows: np.ndarray) -> Introns:
        """Keep some rows."""
        return Introns(self.contigs, *(column[rows] for column in self[1:]))

    def table(self) -> pd.DataFrame:
        """Return the columns `chrom`, `start`, `end` and `strand`."""
        chrom = pd.Categorical.from_codes(self.contig, pd.Index(self.contigs, dtype=object))
        strand = pd.Categorical.from_codes(self.strand, STRANDS)
        return pd.DataFrame({"chrom": chrom, "start": self.start, "end": self.end, "strand": strand})

    def without_strands(self) -> Introns:
        """Make every strand unknown."""
        return self._replace(strand=np.full(len(self.start), UNKNOWN))


class Batch(NamedTuple):
    """Some cells' counts, as cells x `introns`."""

    cells: Sequence[str]
    introns: Introns
    counts: sparse.csr_matrix
    run: str | None = None  # Where cells come from, if other runs may have the same barcodes
    obs: pd.DataFrame | None = None  # What the input says of each cell
    genes: pd.DataFrame | None = None  # The `gene_id` or `gene_name` that it gives each intron


def checked_introns(chrom: Any, start: Any, end: Any, strand: Any) -> Introns:
    """Make `Introns` from columns. Strands are STAR's codes, or text in which all but + and - is unknown."""
    start, end, strand = np.asarray(start), np.asarray(end), np.asarray(strand)
    check_positions(start, end)
    if strand.dtype.kind not in "iu":
        strand = np.isin(strand, ["+", "1", "+1", "1.0"]) + 2 * np.isin(
            strand, ["-", "2", "-1", "2.0", "\N{MINUS SIGN}"]
        )
    if (wrong := (strand < 0) | (strand > 2)).any():
        raise ValueError(f"junction {wrong.argmax() + 1} has the strand {strand[wrong][0]}, not 0, 1 or 2")
    coded = (chrom.combine_chunks() if isinstance(chrom, pa.ChunkedArray) else pa.array(chrom)).dictionary_encode()
    return Introns(coded.dictionary.to_pylist(), coded.indices.to_numpy(), start, end, strand)


def check_positions(start: np.ndarray, end: np.ndarray) -> None:
    """Refuse positions that no intron has."""
    if (wrong := ~((start >= 1) & (start <= end) & (end <= MAX_POSITION))).any():
        raise ValueError(
            f"junction {wrong.argmax() + 1} runs from {start[wrong][0]} to {end[wrong][0]}, "
            f"but positions must ascend from 1 to the limit of {MAX_POSITION:,}"
        )


def cells_in_turn(names: list[str], introns: Introns, counts: np.ndarray, ends: Sequence[int] | np.ndarray) -> Batch:
    """Make a batch from a count for each intron, where each cell's rows stop at its place in `ends`."""
    if (wrong := (counts < 0) | (counts > MAX_COUNT)).any():
        raise ValueError(f"it has the count {counts[wrong][0]}, but counts cannot be negative or above {MAX_COUNT:,}")
    seen = np.flatnonzero(counts)
    rows = (counts[seen].astype(np.int32), np.arange(len(seen), dtype=np.int32), seen.searchsorted([0, *ends]))
    return Batch(names, introns.take(seen), sparse.csr_matrix(rows, shape=(len(names), len(seen))))


class JunctionIndex:
    """Number the junctions of successive batches. ``1`` is ``chr1``, and the spelling that comes first is kept."""

    def __init__(self) -> None:
        self._numbering = Numbering()
        self._codes: dict[str, int] = {}  # For every spelling
        self._standard: dict[str, int] = {}
        self._names: list[str] = []

    def __len__(self) -> int:
        return len(self._numbering.pairs)

    def number(self, introns: Introns) -> np.ndarray:
        """Return each intron's number."""
        if new := [name for name in introns.contigs if name not in self._codes]:
            for name, standard in zip(new, standard_contigs(new), strict=True):
                self._codes[name] = self._standard.setdefault(standard, len(self._names))
                if self._codes[name] == len(self._names):
                    self._names.append(name)
        codes = np.array([self._codes[name] for name in introns.contigs], np.int64)
        pairs = np.empty((len(introns.start), 2), np.int64)
        pairs[:, 0] = (codes << 32)[introns.contig] | introns.start
        pairs[:, 1] = introns.end.astype(np.int64) << 2 | introns.strand
        return self._numbering.number(pairs)

    def introns(self) -> Introns:
        """Return the junctions in the order of their numbers."""
        first, second = self._numbering.pairs.T
        return Introns(self._names, first >> 32, first & MAX_POSITION, second >> 2, second & 3)

    def var(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the junctions sorted by position, and the row of each number."""
        first, second = self._numbering.pairs.T
        by_name = index_natsorted(self._names)
        contig, start = np.argsort(by_name)[first >> 32], first & MAX_POSITION
        order = np.lexsort((second, contig << 32 | start))
        rows = np.empty(len(order), np.int32)
        rows[order] = np.arange(len(order))
        columns = {
            "chrom": pd.Categorical.from_codes(contig[order], pd.Index(self._names, dtype=object)[by_name]),
            "start": start[order],
            "end": second[order] >> 2,
            "strand": pd.Categorical.from_codes(second[order] & 3, STRANDS),
        }
        var = pd.DataFrame(columns, index=pd.Index(junction_ids(**columns), dtype=object))
        var[keys.GENE_ID] = pd.Categorical.from_codes(np.full(len(var), -1, np.int8), pd.Index([], dtype=object))
        var[keys.CONSTITUTIVE] = False
        return var, rows


def build_junctions(batches: Iterable[Batch], scratch: Path | None, source: str, *, trust_strands: bool) -> AnnData:
    """Unite batches of cells. Counts of equal junctions add up, and junctions without any are left out.

    With a `scratch` folder, the counts go there as they come, and `X` is lazy.
    """
    index = JunctionIndex()
    cells: list[str] = []
    runs: list[str | None] = []
    spilled: list[Path] = []
    parts, n_held, about_cells, genes = [], 0, [], []
    for batch in batches:
        parts.append(_numbered(batch, index))
        if batch.obs is not None:
            about_cells.append(batch.obs.set_axis(len(cells) + np.arange(len(batch.cells))))
        if batch.genes is not None:
            seen = np.flatnonzero(np.bincount(batch.counts.indices))
            genes.append(batch.genes.iloc[seen].set_axis(index.number(batch.introns.take(seen))))
        cells += batch.cells
        runs += [batch.run] * len(batch.cells)
        del batch  # So that its arrays are freed before the next are made
        n_held += len(parts[-1][0])
        if scratch and n_held > _ENTRIES_HELD:
            spilled.append(
                spill.save(scratch / str(len(spilled)), _stacked(parts, np.arange(len(index), dtype=np.int32)))
            )
            n_held = 0
    obs = cell_table(cells, runs)
    check_unique(obs.index, "cell", source)
    var, rows = index.var() if trust_strands else _var_with_true_strands(index)
    del index
    pa.default_memory_pool().release_unused()  # The parser's buffers, before the largest arrays are made
    if scratch:
        spilled.append(spill.save(scratch / "last", _stacked(parts, np.arange(len(rows), dtype=np.int32))))
        counts = spill.by_junction(spilled, rows)
    else:
        counts = _stacked(parts, rows).tocsc()
        counts.sum_duplicates()
    if about_cells:
        described = pd.concat(about_cells).reindex(range(len(obs))).set_axis(obs.index)
        obs = storable(described).assign(**obs)
    if genes:
        named = pd.concat([each.astype(object) for each in genes])
        var = var.assign(
            **storable(named.groupby(rows[named.index]).first().reindex(range(len(var)))).set_axis(var.index)
        )
    return AnnData(counts, obs=obs, var=var)


def _var_with_true_strands(index: JunctionIndex) -> tuple[pd.DataFrame, np.ndarray]:
    """Drop the strands if they are those of the reads. An intron's motif reads as one on a single strand only."""
    introns = index.introns()
    stranded = introns.take(introns.strand != UNKNOWN)
    n_both = len(stranded.start) - 1 - JunctionIndex().number(stranded.without_strands()).max(initial=-1)
    if n_both < max(2, _MOST_ON_BOTH_STRANDS * len(stranded.start)):
        if n_both:
            logger.info(f"Introns that are listed on both strands, and so count as two junctions: {n_both:,}.")
        return index.var()
    logger.warning(
        f"{n_both:,} introns are listed on both strands, so the strands are those of the reads. Their counts are added "
        "up, and the annotation will give the strands."
    )
    united = JunctionIndex()
    numbers = united.number(introns.without_strands())
    var, rows = united.var()
    return var, rows[numbers]


def _numbered(batch: Batch, index: JunctionIndex) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a batch's counts, the number of each one's junction, and how many each cell has."""
    counts = batch.counts
    if not counts.data.all():
        counts.eliminate_zeros()
    seen = np.zeros(counts.shape[1], bool)
    seen[counts.indices] = True
    numbers = np.zeros(len(seen), np.int32)
    numbers[seen] = index.number(batch.introns if seen.all() else batch.introns.take(seen))
    return counts.data, numbers[counts.indices], np.diff(counts.indptr)


def _stacked(parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]], rows: np.ndarray) -> sparse.csr_matrix:
    """Join the parts, and empty their list on the way, so that the counts are not held twice."""
    indptr = np.cumsum(np.concatenate([[0], *(sizes for _, _, sizes in parts)]))
    data, indices, stop = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.int32), indptr[-1]
    while parts:
        counts, numbers, _ = parts.pop()
        data[stop - len(counts) : stop] = counts
        del counts
        indices[stop - len(numbers) : stop] = rows[numbers]
        stop -= len(numbers)
    return sparse.csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, rows.max(initial=-1) + 1))
