"""Count junctions in BAM files."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mudata import MuData
from scipy import sparse

from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, optional_library, some
from scsplice._core.parallel import thread_map
from scsplice._core.settings import settings
from scsplice._math.numbering import Numbering
from scsplice.io import _alignments
from scsplice.io._assemble import assemble
from scsplice.io._cell_names import BAM_ENDING, locate
from scsplice.io._expression import Expression
from scsplice.io._genome import Genome, open_genome
from scsplice.io._junctions import Batch, Introns
from scsplice.io._matrix_market import chosen_cells
from scsplice.io._paths import File, Files, find_files, reading

_BAM = "a BAM file of aligned reads"
_CELL_TAGS, _UMI_TAGS = ("CB", "XC"), ("UB", "XM")  # Cell Ranger and STARsolo; Drop-seq
_RECORDS_INSPECTED = 2_000
_BYTES_IN_PROCESS = 5_000_000  # Less is read sooner than a process starts.
_BYTES_PER_TASK = 200_000_000
_MOTIFS = {"GTAG": 1, "GCAG": 1, "ATAC": 1, "CTAC": 2, "CTGC": 2, "GTAT": 2}


@shared_params
def read_bam(
    path: Files,
    *,
    expression: Expression | None = None,
    cells: File | Iterable[str] | None = None,
    cell_tag: str | None = "auto",
    umi_tag: str | None = "auto",
    min_anchor: int = 1,
    duplicates: bool = False,
    genome: File | None = None,
    store: File | None = None,
) -> MuData:
    """Count the junctions in BAM files, which need no index and no order.

    Only primary, unique alignments count. A junction counts once for a pair of mates, and once for a UMI.

    Parameters
    ----------
    path
        A file, a folder, a list, or a dict by name. Each file is one cell or, with cell tags, one run.
    expression
        The same cells' expression: an AnnData, which is copied, or what :func:`read_expression` reads.
    cells
        Barcodes to keep from tagged files, as a list or a file. They may differ from the tags by ``-1``.
    cell_tag, umi_tag
        The tags, or None for none. By default ``CB`` and ``UB``, or Drop-seq's ``XC`` and ``XM``, if reads have them.
    min_anchor
        Fewest aligned bases that a read needs on each side of a junction.
    duplicates
        Also count records that are flagged as duplicates. With UMIs this adds junctions, but no molecule twice.
    genome
        A FASTA file, from whose splice sites reads without an ``XS`` tag get their strand.
    {store}

    Returns
    -------
    `junctions` as from :func:`read_star`, with `uns["umi"]`. With `expression`, also `rna`. Several tagged files are
    told apart by `obs["run"]`; if they share a barcode, every cell's name ends in ``-run``.

    Examples
    --------
    >>> mdata = sp.io.read_bam("possorted_genome_bam.bam", cells="barcodes.tsv")
    """
    if not min_anchor >= 1:
        raise ValueError(f"`min_anchor` must be at least 1, not {min_anchor}.")
    # With --quantMode TranscriptomeSAM, STAR writes a second file for each cell, which has no junctions.
    files = find_files(path, [rf"(?<!toTranscriptome\.out){BAM_ENDING}"], "BAM files")
    cell_tag, umi_tag = _tags(list(files.values()), cell_tag, umi_tag)
    if cells is not None and cell_tag is None:
        raise ValueError("`cells` lists barcodes, but the reads have no cell tag. Name it with `cell_tag=`.")
    chosen = None if cells is None else chosen_cells(cells)
    if cell_tag and chosen is None:
        logger.warning(f"Keeping every {cell_tag} barcode, empty droplets included. List the cells with `cells=`.")
    params = {"cell_tag": cell_tag, "umi_tag": umi_tag, "min_anchor": min_anchor, "duplicates": duplicates}

    def batches(fasta: Genome | None) -> Iterator[Batch]:
        results, n_counted = _each_file(list(files.values()), tuple(params.values())), 0
        for (name, file), reads in zip(files.items(), results, strict=True):
            if reads["untagged"] > len(reads["cell"]):
                logger.warning(f"Skipped most junction reads of {file}: {reads['untagged']:,} have no cell or UMI tag.")
            batch = _count(name, reads, bool(cell_tag), fasta)
            batch = batch if chosen is None else _keep(batch, chosen, file)
            n_counted += batch.counts.nnz
            yield batch
        if not n_counted:
            raise ValueError(
                f"No junction read is left in {some(files.values(), 3)}. Give spliced alignments to a genome, and "
                f"check the options: {params}."
            )

    with nullcontext() if genome is None else open_genome(genome) as fasta:
        return assemble(batches(fasta), expression, store, umi=bool(umi_tag), reader="read_bam", params=params)


def _tags(files: list[Path], cell_tag: str | None, umi_tag: str | None) -> tuple[str | None, str | None]:
    """Check that every file opens, before any is read whole, and choose the tags."""
    pysam = optional_library("pysam", "Reading BAM files")
    found: dict[Path, set[str]] = {}
    for file in files:
        with reading(file, _BAM), pysam.AlignmentFile(str(file.absolute())) as reads:
            if reads.is_cram:  # htslib would go and download its reference.
                raise ValueError("it is CRAM, which `samtools view -b` converts")
            # Other aligners use the same names for numbers.
            records = list(islice(reads, 20 if found else _RECORDS_INSPECTED))
            tags = {tag for read in records for tag, value in read.get_tags() if isinstance(value, str)}
        if records:
            found[file] = tags
    present = set().union(*found.values())

    def chosen(given: str | None, usual: tuple[str, ...]) -> str | None:
        if given not in (None, "auto") and len(str(given)) != 2:
            raise ValueError(f"{given!r} is no tag. A tag has two characters, such as {usual[0]!r}.")
        return next((tag for tag in usual if tag in present), None) if given == "auto" else given

    cell_tag = chosen(cell_tag, _CELL_TAGS)
    return cell_tag, chosen(umi_tag, _UMI_TAGS if cell_tag == "XC" else _UMI_TAGS[:1])


def _each_file(files: list[Path], options: tuple[Any, ...]) -> Iterator[dict[str, Any]]:
    sizes = np.array([file.stat().st_size for file in files])
    jobs, total = max(settings.n_jobs, 1), int(sizes.sum())
    in_process = jobs == 1 or len(files) == 1 or total < _BYTES_IN_PROCESS
    n_tasks = jobs * -(-total // (jobs * _BYTES_PER_TASK))
    task_of = (np.cumsum(sizes) - sizes // 2 - 1) * n_tasks // total
    paths = np.array([str(file.absolute()) for file in files], dtype=object)
    tasks = [task.tolist() for task in np.split(paths, np.flatnonzero(np.diff(task_of)) + 1)]

    def in_own_process(task: list[str]) -> list[dict[str, Any] | str]:
        done = subprocess.run(
            [sys.executable, "-P", _alignments.__file__],
            input=pickle.dumps((task, (*options, max(1, jobs // len(tasks))))),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace")[-500:]
            raise RuntimeError(f"The process that read {some(task, 2)} ended with status {done.returncode}. {cause}")
        return pickle.loads(done.stdout)

    if in_process:
        threads = jobs if total >= _BYTES_IN_PROCESS else 1
        results: Iterable[list[Any]] = (_alignments.each_file([path], (*options, threads)) for path in paths)
    else:
        results = thread_map(in_own_process, tasks, "Reading BAM files")
    for file, reads in zip(files, (reads for task in results for reads in task), strict=True):
        if isinstance(reads, str):
            with reading(file, _BAM):
                raise ValueError(reads)
        yield reads


def _count(name: str, reads: dict[str, Any], is_tagged: bool, genome: Genome | None) -> Batch:
    """Count each molecule once for each of its junctions."""
    contig, start, end, strand = np.asarray(reads["places"]).reshape(-1, 4).T
    spans = Numbering().number(np.column_stack([contig << 32 | start, end]))
    # Reads without XS follow the other reads of their junction, unless those are on both strands.
    told = np.bincount(spans, weights=strand).astype(np.int64)[spans] % 3
    strand = np.where(strand > 0, strand, told)
    if genome is not None and len(unknown := np.flatnonzero(strand == 0)):
        chrom, forward = np.array(reads["contigs"], dtype=object)[contig[unknown]], ["+"] * len(unknown)
        ends = (genome.fetch(chrom, first, first + 1, forward) for first in (start[unknown], end[unknown] - 1))
        strand[unknown] = [_MOTIFS.get(left + right, 0) for left, right in zip(*ends, strict=True)]
    _, firsts, same = np.unique(3 * spans + strand, return_index=True, return_inverse=True)
    used, contig = np.unique(contig, return_inverse=True)
    introns = Introns([reads["contigs"][at] for at in used], contig, start, end, strand).take(firsts)

    molecules = Numbering()
    places = np.asarray(reads["cell"], np.int64) << 32 | same[np.asarray(reads["junction"])]
    molecules.number(np.column_stack([places, reads["molecule"]]))
    places = molecules.pairs[:, 0]
    cells = reads["cells"] if is_tagged else [name]
    entries = (np.ones(len(places), np.int32), (places >> 32, places & 0xFFFFFFFF))
    counts = sparse.csr_matrix(entries, shape=(len(cells), len(firsts)))
    order = np.argsort(cells)
    return (
        Batch([cells[at] for at in order], introns, counts[order], name) if is_tagged else Batch(cells, introns, counts)
    )


def _keep(batch: Batch, cells: pd.Index, file: Path) -> Batch:
    """Keep the listed cells. One without a junction read stays, with zeros."""
    found = locate(cells, batch.cells)
    if len(batch.cells) and (found < 0).all():
        raise ValueError(
            f"{file} has none of the cells {some(cells, 3)}; its barcodes are {some(batch.cells, 3)}. "
            "Give the barcodes of this run."
        )
    padded = sparse.vstack([batch.counts, sparse.csr_matrix((1, batch.counts.shape[1]), dtype=np.int32)], format="csr")
    return batch._replace(cells=list(cells), counts=padded[found])
