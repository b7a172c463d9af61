"""Fetch sequence from a genome's FASTA file."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from scsplice._core.messages import logger, optional_library, some
from scsplice._events.contigs import standard_contigs

_COMPLEMENT = str.maketrans("ACGTRYKMBDHV", "TGCAYRMKVHDB")
_REMEDY = "Give the FASTA file that the reads were aligned to."


class Genome:
    """An open FASTA file, whose contigs answer to either spelling, as in ``1`` and ``chr1``."""

    def __init__(self, fasta: Any, path: Path) -> None:
        self.path = path
        self._names = list(fasta.keys())
        self._contigs = dict(zip(standard_contigs(self._names), (fasta[name] for name in self._names), strict=True))

    def fetch(self, chrom: ArrayLike, start: ArrayLike, end: ArrayLike, strand: ArrayLike) -> list[str]:
        """Return 1-based, closed spans in upper case, read along their strand.

        Bases beyond a contig's ends, or on one of a few contigs that the file lacks, are ``N``.
        """
        contigs, start, end = standard_contigs(chrom), np.asarray(start, np.int64), np.asarray(end, np.int64)
        absent = np.array([contig not in self._contigs for contig in contigs], dtype=bool)
        if absent.any():
            lacking = f"{self.path} lacks the contigs {some(dict.fromkeys(np.asarray(chrom)[absent]))}"
            if absent.mean() > 0.5:
                raise ValueError(f"{lacking}; it has {some(self._names)}. {_REMEDY}")
            logger.warning(f"{lacking}, so {absent.sum():,} sequences are unknown.")
        spans = zip(contigs, start.tolist(), end.tolist(), np.asarray(strand), strict=True)
        return [self._sequence(*span) for span in spans]

    def _sequence(self, name: str, start: int, end: int, strand: str) -> str:
        size, contig = max(end - start + 1, 0), self._contigs.get(name)
        if contig is None or end < 1 or not size:
            return "N" * size
        # A window beside an exon may run off the contig, but it begins on it or right after it.
        if start > len(contig) + 1:
            raise ValueError(
                f"{self.path} is another genome: {contig.name} has {len(contig):,} bases, "
                f"but the data reach base {start:,}. {_REMEDY}"
            )
        inside = contig[max(start, 1) - 1 : min(end, len(contig))] if start <= len(contig) else ""
        bases = ("N" * (1 - start) + inside.upper()).ljust(size, "N")
        return bases.translate(_COMPLEMENT)[::-1] if strand == "-" else bases


@contextmanager
def open_genome(path: str | PathLike[str]) -> Iterator[Genome]:
    """Open a FASTA file, plain or compressed. An index beside it is used, but none is written there."""
    pyfaidx = optional_library("pyfaidx", "Reading a genome")
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no genome file {path}. {_REMEDY}")
    with TemporaryDirectory() as scratch:
        plain, index, beside = path, Path(scratch, "genome.fai"), Path(f"{path}.fai")
        try:
            if path.suffix in (".gz", ".bgz"):
                plain = Path(scratch, "genome.fa")
                with pa.input_stream(path, compression="gzip") as packed, plain.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            if beside.is_file() and beside.stat().st_mtime >= path.stat().st_mtime:
                shutil.copyfile(beside, index)
            fasta = pyfaidx.Fasta(str(plain), indexname=str(index), as_raw=True)
        except (pyfaidx.FastaIndexingError, OSError, ValueError) as error:
            raise ValueError(f"{path} cannot be read as a FASTA file ({error}). {_REMEDY}") from error
        with fasta:
            yield Genome(fasta, path)
