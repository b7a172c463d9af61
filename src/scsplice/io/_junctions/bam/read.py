"""Read BAM files: each is passed through once, and its reads go to a tally."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import pandas as pd
from mudata import MuData
from scipy import sparse

from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice, logger, some
from scsplice._core.parallel import thread_map
from scsplice._core.settings import settings
from scsplice._events.axis import contig_names, off_axis
from scsplice._events.gene_models import GeneModels, gene_models
from scsplice.io._annotation import read_annotation
from scsplice.io._cell_names.chosen import Cells, wanted_cells
from scsplice.io._expression.read import Expression
from scsplice.io._genome import Genome, open_genome
from scsplice.io._junctions.assemble import Reader, assemble
from scsplice.io._junctions.bam.alignments import NOWHERE, alignments
from scsplice.io._junctions.bam.crossings import LIBRARIES, BoundaryTally, Crossings, Library
from scsplice.io._junctions.bam.files import Bam, are_long, find_bams, records_of
from scsplice.io._junctions.bam.molecules import Identities, JunctionTally
from scsplice.io._junctions.bam.platforms import READ_GROUP, Platform, choose_platform, read_groups
from scsplice.io._junctions.bam.wobble import WOBBLE, corrected
from scsplice.io._junctions.build import Batch, Introns
from scsplice.io._paths import File, Files, existing

_LARGE_FILE = 200_000_000  # Bytes. Such files are read one after another, so that only one tally is in memory.
_MOST_UNTAGGED = 0.25
_LONG_READ_ANCHOR = 2 * WOBBLE  # A shifted splice site must not pass for a crossing.


class _Tally(NamedTuple):
    """One file's molecules, and the intron that each of its junctions stands for."""

    identities: Identities
    junctions: JunctionTally
    boundaries: BoundaryTally | None
    introns: Introns
    is_kept: np.ndarray


@shared_params
def read_bam(
    path: Files,
    *,
    annotation: File | None = None,
    retention: bool = False,
    expression: Expression | None = None,
    cells: Cells | None = None,
    cell_tag: str | None = "auto",
    umi_tag: str | None = "auto",
    min_anchor: int = 1,
    duplicates: bool = False,
    long_reads: bool | None = None,
    library: Library | None = None,
    genome: File | None = None,
    store: File | None = None,
) -> MuData:
    """Count the junctions in BAM files, which need no index and no order.

    Only primary, unique alignments count. A junction counts once for a pair of mates, and once for a UMI.

    Parameters
    ----------
    path
        A file, a folder, a list, or a dict by name. Each file is one cell or, with cell tags, one run. Alignments to
        the transcriptome are left out.
    annotation
        A GTF or GFF3 file. Long reads' splice sites are corrected to its own.
    retention
        Also count the molecules that cross the annotation's exon-intron boundaries: see :doc:`/retention`.
    {expression}
    {cells}
    cell_tag, umi_tag
        A tag; a regular expression whose one group is taken from the read's name; or None for none. By default the
        reads show their platform: Cell Ranger, STARsolo, Drop-seq, PacBio, zUMIs, SiCeLoRe, Parse, BD Rhapsody, a
        read group for each cell, or barcodes in names. Smart-seq3 is counted as reads, with its internal ones.
    min_anchor
        Fewest aligned bases that a read needs on each side of a junction or a boundary.
    duplicates
        Without UMIs, also count the records that are flagged as duplicates. With UMIs the flag is ignored.
    long_reads
        Whether the reads are Nanopore's or PacBio's; by default their length tells. A splice site within six bases of
        an annotated or a stronger one then moves there, unless it has more molecules than errors would give it.
    library
        For retention: whether a read, or its first mate, lies along its gene (``"forward"``), against it
        (``"reverse"``) or either way (``"unstranded"``). By default the spliced reads tell.
    genome
        A FASTA file, from whose splice sites reads without an ``XS`` tag get their strand. With `retention`, it
        also shows where oligo-dT can prime inside an intron.
    {store}

    Returns
    -------
    `junctions` as from :func:`read_star`, with `uns["umi"]`. With `expression`, also `rna`. Several tagged files are
    told apart by `obs["run"]`; if they share a barcode, every cell's name ends in ``-run``. With `retention`, also
    `boundaries`, and `obs["pre_mrna_share"]` in `junctions`.

    Examples
    --------
    >>> mdata = sp.io.read_bam("possorted_genome_bam.bam", cells="barcodes.tsv")
    """
    if not min_anchor >= 1:
        raise ValueError(f"`min_anchor` must be at least 1, not {min_anchor}.")
    if retention and annotation is None:
        raise ValueError("Intron retention needs to know where the introns are. Give a GTF or GFF3 as `annotation=`.")
    check_choice("library", library, (None, *LIBRARIES))
    annotation = None if annotation is None else existing(annotation)
    bams = find_bams(path)
    platform = choose_platform(list(bams.values()), cell_tag, umi_tag)
    wanted = wanted_cells(cells, bams if platform.cell else [])
    _describe(platform, has_cells=wanted is not None)
    params = {"cell_tag": platform.cell, "umi_tag": platform.umi, "min_anchor": min_anchor, "duplicates": duplicates}
    params["long_reads"] = long_reads = are_long(bams.values()) if long_reads is None else long_reads
    annotated = crossings = None
    if annotation and (long_reads or retention):
        models, contigs = _gene_models(annotation, bams.values())
        annotated = off_axis(models.introns, contigs)
        if retention:
            crossings = Crossings(annotation, models, contigs, bams.values(), library)
            params["library"] = crossings.library
    sizes = [bam.path.stat().st_size for bam in bams.values()]
    one_by_one = max(sizes) > min(_LARGE_FILE, sum(sizes) / settings.n_jobs)
    # zUMIs can write a file for each cell, and such cells are known by their files.
    by_file = cell_tag != platform.cell == "BC" and (len(bams) > 1 or wanted is None)

    def tally(bam: Bam) -> _Tally:
        identities, junctions = Identities(platform, duplicates=duplicates), JunctionTally(min_anchor)
        anchor = max(min_anchor, _LONG_READ_ANCHOR * long_reads)
        boundaries = BoundaryTally(crossings, bam, anchor) if crossings else None
        with records_of(bam, threads=one_by_one) as pieces:
            for reads in alignments(pieces, identities.tags, boundaries.sites.place if boundaries else NOWHERE):
                cell, molecule = identities.of(reads)
                junctions.add(reads, cell, molecule)
                if boundaries:
                    boundaries.add(reads, cell, molecule)
            introns = junctions.introns(bam.contigs)
        return _Tally(identities, junctions, boundaries, introns, np.ones(len(introns.start), bool))

    def batches(fasta: Genome | None) -> Iterator[Batch]:
        tallies = map(tally, bams.values()) if one_by_one else thread_map(tally, bams.values(), "Reading BAM files")
        tallies = _without_wobble(list(tallies), annotated) if long_reads else tallies
        n_counted = 0
        for (name, bam), (identities, junctions, boundaries, introns, is_kept) in zip(
            bams.items(), tallies, strict=True
        ):
            _report_untagged(bam, identities, platform)
            introns, counts = junctions.counts(introns, is_kept, len(identities.barcodes), fasta)
            n_counted += counts.nnz
            introns, counts = boundaries.beside(introns, counts) if boundaries else (introns, counts)
            if platform.cell is None or (by_file and len(identities.barcodes) <= 1):
                counts.resize(1, counts.shape[1])
                yield Batch([name], introns, counts)
            else:
                cells, rows = _cells(identities.barcodes, bam, by_sample=cell_tag != platform.cell == READ_GROUP)
                yield Batch(cells, introns, rows @ counts, name)
        if not n_counted:
            raise ValueError(
                f"No junction read is left in {some((bam.path for bam in bams.values()), 3)}. Give spliced alignments "
                f"to a genome, and check the options: {params}."
            )

    reader = Reader("read_bam", params, bool(platform.umi), annotation=annotation, long_reads=long_reads)
    with nullcontext() if genome is None else open_genome(genome) as fasta:
        if crossings:
            reader = reader._replace(split=crossings.split)
            if fasta:
                crossings.mark_priming(fasta)
        return assemble(batches(fasta), reader, wanted, expression, store)


