"""Scores per base, such as conservation, over each exon and its flanks."""

from typing import Any

import numpy as np

from scsplice._core.docs import shared_params
from scsplice._core.messages import logger
from scsplice._core.resolve import Data
from scsplice._events.contigs import standard_contigs
from scsplice._math.summaries import share
from scsplice.io._features.bigwig import open_bigwig, scores_of
from scsplice.io._paths import File
from scsplice.pp._features.exons import Exons, check_flank, exons_of, note_strands, on_contigs
from scsplice.pp._features.fields import SIDES, annotated, write_features


@shared_params
def annotate_conservation(
    data: Data, bigwig: File, *, flank: int = 200, key_added: str = "conservation", copy: bool = False
) -> Data | None:
    """Average a bigWig's scores over each exon, and keep them for each base of its flanks (Song et al. 2017).

    A base with no score is left out, and never counts as 0.

    Parameters
    ----------
    {data}
    bigwig
        File of scores per base, such as phastCons or phyloP, for the assembly of the events.
    flank
        Bases on either side of the exon.
    {key_added}
    {copy}

    Returns
    -------
    Writes the means `conservation`, `upstream_conservation` and `downstream_conservation` to `var`.
    `varm["conservation_profile"]` has the upstream and then the downstream flank, in the transcript's direction.

    Examples
    --------
    >>> sp.pp.annotate_conservation(mdata, "phastCons.bw")
    """
    check_flank(flank)
    data, adata = annotated(data, copy)
    exons = exons_of(adata.var)
    note_strands(exons, "flanks")
    with open_bigwig(bigwig) as track:
        means, profile = _scores(track, exons, flank, bigwig)
    var = {key_added: means}
    for side, scores in zip(SIDES, np.hsplit(profile, 2), strict=True):
        scores[~exons.spliced(side)] = np.nan
        var[f"{side}_{key_added}"] = share(np.nansum(scores, axis=1, dtype=float), np.isfinite(scores).sum(axis=1))
    n_scored = np.isfinite(means).sum()
    (logger.info if n_scored else logger.warning)(f"{n_scored:,} of {len(means):,} exons have scores in {bigwig}.")
    params, varm = {"bigwig": bigwig, "flank": flank}, {f"{key_added}_profile": profile}
    write_features(adata, key_added, tool="annotate_conservation", params=params, var=var, varm=varm)
    return data if copy else None


def _scores(track: Any, exons: Exons, flank: int, path: File) -> tuple[np.ndarray, np.ndarray]:
    sizes = track.chroms()
    names = dict(zip(standard_contigs(list(sizes)), sizes, strict=True))
    rows = np.flatnonzero(on_contigs(exons, sizes, path))
    means, profile = np.full(len(exons.start), np.nan), np.full((len(exons.start), 2 * flank), np.nan, np.float32)
    # In genome order, neighbours find their block of the file already unpacked.
    for row in rows[np.lexsort([exons.start[rows], exons.contig[rows].astype(str)])]:
        name, start, end = names[exons.contig[row]], int(exons.start[row]), int(exons.end[row])
        if end > sizes[name]:
            raise ValueError(
                f"{path} is for another genome: {name} has {sizes[name]:,} bases, but an exon reaches base {end:,}. "
                "Give the file for the assembly of the events."
            )
        scores = scores_of(track, name, start - 1 - flank, end + flank)
        scores = scores[::-1] if exons.strand[row] == "-" else scores
        profile[row, :flank], inside, profile[row, flank:] = scores[:flank], scores[flank:-flank], scores[-flank:]
        if (known := inside[np.isfinite(inside)]).size:
            means[row] = known.sum() / known.size
    return means, profile
