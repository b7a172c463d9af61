"""What each form of an event does to the reading frame, and whether it triggers nonsense-mediated decay."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger
from scsplice._core.resolve import Data
from scsplice._math.features import frames
from scsplice._math.features.frames import Form, Reading, Transcript
from scsplice.io._features.exons import ISOFORMS
from scsplice.io._genome import Genome, open_genome
from scsplice.io._paths import File
from scsplice.pp._features.fields import annotated, write_features
from scsplice.pp._features.forms import Track, coding_transcripts, event_forms

_LONGEST_MICROEXON = 27
_CHECKED_STOPS = 200
_NMD = {(True, True): "NMD in both", (True, False): "NMD on inclusion", (False, True): "NMD on exclusion"}
_CHANGES = {
    frames.START_LOST: "other start",
    frames.SHIFTED: "frameshift",
    frames.STOP_GAINED: "other stop",
    frames.STOP_LOST: "other stop",
}


class _Case(NamedTuple):
    """A form, the coding transcripts that share a splice site with its event, and the one that it is read in."""

    track: Track
    form: Form
    near: list[Transcript]
    host: Transcript | None
    spliced: Transcript | None


@shared_params
def annotate_consequences(
    data: Data, genome: File | None = None, annotation: File | None = None, *, copy: bool = False
) -> Data | None:
    """Tell whether each form keeps the reading frame, and whether it triggers nonsense-mediated decay (NMD).

    Each form, annotated or novel, is spliced into a coding transcript of its gene and translated from that one's start.
    A stop more than 50 bases before the last junction triggers NMD. :doc:`/hits` has the rules and their accuracy.

    Parameters
    ----------
    {data}
    genome
        The FASTA file that the reads were aligned to. Without it only annotated stops are seen, and fewer forms are
        called.
    annotation
        GTF or GFF3 file with exon and CDS rows. It is required.
    {copy}

    Returns
    -------
    Writes to `var`, missing where unknown. :func:`scsplice.get.results` then shows the last two.

    `frame_inclusion`, `frame_exclusion`
        ``"kept"``, ``"shifted"``, ``"stop gained"`` (in frame), ``"stop lost"``, ``"start lost"`` or
        ``"untranslated"``.
    `nmd_inclusion`, `nmd_exclusion`
        1 if the form makes the transcript a target, else 0. A whole transcript has the inclusion's columns only.
    `consequence`
        ``"NMD on inclusion"``, ``"NMD on exclusion"``, ``"NMD in both"``, ``"in frame"``, ``"frameshift"``,
        ``"other start"``, ``"other stop"``, ``"other transcript"`` or ``"untranslated"``.
    `microexon`
        1 for a cassette or mutually exclusive exon of up to 27 bases, else 0.

    Examples
    --------
    >>> sp.pp.annotate_consequences(mdata, annotation="genes.gtf")
    """
    if annotation is None:
        raise ValueError("Reading frames come from an annotation. Give a GTF or GFF3 file as `annotation=`.")
    data, adata = annotated(data, copy)
    forms = event_forms(adata.var)
    by_site = coding_transcripts(annotation, {track[0] for _, track in forms})
    cases = {(event, track): _cases(track, own, by_site) for (event, track), own in forms.items()}
    cases = {place: own for place, own in cases.items() if own[0].near}
    if not cases:
        raise ValueError(
            f"No coding transcript in {annotation} shares a splice site with an event. Give the annotation of the "
            "genome that the reads were aligned to."
        )
    sequences = _sequences(genome, [case for own in cases.values() for case in own])

    readings, consequences = [[Reading(), Reading()] for _ in range(adata.n_vars)], np.full(adata.n_vars, None)
    for (event, _), own in cases.items():
        readings[event][: len(own)] = [_read(case, own, sequences) for case in own]
        consequences[event] = _consequence(readings[event][: len(own)], own)
    var = {}
    for at, isoform in enumerate(ISOFORMS):
        var[f"frame_{isoform}"] = np.array([each[at].frame for each in readings], object)
        var[f"nmd_{isoform}"] = np.array([each[at].is_decayed for each in readings], float)
    var |= {keys.CONSEQUENCE: consequences, keys.MICROEXON: _is_microexon(adata.var)}
    logger.info(f"{pd.notna(consequences).sum():,} of {adata.n_vars:,} events have a known consequence.")
    params = {"genome": genome, "annotation": annotation}
    write_features(adata, "consequences", tool="annotate_consequences", params=params, var=var)
    return data if copy else None


def _cases(track: Track, forms: list[Form], by_site: dict[tuple[Track, int], list[Transcript]]) -> list[_Case]:
    """Choose each form's host: one that takes both forms, has one of them, has a start, and codes for the most."""
    sites = (site for form in forms for intron in form.introns for site in intron)
    near = list(dict.fromkeys(each for site in sites for each in by_site.get((track, site), [])))
    options = []
    for host in (each for each in near if not each.is_decayed()):
        spliced = [form.within(host) for form in forms]
        has_one = any(each is not None and each.introns == host.introns for each in spliced)
        is_started = forms[0].anchors is not None or spliced[0].has(host.first_coding)  # type: ignore[union-attr]
        rank = all(spliced), has_one, is_started, host.first_coding > host.start, host.coding_length()
        options.append((rank, host, spliced))
    options.sort(key=lambda option: option[0], reverse=True)
    chosen = (next(((host, each[at]) for _, host, each in options if each[at]), (None, None)) for at in range(2))
    return [_Case(track, form, near, *next(chosen)) for form in forms]


