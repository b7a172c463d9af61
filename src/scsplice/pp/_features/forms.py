"""Events' forms and an annotation's coding transcripts, in coordinates that rise along the transcript."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from scsplice._core.messages import some
from scsplice._events.contigs import standard_contigs
from scsplice._events.members import introns_of
from scsplice._events.transcripts.models import CDS, exons_of, has_model, is_transcript, models_of
from scsplice._math.features.frames import Form, Span, Transcript
from scsplice.io._annotation import read_annotation
from scsplice.io._paths import File

Track = tuple[str, str]  # Contig and strand


def event_forms(var: pd.DataFrame) -> dict[tuple[int, Track], list[Form]]:
    """Return the inclusion and the exclusion of each event, on both strands where its own is unknown."""
    main = introns_of(var).query("main")
    main = main.assign(contig=standard_contigs(main["chrom"]))
    listed: dict[tuple[int, str, str], tuple[list[Span], list[Span]]] = defaultdict(lambda: ([], []))
    for row in main.itertuples():
        listed[row.event, row.contig, row.strand][row.isoform].append((row.start, row.end))
    kinds, forms = var.reindex(columns=["type"])["type"].astype(str).tolist(), {}
    for (event, contig, given), both in listed.items():
        for strand in ("+-" if given == "." else given) if all(both) else "":
            forms[event, (contig, strand)] = _two_forms(kinds[event], *(_along(each, strand) for each in both))
    whole = np.flatnonzero(is_transcript(var) & has_model(var))
    for event, (track, span, introns) in zip(whole.tolist(), _chains(var.iloc[whole]), strict=True):
        forms[event, track] = [Form(introns, span, None)]
    if not forms:
        raise ValueError("No event lists its junctions or exons. Find events with `sp.pp.find_events` and a GTF file.")
    return forms


def _two_forms(kind: str, *both: tuple[Span, ...]) -> list[Form]:
    spans = [(introns[0][0], introns[-1][1]) for introns in both]
    anchors = [(first - 1, last + 1) for first, last in spans]
    if kind == "RI":  # Its inclusion lists boundaries.
        return [Form((), spans[1], anchors[1]), Form(both[1], spans[1], anchors[1])]
    # The longer exon's end lies in an intron of a transcript that has the shorter one.
    if kind == "A5SS":
        anchors = [(min(anchors)[0], last) for _, last in anchors]
    elif kind == "A3SS":
        anchors = [(first, max(last for _, last in anchors)) for first, _ in anchors]
    inner = [(first + 1, last - 1) for first, last in anchors]
    return [Form(*each) for each in zip(both, inner, anchors, strict=True)]


def coding_transcripts(path: File, contigs: Collection[str]) -> dict[tuple[Track, int], list[Transcript]]:
    """Return the transcripts that have a stop codon, by the first and the last base of each of their introns."""
    models = models_of(read_annotation(path, ("exon", "CDS")))
    models = models[(models[CDS[0]] > 0) & models["strand"].isin(["+", "-"])]
    if models.empty:
        raise ValueError(f"{path} has no CDS rows, so it gives no reading frame. Give a full annotation.")
    if not (is_near := pd.Series(standard_contigs(models["chrom"])).isin(contigs).to_numpy()).any():
        raise ValueError(
            f"{path} has the contigs {some(models['chrom'].unique(), 3)}, but the events lie on "
            f"{some(sorted(contigs), 3)}. Give a file for the genome of the events."
        )
    models, found = models[is_near], []
    for (track, span, introns), coding in zip(
        _chains(models), models[CDS].astype(int).to_numpy().tolist(), strict=True
    ):
        found.append((track, Transcript(*span, introns, *_along([coding], track[1])[0])))
    # A coding sequence that runs to the transcript's end is cut short, unless the file leaves out UTRs.
    has_stop = np.array([each.end - each.last_coding >= 3 for _, each in found])
    by_site = defaultdict(list)
    for (track, each), is_whole in zip(found, has_stop | (has_stop.mean() < 0.3), strict=True):
        for site in (site for intron in each.introns for site in intron if is_whole):
            by_site[track, site].append(each)
    return by_site


def _chains(models: pd.DataFrame) -> list[tuple[Track, Span, tuple[Span, ...]]]:
    """Return each transcript's track, span and introns."""
    exons = exons_of(models)
    spans, edges = exons[["start", "end"]].to_numpy().tolist(), exons["transcript"].searchsorted(range(len(models) + 1))
    tracks = zip(standard_contigs(models["chrom"]), models["strand"], strict=True) if len(models) else []
    found = []
    for track, (low, high) in zip(tracks, pairwise(edges), strict=True):
        own = _along(spans[low:high], track[1])
        introns = tuple((before[1] + 1, after[0] - 1) for before, after in pairwise(own) if after[0] - before[1] > 1)
        found.append((track, (own[0][0], own[-1][1]), introns))
    return found


def _along(spans: Iterable[Span], strand: str) -> tuple[Span, ...]:
    return tuple(sorted((-end, -start) if strand == "-" else (start, end) for start, end in spans))