def _gene_models(path: File, bams: Iterable[Bam]) -> tuple[GeneModels, pd.Series]:
    """Read the annotation on the files' contigs. Transcripts of retained introns would hide what they describe."""
    names = [name for contigs in dict.fromkeys(bam.contigs for bam in bams) for name in contigs]
    contigs, rows = contig_names(pd.DataFrame({"chrom": names})), read_annotation(path)
    is_retained = rows["transcript_biotype"].isin(["retained_intron"])
    return gene_models(rows[~is_retained | is_retained.all()].reset_index(drop=True), contigs, path), contigs


def _without_wobble(tallies: list[_Tally], annotated: pd.DataFrame | None) -> Iterator[_Tally]:
    places = corrected([each.introns for each in tallies], [each.junctions.totals() for each in tallies], annotated)
    return (each._replace(introns=introns, is_kept=kept) for each, (introns, kept) in zip(tallies, places, strict=True))


def _describe(platform: Platform, *, has_cells: bool) -> None:
    if platform.cell or platform.umi:
        logger.info(f"Reading with cell_tag={platform.cell!r} and umi_tag={platform.umi!r}: {platform.name}.")
    if not platform.is_corrected:
        logger.warning(
            "The reads' barcodes or UMIs are uncorrected, so each sequencing error loses a read or adds a molecule. "
            "Give a file with corrected ones, such as STARsolo's sorted BAM with CB and UB."
        )
    if platform.cell and platform.droplets and not has_cells:
        logger.warning("Keeping every barcode, empty droplets included. List the cells with `cells=`.")


def _report_untagged(bam: Bam, identities: Identities, platform: Platform) -> None:
    n_untagged, n_reads = identities.n_untagged, identities.n_reads
    lack = f"{n_untagged:,} of the {n_reads:,} reads at splice sites in {bam.path} have no cell or UMI tag"
    remedy = "Check `cell_tag` and `umi_tag`; `umi_tag=None` counts reads without a UMI too."
    if n_untagged and n_untagged == n_reads and platform.cell:
        raise ValueError(f"No junction read is left: {lack}. Read each kind of file on its own. {remedy}")
    if n_untagged > _MOST_UNTAGGED * n_reads:
        logger.warning(f"{lack}, and are skipped. {remedy}")
    elif n_untagged and platform.cell:
        logger.info(f"{lack}, and are skipped.")


def _cells(barcodes: list[str], bam: Bam, *, by_sample: bool) -> tuple[list[str], sparse.csr_matrix]:
    """Return the cells in order, and cells x barcodes ones. Read groups of one sample are lanes of one cell."""
    samples = read_groups(bam) if by_sample else {}
    names = np.array([*(samples.get(barcode, barcode) for barcode in barcodes), *samples.values()], object)
    rows, cells = pd.factorize(names, sort=True)
    entries = (np.ones(len(barcodes), np.int32), (rows[: len(barcodes)], np.arange(len(barcodes))))
    return list(cells), sparse.csr_matrix(entries, shape=(len(cells), len(barcodes)))