def _read(case: _Case, both: list[_Case], sequences: dict[tuple[Track, Transcript], str]) -> Reading:
    track, form, near, host, spliced = case
    having = [each for each in near if form.is_in(each)]
    reading = Reading()
    if host and spliced:
        reading = frames.read(host, spliced, sequences.get((track, spliced)), (each.last_coding for each in near))
    # A form that cannot be read, such as a junction into a poison exon, may lie before an annotated early stop.
    if reading.frame in (None, frames.START_LOST) and any(each.last_coding >= form.span[0] - 1 for each in having):
        reading = reading._replace(is_decayed=True)
    if any(not each.is_decayed() for each in having):  # Another start or another exon can make up for it.
        reading = reading._replace(is_decayed=False)
    if host and all(each.form.span[1] < host.first_coding or each.form.span[0] > host.last_coding for each in both):
        reading = reading._replace(frame=frames.UNTRANSLATED)
    return reading


def _consequence(readings: list[Reading], cases: list[_Case]) -> str | None:
    decayed, found = [each.is_decayed for each in readings], [each.frame for each in readings]
    if any(decayed):
        return _NMD[bool(decayed[0]), any(decayed[1:])]
    if None in found or len(found) < 2:
        return None
    if changes := [word for frame, word in _CHANGES.items() if frame in found]:
        return changes[0]
    if set(found) == {frames.UNTRANSLATED}:
        return frames.UNTRANSLATED
    if None in decayed:
        return None
    return "in frame" if cases[0].host == cases[1].host else "other transcript"


def _sequences(path: File | None, cases: list[_Case]) -> dict[tuple[Track, Transcript], str]:
    """Return the bases of the transcripts whose coding sequence a form changes."""
    if path is None:
        return {}
    hosted = [(track, host, spliced) for track, _, _, host, spliced in cases if host and spliced]
    hosts = list(dict.fromkeys((track, host) for track, host, _ in hosted))
    with open_genome(path) as genome:
        _check_stops(genome, hosts[:: len(hosts) // _CHECKED_STOPS + 1])
        return _fetch(genome, [(track, new) for track, old, new in hosted if frames.first_change(old, new) is not None])


def _fetch(genome: Genome, transcripts: Iterable[tuple[Track, Transcript]]) -> dict[tuple[Track, Transcript], str]:
    exons = {(track, each): [(track, exon) for exon in each.exons()] for track, each in transcripts}
    distinct = list(dict.fromkeys(exon for own in exons.values() for exon in own))
    if not distinct:
        return {}
    places = [(contig, *sorted(map(abs, span)), strand) for (contig, strand), span in distinct]
    bases = dict(zip(distinct, genome.fetch(*zip(*places, strict=True)), strict=True))
    joined = {key: "".join(bases[exon] for exon in own) for key, own in exons.items()}
    return {key: each for key, each in joined.items() if each.strip("N")}  # The genome may lack a contig.


def _check_stops(genome: Genome, hosts: list[tuple[Track, Transcript]]) -> None:
    ends = ((bases, host.offset(host.last_coding) + 1) for (_, host), bases in _fetch(genome, hosts).items())
    has_stop = [bases[at : at + 3] in frames.STOPS or bases[at - 3 : at] in frames.STOPS for bases, at in ends]
    if sum(has_stop) < 0.6 * len(has_stop):
        raise ValueError(
            f"Only {sum(has_stop):,} of {len(has_stop):,} annotated coding sequences end at a stop in {genome.path}. "
            "Give the genome and the annotation of the assembly that the reads were aligned to."
        )


def _is_microexon(var: pd.DataFrame) -> np.ndarray:
    table = var.reindex(columns=["type", "exon_start", "exon_end"])
    length = (table["exon_end"].astype(float) - table["exon_start"].astype(float) + 1).to_numpy()
    is_exon = (table["type"].isin(["SE", "MXE"]) | table["type"].isna()).to_numpy()
    is_placed = (table["exon_start"].astype(float) > 0).to_numpy()
    return np.where(is_exon & ~is_placed, np.nan, is_exon & (length <= _LONGEST_MICROEXON))
