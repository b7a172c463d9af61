"""Find BAM files, and look at each one's header and first reads before any is read whole."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from scsplice._core.messages import logger, optional_library, some
from scsplice._events.contigs import standard_contigs
from scsplice.io._cell_names.spellings import BAM_ENDING
from scsplice.io._junctions.bam.alignments import NAME
from scsplice.io._junctions.bam.blocks import unpacked
from scsplice.io._paths import COMPRESSED, Files, existing, find_files, reading, walk

BAM = "a BAM file of aligned reads"
_SAMPLED_AT_FIRST, _SAMPLED_LATER = 2000, 20
_TRANSCRIPTOME = r"(?i)toTranscriptome|\.transcript\.(sorted\.)?bam"  # STAR's and RSEM's names
_SORTED_BY = r"\bsort\b.* -t ?(\w\w)\b"
_LONGEST_SHORT_READ = 310  # Illumina's longest have 301 bases.
_FEWEST_LONG = 0.05
_TRANSCRIPT = r"ENS[A-Z]*T\d{6}|[NX][MR]_\d|FBtr\d"


class Bam(NamedTuple):
    """What a file shows at a glance."""

    path: Path
    contigs: tuple[str, ...]
    header: str  # Without its contigs
    reads: list[dict[str, str]]  # The tags of the first spliced reads
    offset: int | None  # Of its first record; None if it is not in compressed blocks, as SAM is not
    n_long: int  # Among `reads`


def find_bams(path: Files) -> dict[str, Bam]:
    """Return the alignments to a genome, by name. Those to transcripts, which often lie beside them, are left out."""
    if isinstance(path, Mapping):
        paths = list(find_files(path, [BAM_ENDING], "BAM files").values())
    else:
        given = map(existing, [path] if isinstance(path, str | PathLike) else path)
        paths = [file for each in given for file in (_in_folder(each) if each.is_dir() else [each])]
    bams: list[Bam] = []
    n_sampled = 0
    for file in paths:
        bam = _glance(file, max(_SAMPLED_AT_FIRST - n_sampled, _SAMPLED_LATER))
        if bams and bam.contigs == bams[-1].contigs:  # One copy serves thousands of files.
            bam = bam._replace(contigs=bams[-1].contigs)
        bams.append(bam)
        n_sampled += len(bam.reads)
    genome = next((bam.contigs for bam in bams if bam.reads), ())
    if others := {bam.path: None for bam in bams if _is_transcriptome(bam, genome)}:
        if isinstance(path, Mapping) or all(bam.path in others for bam in bams):
            raise ValueError(
                f"{some(others, 3)}: these are alignments to the transcriptome, which have no junctions. "
                "Give those to the genome, such as STAR's Aligned.sortedByCoord.out.bam."
            )
        logger.info(f"Left out the alignments to the transcriptome: {some(others, 3)}.")
    bams = [bam for bam in bams if bam.path not in others]
    names = find_files(path if isinstance(path, Mapping) else [bam.path for bam in bams], [BAM_ENDING], "BAM files")
    return dict(zip(names, bams, strict=True))


def are_long(bams: Collection[Bam]) -> bool:
    """Tell whether the reads are Nanopore's or PacBio's. Truncation leaves many of those short."""
    return sum(bam.n_long for bam in bams) > _FEWEST_LONG * sum(len(bam.reads) for bam in bams)


def _in_folder(folder: Path) -> list[Path]:
    files = sorted(file for file in walk(folder) if re.search(BAM_ENDING + COMPRESSED, file.name) and not file.is_dir())
    return list(map(existing, files)) or list(find_files(folder, [BAM_ENDING], "BAM files").values())  # Which refuses


def _glance(path: Path, n_reads: int) -> Bam:
    pysam = optional_library("pysam", "Reading BAM files")
    options = [b"filter=ncigar > 2"]  # Only these can be spliced.
    with reading(path, BAM), pysam.AlignmentFile(str(path.absolute()), format_options=options) as file:
        if file.is_cram:  # htslib would go and download its reference.
            raise ValueError("it is CRAM, which `samtools view -b` converts")
        offset = file.tell() if file.is_bam and file.compression == "BGZF" else None
        header = "\n".join(re.findall(r"(?m)^@(?:RG|PG|CO).*", str(file.header)))
        records = () if re.search(_TRANSCRIPTOME, path.name) else file  # The search would go through all of it.
        spliced = (read for read in records if "N" in (read.cigarstring or ""))
        sample = list(islice(spliced, n_reads))
        # Sorting by a tag, as velocyto does, puts the reads that lack it first.
        for tag in re.findall(_SORTED_BY, header)[-1:]:
            sample += islice((read for read in spliced if read.has_tag(tag)), n_reads)
        # Aligners use names such as XM for numbers of their own.
        reads = [
            {tag: str(value) for tag, value in read.get_tags() if isinstance(value, str) or tag == "CB"}
            | {NAME: read.query_name or ""}
            for read in sample
        ]
        n_long = sum(not read.is_paired and (read.infer_read_length() or 0) > _LONGEST_SHORT_READ for read in sample)
        return Bam(path, file.references, header, reads, offset, n_long)


def _is_transcriptome(bam: Bam, genome: tuple[str, ...]) -> bool:
    if bam.reads:
        return False
    is_named_so = re.search(_TRANSCRIPTOME, bam.path.name) or re.match(_TRANSCRIPT, bam.contigs[0])
    return bool(is_named_so or (genome and _are_apart(genome, bam.contigs)))


def _are_apart(contigs: tuple[str, ...], others: tuple[str, ...]) -> bool:
    return contigs != others and set(standard_contigs(contigs)).isdisjoint(standard_contigs(others[:1000]))


@contextmanager
def records_of(bam: Bam, *, threads: bool) -> Iterator[Iterator[bytes]]:
    """Open a file's records, as pieces of bytes."""
    with reading(bam.path, BAM):
        if bam.offset is not None:
            yield unpacked(bam.path, bam.offset, threads=threads)
            return
        pysam = optional_library("pysam", "Reading BAM files")
        with TemporaryDirectory() as folder, pysam.AlignmentFile(str(bam.path.absolute())) as text:
            with pysam.AlignmentFile(str(copy := Path(folder, bam.path.name)), "wb", template=text) as converted:
                for read in text:
                    converted.write(read)
            yield unpacked(copy, _glance(copy, 0).offset or 0, threads=threads)
