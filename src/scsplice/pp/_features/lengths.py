"""Lengths of exons and introns, and whether an event keeps the reading frame."""

import numpy as np
import pandas as pd

from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice.io._annotation import read_annotation
from scsplice.io._paths import File
from scsplice.pp._features.exons import exons_of, isoform_introns, note_strands
from scsplice.pp._features.fields import SIDES, annotated, write_features
from scsplice.pp._features.transcripts import exon_spans, located, transcript_rows, with_introns


@shared_params
def annotate_lengths(data: Data, annotation: File | None = None, *, copy: bool = False) -> Data | None:
    """Measure each exon and the introns beside it (Song et al. 2017).

    Parameters
    ----------
    {data}
    annotation
        GTF or GFF3 file. An exon that lists no junctions, such as a constitutive one, takes the shortest annotated
        intron on each side from it.
    {copy}

    Returns
    -------
    Writes to `var`: `exon_length`, `upstream_intron_length`, `downstream_intron_length`, `length_change` (bases of
    the inclusion isoform minus those of the other; NaN for AFE, ALE and JUNC) and `frame_preserving` (1 if that is a
    multiple of 3, else 0, whether or not the exon codes).

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.annotate_lengths(mdata)
    >>> microexons = mdata["splicing"].var.query("exon_length <= 27 and frame_preserving == 1")
    """
    data, adata = annotated(data, copy)
    exons = exons_of(adata.var)
    including, excluding = (
        introns.assign(size=introns["end"] - introns["start"] + 1) for introns in isoform_introns(adata.var)
    )

    def per_event(sizes: pd.Series, events: pd.Series, how: str) -> np.ndarray:
        return sizes.groupby(events).agg(how).reindex(range(adata.n_vars)).to_numpy(dtype=np.float64)

    length = np.where(exons.placed, exons.end - exons.start + 1, np.nan)
    kept, lost = (per_event(introns["size"], introns["event"], "sum") for introns in (including, excluding))
    change = np.where(exons.kind == "SE", length, lost - kept)
    change[np.isin(exons.kind, ["AFE", "ALE", "JUNC"])] = np.nan

    event = including["event"].astype(np.int64)
    left = per_event(including["size"].where(including["end"] == exons.start[event] - 1), event, "min")
    right = per_event(including["size"].where(including["start"] == exons.end[event] + 1), event, "min")
    if annotation is not None:
        rows = with_introns(transcript_rows(read_annotation(annotation), exons, annotation))
        found = located(exon_spans(exons, np.isnan(kept)), exons, rows)
        if found.empty and np.isnan(kept).all():
            raise ValueError(f"{annotation} has none of the exons. Give the annotation of the events' genome.")
        left = np.fmin(left, per_event(found["start"] - found["first"], found["event"], "min"))
        right = np.fmin(right, per_event(found["last"] - found["end"], found["event"], "min"))
    note_strands(exons, "intron lengths")

    var = {"exon_length": length}
    for side, on_plus, on_minus in zip(SIDES, (left, right), (right, left), strict=True):
        sizes = np.where(exons.strand == "+", on_plus, on_minus)
        var[f"{side}_intron_length"] = np.where(exons.spliced(side), sizes, np.nan)
    var |= {"length_change": change, "frame_preserving": np.where(np.isnan(change), np.nan, change % 3 == 0)}
    write_features(adata, "lengths", tool="annotate_lengths", params={"annotation": annotation}, var=var)
    return data if copy else None
