"""Overlap of exons with the intervals of a BED file."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from natsort import natsorted
from scipy import sparse

from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, some
from scsplice._core.resolve import Data
from scsplice._events.contigs import standard_contigs
from scsplice._math.overlaps import overlapping_pairs, unite
from scsplice.io._features.bed import read_bed
from scsplice.io._paths import File
from scsplice.pp._features.exons import Exons, exons_of, note_strands, on_contigs
from scsplice.pp._features.fields import annotated, write_features

_CONTIG_SPACING = 2**33


@shared_params
def annotate_overlap(
    data: Data,
    bed: File,
    *,
    by_name: bool | Mapping[str, str] | pd.Series = False,
    stranded: bool = False,
    key_added: str = "overlap",
    copy: bool = False,
) -> Data | None:
    """Find the exons that overlap the intervals of a BED file, such as repeats (Song et al. 2017).

    Parameters
    ----------
    {data}
    bed
        BED file, plain or compressed. A row covers its whole span, whatever blocks it lists.
    by_name
        Whether to note which names, in the file's fourth column, each exon overlaps. A mapping groups the names,
        for example repeats into families; a name that it lacks stands for itself.
    stranded
        Whether to count only intervals on the exon's strand or on none, as for CLIP peaks.
    {key_added}
    {copy}

    Returns
    -------
    Writes `overlap` (1 or 0) and `overlap_fraction`, the covered share of the exon, to `var`; with `by_name`, also the
    sparse `varm["overlap_names"]`. These names begin with `key_added`.

    Examples
    --------
    >>> sp.pp.annotate_overlap(mdata, "rmsk.bed", by_name=True, key_added="repeat")
    """
    data, adata = annotated(data, copy)
    exons, intervals = exons_of(adata.var), read_bed(bed)
    has_names = by_name is not False
    for column, option, asked in (("name", "by_name", has_names), ("strand", "stranded", stranded)):
        if asked and column not in intervals:
            raise ValueError(f"{bed} has no {column} column, which `{option}` needs. Give a BED file of six columns.")
    if stranded:
        note_strands(exons, "overlaps on one strand", needed=True)
        exons = exons._replace(placed=exons.placed & (exons.strand != "."))
        sides = [intervals[intervals["strand"] != other].assign(strand=strand) for strand, other in ("+-", "-+")]
        intervals = pd.concat(sides)
    offset, start, end = on_one_line(exons, intervals, bed, stranded=stranded)
    own = (exons.start + offset)[exons.placed], (exons.end + offset)[exons.placed]
    fraction = exons.spread(unite(start, end).covered(*own) / (own[1] - own[0] + 1))
    var = {key_added: np.ceil(fraction), f"{key_added}_fraction": fraction}

    varm, names = {}, []
    if has_names:
        event, interval = overlapping_pairs(*own, start, end)
        found = _grouped(intervals["name"], by_name, bed).iloc[interval].astype(object)
        names = natsorted(found.dropna().unique())
        code = pd.Index(names, dtype=object).get_indexer(found)
        entries = (np.ones(np.sum(code >= 0), bool), (np.flatnonzero(exons.placed)[event[code >= 0]], code[code >= 0]))
        varm[f"{key_added}_names"] = sparse.csr_matrix(entries, shape=(adata.n_vars, len(names)))
    logger.info(f"{np.sum(fraction > 0):,} of {exons.placed.sum():,} exons overlap {bed}.")
    params = {"bed": bed, "stranded": stranded}
    write_features(
        adata, key_added, tool="annotate_overlap", params=params, var=var, varm=varm, labels={"names": names}
    )
    return data if copy else None


def on_one_line(exons: Exons, intervals: pd.DataFrame, path: File, *, stranded: bool = False) -> list[np.ndarray]:
    """Lay all contigs end to end. Return what to add to each exon's positions, and the intervals' starts and ends."""
    codes, contigs = pd.factorize(standard_contigs(intervals["chrom"]))
    absent = exons.placed & ~on_contigs(exons, intervals["chrom"].unique(), path)
    if absent.any():
        lacking = some(pd.unique(exons.contig[absent]), 3)
        logger.warning(f"{path} has nothing on {lacking}, so {absent.sum():,} exons there overlap nothing.")
    # Lane 0 stays empty, so that flanks at a contig's start are not negative; lanes 1 and 2 take the absent contigs.
    own_lane = 2 * pd.Index(contigs).get_indexer(exons.contig) + 3 + (stranded & (exons.strand == "-"))
    lane = 2 * codes + 3 + ((intervals["strand"] == "-").to_numpy() if stranded else 0)
    ends = [intervals[name].to_numpy() + lane * _CONTIG_SPACING for name in ("start", "end")]
    return [own_lane * _CONTIG_SPACING, *ends]


def _grouped(names: pd.Series, groups: bool | Mapping[str, str] | pd.Series, path: File) -> pd.Series:
    names = names.where(names != ".")
    if isinstance(groups, bool):
        return names
    known = pd.Series(groups).dropna().astype(str).to_dict()
    if not names.isin(known).any():
        raise ValueError(f"`by_name` has {some(known, 3)}, but {path} has {some(names.unique(), 3)}. Use its names.")
    return names.map(lambda name: known.get(name, name), na_action="ignore")
