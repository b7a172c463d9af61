"""Check the splice sites of events against the genome."""

import re
from collections.abc import Iterable
from os import PathLike

import numpy as np
import pandas as pd

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, some
from scsplice._core.resolve import Data
from scsplice._events.members import required_introns
from scsplice._events.retention import is_boundary
from scsplice._events.transcripts.models import exons_of, introns_between, is_transcript
from scsplice.io._genome import Genome, open_genome

# Among this many junctions, so few canonical ones mean the wrong genome.
_MANY_JUNCTIONS, _MIN_CANONICAL_SHARE = 50, 0.2
_CANONICAL = ("GT/AG", "GC/AG", "AT/AC")


@shared_params
def validate_splice_sites(
    data: Data,
    genome: str | PathLike[str],
    *,
    motifs: str | Iterable[str] = _CANONICAL,
    key_added: str = "valid_splice_sites",
    copy: bool = False,
) -> Data | None:
    """Flag the events whose main introns begin and end with the bases that a spliceosome needs (Song et al. 2017).

    Parameters
    ----------
    {data}
    genome
        The FASTA file that the reads were aligned to. Case is ignored, so it may be soft-masked.
    motifs
        The first and last two bases that an intron may have. An event of unknown strand may have them on either.
    {key_added}
    {copy}

    Returns
    -------
    Writes the boolean `var[key_added]`, and `var["splice_sites"]` with the motif of each main junction: those of the
    inclusion first, in genome order. No event is deleted.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> var = pd.DataFrame({"inclusion_junctions": ["1:3-8:+"], "exclusion_junctions": ["1:3-11:+"]})
    >>> mdata = sp.io.from_counts([[3]], [[1]], var=var)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "genome.fa").write_text(">chr1" + chr(10) + "CCGTCCAGCAGCC")
    ...     sp.pp.validate_splice_sites(mdata, f"{folder}/genome.fa")
    >>> mdata["splicing"].var[["splice_sites", "valid_splice_sites"]].to_numpy().tolist()
    [['GT/AG,GT/AG', True]]
    """
    allowed = [motif.upper() for motif in ([motifs] if isinstance(motifs, str) else motifs)]
    if not allowed or not all(re.fullmatch("[ACGT]{2}/[ACGT]{2}", motif) for motif in allowed):
        raise ValueError(f"`motifs` must be written like 'GT/AG', but has {some(allowed)}.")
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    listing = np.flatnonzero(~is_transcript(adata.var))
    introns = required_introns(adata.var.iloc[listing]).assign(event=lambda rows: listing[rows["event"]])
    introns = introns[~is_boundary(introns, adata.var)].query("main")
    if len(listing) < adata.n_vars:  # A transcript is judged by all of its introns.
        own = introns_between(exons_of(adata.var)).rename(columns={"transcript": "event"}).assign(isoform=0)
        introns = pd.concat([each.astype({"chrom": object, "strand": object}) for each in (introns, own)])
    introns = introns.sort_values(["isoform", "event", "start"], ignore_index=True)
    unstranded = (introns["strand"] == ".").to_numpy()
    with open_genome(genome) as sequences:
        found = _motifs(introns, sequences)
        reverse = _motifs(introns[unstranded].assign(strand="-"), sequences)
    fits_reversed = reverse.isin(allowed).groupby(introns["event"][unstranded]).transform("all").astype(bool)
    found.update(reverse[fits_reversed])

    canonical = found.isin([*_CANONICAL, *allowed])
    if len(found) >= _MANY_JUNCTIONS and canonical.mean() < _MIN_CANONICAL_SHARE:
        raise ValueError(
            f"{genome} seems to be another genome or assembly: only {canonical.sum():,} of {len(found):,} junctions "
            "have canonical splice sites in it. Give the FASTA file that the reads were aligned to."
        )
    valid = found.isin(allowed).groupby(introns["event"]).all().reindex(range(adata.n_vars), fill_value=True).to_numpy()
    joined = (found + ",").groupby(introns["event"]).sum().str[:-1]
    store.record(adata, key_added, tool="validate_splice_sites", params={"genome": genome, "motifs": allowed})
    adata.var["splice_sites"] = pd.Categorical(joined.reindex(range(adata.n_vars)).astype(object))
    adata.var[key_added] = valid
    (logger.info if valid.any() else logger.warning)(
        f"{valid.sum():,} of {len(valid):,} events have valid splice sites."
    )
    return data if copy else None


def _motifs(introns: pd.DataFrame, genome: Genome) -> pd.Series:
    chrom, strand, minus = introns["chrom"], introns["strand"], (introns["strand"] == "-").to_numpy()
    left, right = introns["start"], introns["end"] - 1
    donors, acceptors = (
        genome.fetch(chrom, start, start + 1, strand)
        for start in (np.where(minus, right, left), np.where(minus, left, right))
    )
    return pd.Series(list(map("/".join, zip(donors, acceptors, strict=True))), index=introns.index, dtype=object)
