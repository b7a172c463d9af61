"""Find each event's isoforms among the transcripts of an annotation."""

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core.names import is_in
from scsplice._events.contigs import standard_contigs
from scsplice.io._paths import File
from scsplice.pp._features.exons import Exons, isoform_introns, on_contigs

PLACE = ["contig", "start", "end"]


def transcript_rows(annotation: pd.DataFrame, exons: Exons, path: File) -> pd.DataFrame:
    """Number an annotation's transcripts, and put the rows of each in genome order."""
    rows = annotation[annotation["strand"].isin(["+", "-"]) & annotation["transcript_id"].notna()]
    rows = rows.assign(contig=standard_contigs(rows["chrom"]), strand=rows["strand"].astype(object))
    on_contigs(exons, rows["contig"].unique(), path)
    rows["transcript"] = rows.groupby(["chrom", "strand", "transcript_id"], observed=True).ngroup()
    return rows.drop_duplicates(["transcript", "feature", "start"]).sort_values(["transcript", "start"])


def with_introns(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the exon rows, with the `first` base of the intron before each, and the `last` of the one after."""
    exons = rows.loc[rows["feature"] == "exon", [*PLACE, "strand", "transcript"]]
    by_transcript = exons.groupby("transcript")
    first, last = by_transcript["end"].shift(1) + 1, by_transcript["start"].shift(-1) - 1
    return exons.assign(first=first, last=last, rank=by_transcript.cumcount())


def located(spans: pd.DataFrame, exons: Exons, among: pd.DataFrame) -> pd.DataFrame:
    """Join spans (`event`, `start`, `end`) to equal annotated ones. An unknown strand fits either."""
    events = spans["event"].to_numpy(dtype=np.int64)
    spans = spans.astype(np.int64).assign(contig=exons.contig[events], own_strand=exons.strand[events])
    found = spans[exons.placed[events]].astype({"contig": object}).merge(among.astype({"contig": object}), on=PLACE)
    return found[(found["own_strand"] == ".") | (found["own_strand"] == found["strand"])]


def exon_spans(exons: Exons, chosen: np.ndarray) -> pd.DataFrame:
    """List some of the exons for `located`."""
    return pd.DataFrame({"event": np.flatnonzero(chosen), "start": exons.start[chosen], "end": exons.end[chosen]})


def isoform_transcripts(var: pd.DataFrame, exons: Exons, rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the (`event`, `transcript`) pairs of inclusion, and those of exclusion."""
    annotated = with_introns(rows)
    inner = annotated.dropna(subset="last")
    introns = inner.assign(start=inner["end"] + 1, end=inner["last"].astype(np.int64))
    listed, found = isoform_introns(var), []
    for junctions in listed:
        ranks = located(junctions, exons, introns).groupby(["event", "transcript"])["rank"]
        hits = ranks.agg(["size", "min", "max"]).reset_index()
        wanted = np.bincount(junctions["event"].astype(np.int64), minlength=len(var))[hits["event"]]
        found.append(hits[(hits["size"] == wanted) & (hits["max"] - hits["min"] + 1 == wanted)])

    # A cassette exon without junctions takes them from the transcripts that have it.
    is_bare = (exons.kind == "SE") & ~np.isin(np.arange(len(var)), listed[0]["event"])
    including = located(exon_spans(exons, is_bare), exons, annotated).dropna(subset=["first", "last"])
    skips = including[["event", "first", "last"]].set_axis(["event", "start", "end"], axis=1).drop_duplicates()
    bare = (including, located(skips, exons, introns))
    return [pd.concat([part[["event", "transcript"]] for part in parts]) for parts in zip(found, bare, strict=True)]


def closest_pairs(including: pd.DataFrame, excluding: pd.DataFrame, cds: pd.DataFrame, n_events: int) -> np.ndarray:
    """Choose events x 2 coding transcripts, or -1: the pair with the most shared and fewest unshared coding bases."""
    segment = cds.groupby(PLACE).ngroup().to_numpy()
    # The last row is empty, and stands for no transcript.
    shape = (cds["transcript"].max() + 2, segment.max() + 1)
    bases = sparse.csr_matrix((cds["end"] - cds["start"] + 1, (cds["transcript"], segment)), shape=shape)
    including, excluding = (part[is_in(part["transcript"], cds["transcript"])] for part in (including, excluding))
    pairs = including.merge(excluding, on="event", how="outer").fillna(-1).to_numpy(dtype=np.int64)
    event, first, second = pairs.T
    sizes = np.ravel(bases.sum(axis=1))
    shared = np.ravel(bases[first].minimum(bases[second]).sum(axis=1))
    score = np.where((first < 0) | (second < 0), 1, -1) * (sizes[first] + sizes[second]) + 3 * shared
    order = np.lexsort([second, first, -score, event])
    best = order[np.unique(event[order], return_index=True)[1]]
    chosen = np.full((n_events, 2), -1)
    chosen[event[best]] = pairs[best, 1:]
    return chosen
