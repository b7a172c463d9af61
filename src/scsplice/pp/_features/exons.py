"""Where each event's exon lies, which of its ends are spliced, and whether a file is of the same genome."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core.messages import logger, some
from scsplice._events.contigs import standard_contigs
from scsplice._events.members import EXCLUSION, INCLUSION, introns_of
from scsplice._events.retention import is_boundary
from scsplice.io._genome import Genome, open_genome
from scsplice.io._paths import File
from scsplice.pp._features.fields import SIDES

MAX_FLANK = 2_000
_CANONICAL = {"upstream": ("AG", "AC"), "downstream": ("GT", "GC", "AT")}
# The other end of these events' exons may be where the transcript starts or stops.
_NOT_SPLICED = {"upstream": ("A5SS", "AFE"), "downstream": ("A3SS", "ALE")}
_FEWEST_TO_JUDGE = 5


class Exons(NamedTuple):
    """The exon of each event, 1-based and closed. Only the rows that are `placed` have coordinates."""

    contig: np.ndarray
    start: np.ndarray
    end: np.ndarray
    strand: np.ndarray  # "+", "-" or "."
    kind: np.ndarray
    placed: np.ndarray

    def spliced(self, side: str) -> np.ndarray:
        """Flag the exons that are known to have an intron on one side."""
        return self.placed & (self.strand != ".") & ~np.isin(self.kind, _NOT_SPLICED[side])

    def window(self, side: str, intronic: int, exonic: int = 0) -> Exons:
        """Return the stretches across one splice site of each exon that has it."""
        on_left = (self.strand == "+") == (side == "upstream")
        return self._replace(
            start=np.where(on_left, self.start - intronic, self.end - exonic + 1),
            end=np.where(on_left, self.start + exonic - 1, self.end + intronic),
            placed=self.spliced(side),
        )

    def sequences(self, genome: Genome) -> list[str]:
        """Fetch the placed rows along their strands."""
        return genome.fetch(*(column[self.placed] for column in (self.contig, self.start, self.end, self.strand)))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Turn a value per placed row into one per event, NaN for the others."""
        result = np.full(len(self.placed), np.nan)
        result[self.placed] = values
        return result


def exons_of(var: pd.DataFrame) -> Exons:
    """Read the exons from `var`. An event with no type is a cassette exon."""
    table = var.reindex(columns=["chrom", "exon_start", "exon_end", "strand", "type"]).astype(object)
    start, end = (pd.to_numeric(table[name], errors="coerce").to_numpy(float) for name in ("exon_start", "exon_end"))
    given = table[["chrom", "exon_start", "exon_end"]].notna().all(axis=1).to_numpy()
    placed = given & ~((start <= 0) & (end <= 0))
    if not placed.any():
        raise ValueError("No event has coordinates. Fill `chrom`, `exon_start` and `exon_end` in `var`, 1-based.")
    if (odd := placed & ~((start >= 1) & (start <= end) & (end < 2**32) & (start % 1 == 0) & (end % 1 == 0))).any():
        raise ValueError(
            f"The exons of {some(var.index[odd], 3)} are no intervals. `exon_start` and `exon_end` must be whole, "
            "1-based positions, the lower one first on both strands."
        )
    if not placed.all():
        logger.warning(f"{np.sum(~placed):,} of {len(placed):,} events have no coordinates, so their features are NaN.")
    if (is_junction := placed & (table["type"] == "JUNC").to_numpy()).any():
        placed = placed & ~is_junction
        if not placed.any():
            raise ValueError("All events are JUNC rows, which have no exon. Find events with an annotation.")
        logger.warning(f"Left out {is_junction.sum():,} JUNC events, which have no exon: their features are NaN.")
    strand = table["strand"].where(table["strand"].isin(["+", "-"]), ".").to_numpy(dtype=str)
    kind = table["type"].where(table["type"].notna(), "SE").to_numpy(dtype=str)
    contig = standard_contigs(table["chrom"].where(placed, "").astype(str).str.removesuffix(".0"))
    start, end = (np.where(placed, column, 0).astype(np.int64) for column in (start, end))
    return Exons(contig, start, end, strand, kind, placed)


