"""K-mers and RNA-binding motifs in the introns beside each exon."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice._math.features.bases import UNKNOWN, encode_rows
from scsplice._math.features.kmers import count_kmers, matching_kmers, motif_pattern
from scsplice._math.overlaps import unite
from scsplice.io._features.bed import read_bed
from scsplice.io._features.models import read_cisbp
from scsplice.io._paths import File
from scsplice.pp._features.exons import check_flank, exons_of, matching_genome, note_strands
from scsplice.pp._features.fields import SIDES, annotated, stored_matrix, write_features
from scsplice.pp._features.overlap import on_one_line

_LONGEST_KMER = 8


@shared_params
def annotate_kmers(
    data: Data,
    genome: File,
    *,
    k: int | Iterable[int] = (4, 5, 6),
    flank: int = 200,
    within: File | None = None,
    check_genome: bool = True,
    key_added: str = "kmers",
    copy: bool = False,
) -> Data | None:
    """Count the k-mers on either side of each exon, in the transcript's direction (Song et al. 2017).

    Parameters
    ----------
    {data}
    genome
        The FASTA file that the reads were aligned to. Case is ignored, and k-mers with an unknown base are left out.
    k
        Lengths of the k-mers, up to 8. They are spelled with T.
    flank
        Bases on either side of the exon.
    within
        BED file. Only k-mers that lie wholly in its intervals count; the paper used conserved elements.
    check_genome
        Whether to refuse a genome in which the exons lack canonical splice sites.
    {key_added}
    {copy}

    Returns
    -------
    Writes the sparse `varm["kmers"]`; read it with :func:`scsplice.get.features`. `kmers_upstream_bases` and
    `kmers_downstream_bases` in `var` count the bases searched, and are NaN where a flank is unknown.

    Examples
    --------
    >>> sp.pp.annotate_kmers(mdata, "genome.fa", within="conserved.bed")
    """
    lengths = np.unique(list(k) if isinstance(k, Iterable) else [k]).tolist()
    if not lengths or not all(isinstance(size, int) and 1 <= size <= _LONGEST_KMER for size in lengths):
        raise ValueError(f"`k` must hold whole numbers from 1 to {_LONGEST_KMER}, not {k!r}.")
    check_flank(flank, max(lengths))
    data, adata = annotated(data, copy)
    exons = exons_of(adata.var)
    note_strands(exons, "k-mer counts", needed=True)
    if within is not None:
        offset, start, end = on_one_line(exons, read_bed(within), within)
        elements = unite(start, end)

    var, counts = {}, []
    with matching_genome(genome, exons, check_genome) as sequences:
        for side in SIDES:
            window, bases = exons.window(side, flank), np.full((adata.n_vars, flank), UNKNOWN, np.uint8)
            bases[window.placed] = encode_rows(window.sequences(sequences), flank)
            is_known = (bases != UNKNOWN).any(axis=1)
            if within is not None:
                inside = elements.contains((window.start + offset)[:, None] + np.arange(flank))
                bases[~np.where((exons.strand == "-")[:, None], inside[:, ::-1], inside)] = UNKNOWN
            var[f"{key_added}_{side}_bases"] = np.where(is_known, (bases != UNKNOWN).sum(axis=1), np.nan)
            counts.append(count_kmers(bases, lengths))
    params = {"genome": genome, "k": lengths, "flank": flank, "within": within}
    varm = {key_added: sparse.hstack(counts, format="csr")}
    write_features(adata, key_added, tool="annotate_kmers", params=params, var=var, varm=varm)
    return data if copy else None


@shared_params
def annotate_motifs(
    data: Data,
    motifs: File,
    *,
    threshold: float = 0.1,
    kmers: str = "kmers",
    key_added: str = "motifs",
    copy: bool = False,
) -> Data | None:
    """Count the flanking k-mers that match each RNA-binding motif (Song et al. 2017; Ray et al. 2013).

    A k-mer matches if it fits somewhere in the motif with allowed bases only, or holds all of a shorter motif.
    Run :func:`annotate_kmers` first.

    Parameters
    ----------
    {data}
    motifs
        The unpacked CISBP-RNA download, its folder of matrices, or one matrix. ``RBP_Information.txt``, if it is
        there, names the proteins.
    threshold
        Lowest probability at which a base is allowed, up to 0.25.
    kmers
        Key of the k-mer counts. All of their lengths are used.
    {key_added}
    {copy}

    Returns
    -------
    Writes the sparse `varm["motifs"]`; read it with :func:`scsplice.get.features`. `motifs_upstream_bases` and
    `motifs_downstream_bases` in `var` are as for k-mers.

    Examples
    --------
    >>> sp.pp.annotate_motifs(mdata, "cisbp/")
    """
    if not 0 < threshold <= 0.25:
        raise ValueError(f"`threshold` must be above 0, and at most 0.25 so that a base is allowed, not {threshold}.")
    data, adata = annotated(data, copy)
    counted = stored_matrix(adata, kmers)
    if counted.record.tool != "annotate_kmers":
        raise ValueError(f"{kmers!r} holds no k-mers. Give a key of `sp.pp.annotate_kmers`.")
    patterns = {name: motif_pattern(matrix, threshold) for name, matrix in read_cisbp(motifs).items()}
    members = sparse.csr_matrix(matching_kmers(list(patterns.values()), counted.record.params["k"]), dtype=np.int16)
    scanned = {name: counted.record.params[name] for name in ("k", "flank", "within")}
    write_features(
        adata,
        key_added,
        tool="annotate_motifs",
        params={"motifs": motifs, "threshold": threshold, "kmers": kmers, **scanned},
        var={f"{key_added}_{side}_bases": adata.var[f"{kmers}_{side}_bases"].to_numpy() for side in SIDES},
        varm={key_added: (counted.values @ sparse.block_diag([members] * 2, format="csr")).sorted_indices()},
        labels={"names": list(patterns), "patterns": list(patterns.values())},
    )
    return data if copy else None