def note_strands(exons: Exons, features: str, *, needed: bool = False) -> None:
    """Count the exons of unknown strand, and refuse a feature that is `needed` if all of them are."""
    n_unknown, remedy = np.sum(exons.placed & (exons.strand == ".")), "`sp.pp.annotate_strands` finds it in a genome."
    if needed and n_unknown == exons.placed.sum():
        raise ValueError(f"No event has the strand '+' or '-', which {features} need. {remedy}")
    if n_unknown:
        logger.warning(f"{n_unknown:,} events have no strand, so their {features} are NaN. {remedy}")


def isoform_introns(var: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the main junctions of inclusion and of exclusion, for the events that list both."""
    main = introns_of(var).query("main")
    main = main[~is_boundary(main, var)]
    first, second = (main.loc[main["isoform"] == each, ["event", "start", "end"]] for each in (INCLUSION, EXCLUSION))
    return first[first["event"].isin(second["event"])], second[second["event"].isin(first["event"])]


def on_contigs(exons: Exons, contigs: Collection[str], path: File) -> np.ndarray:
    """Flag the exons on any of a file's contigs, of which there must be some."""
    found = exons.placed & pd.Series(exons.contig).isin(standard_contigs(list(contigs))).to_numpy()
    if not found.any():
        raise ValueError(
            f"{path} has the contigs {some(contigs, 3)}, but the events lie on "
            f"{some(pd.unique(exons.contig[exons.placed]), 3)}. Give a file for the genome of the events."
        )
    return found


def canonical_ends(exons: Exons, genome: Genome) -> np.ndarray:
    """Count each exon's ends that have canonical splice sites; NaN where no such end can be read."""
    ends = []
    for side in SIDES:
        window = exons.window(side, 2)
        pairs = np.array(window.sequences(genome), dtype="U2")
        ends.append(window.spread(np.where(np.char.count(pairs, "N"), np.nan, np.isin(pairs, _CANONICAL[side]))))
    return np.where(np.isnan(ends).all(axis=0), np.nan, np.nansum(ends, axis=0))


def ends_by_strand(exons: Exons, genome: Genome) -> list[np.ndarray]:
    """Count canonical ends with the unknown strands read as plus, and as minus."""
    strands = (np.where(exons.strand == ".", guess, exons.strand) for guess in "+-")
    return [canonical_ends(exons._replace(strand=strand), genome) for strand in strands]


@contextmanager
def matching_genome(path: File, exons: Exons, check: bool) -> Iterator[Genome]:
    """Open a genome, and make sure that the exons have their splice sites in it."""
    with open_genome(path) as genome:
        is_unknown = exons.strand == "."
        # Fetching the base after each exon fails where the exon runs off its contig.
        exons._replace(start=exons.end + 1, end=exons.end + 1).sequences(genome)
        if check:
            ends = np.fmax(*ends_by_strand(exons, genome)) if is_unknown.any() else canonical_ends(exons, genome)
            # Two strands give chance two tries, so there a cassette exon needs both of its sites.
            needed = np.where(is_unknown & np.isin(exons.kind, ["SE", "MXE"]), 2, 1)
            n_read, n_fit = np.isfinite(ends).sum(), np.sum(ends >= needed)
            if n_fit < 0.6 * n_read:
                cause = f"Only {n_fit:,} of {n_read:,} exons have canonical splice sites in {path}."
                if n_read >= _FEWEST_TO_JUDGE:
                    raise ValueError(
                        f"{cause} Give the assembly that the reads were aligned to, and check that the coordinates are "
                        "1-based and the strands right. For exons that lack such sites, pass `check_genome=False`."
                    )
                logger.warning(f"{cause} Check that it is the assembly that the reads were aligned to.")
        yield genome


def check_flank(flank: int, shortest: int = 1) -> None:
    """Refuse a flank that is too short for its use, or far longer than those that regulate splicing."""
    if not isinstance(flank, int | np.integer) or not shortest <= flank <= MAX_FLANK:
        raise ValueError(f"`flank` must be a whole number of bases from {shortest} to {MAX_FLANK:,}, not {flank!r}.")
