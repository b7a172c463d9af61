"""Choices at one splice site: between the ends of an exon, between terminal exons, or between bare junctions.

Each function treats junctions that share their end and differ in their start. `turned` says that the axis is mirrored.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import keys
from scsplice._events.axis import SPAN, components, distinct, is_among, mirrored, numbered, positions, strand_of
from scsplice._events.completion import with_main
from scsplice._events.contigs import MINUS, UNKNOWN
from scsplice._events.exons import REACH
from scsplice._events.members import EXCLUSION, INCLUSION, Events
from scsplice._events.shapes import site_kinds
from scsplice._math.overlaps import points_within


def rival_forms(junctions: pd.DataFrame, *, turned: bool) -> pd.DataFrame:
    """Return the forms at the sites that have several, ordered by `site` and start."""
    forms = junctions.loc[junctions["form_at_start" if turned else "form_at_end"], [*SPAN, "reads"]]
    forms = (mirrored(forms) if turned else forms).sort_values(["end", "start"])
    forms = forms[forms["end"].duplicated(keep=False)].reset_index(drop=True)
    return forms.assign(site=numbered(forms["end"]))


def exon_variants(forms: pd.DataFrame, exons: pd.DataFrame, entered: np.ndarray, *, turned: bool) -> Events:
    """Find the A5SS and A3SS events: rival forms that leave one of the `exons`, with no `entered` site between them."""
    forms = forms[_strands(forms, turned) != UNKNOWN]
    ends = distinct(forms["start"]) - 1
    node, site = ends.searchsorted(forms["start"] - 1), forms["site"].to_numpy()
    far, near = node[:-1][site[:-1] == site[1:]], node[1:][site[:-1] == site[1:]]
    is_whole = entered.searchsorted(ends[far], "right") == entered.searchsorted(ends[near], "right")
    linked = is_whole & _in_one_exon(ends[far], ends[near], exons)
    group = components(far[linked], near[linked], len(ends))

    variants = pd.DataFrame({"group": group, "end": ends})
    by_group = variants.groupby("group")["end"]
    variants = variants.assign(size=by_group.transform("size"), shortest=by_group.transform("min"))
    rows = variants[(variants["size"] > 2) | (variants["end"] > variants["shortest"])].reset_index(drop=True)
    members = rows.reset_index(names="event")[["event", "group", "end"]].rename(columns={"end": "own"})
    members = members.merge(forms.assign(group=group[node]), on="group")
    members = members.assign(isoform=np.where(members["start"] - 1 == members["own"], INCLUSION, EXCLUSION))
    exon = pd.DataFrame({"start": _exon_starts(rows, exons), "end": rows["end"]})
    kind = site_kinds((_strands(exon, turned) == MINUS) == turned, terminal=False)
    return _events(kind, exon.assign(start=exon["end"]), exon, "", members, turned)


def _in_one_exon(far: np.ndarray, near: np.ndarray, exons: pd.DataFrame) -> np.ndarray:
    """Flag the ends that a known exon's end at `near` covers. A novel `near` may lie in an exon, or just past it."""
    exons = exons.sort_values("start")
    earliest = exons.groupby("end")["start"].min().reindex(near, fill_value=np.iinfo(np.int64).max).to_numpy()
    reached = np.append(np.iinfo(np.int64).min, exons["end"].cummax() + REACH)
    is_covered = reached[exons["start"].searchsorted(far, "right")] >= near
    return np.where(is_among(near, exons["end"]), earliest <= far, is_covered)


def _exon_starts(rows: pd.DataFrame, exons: pd.DataFrame) -> np.ndarray:
    """Return the start of the shortest exon that has a variant's end and covers its rivals, else the nearest start."""
    starts = distinct(exons["start"])
    found = starts[starts.searchsorted(rows["shortest"], "right") - 1]
    own = rows.reset_index().merge(exons[SPAN], on="end")
    own = own[own["start"] <= own["shortest"]].groupby("index")["start"].max()
    found[own.index] = own
    return found


def other_choices(forms: pd.DataFrame, named: Events, terminal: pd.DataFrame, *, turned: bool) -> Events:
    """Give a row to the forms that no `named` event tells apart from a rival.

    They are AFE or ALE where all forms at the site leave `terminal` exons, and JUNC otherwise.
    """
    site = forms["site"].to_numpy()
    needs_row, is_named = _untold(forms, mirrored(named.members) if turned else named.members, len(named.table))
    exon_start = terminal.groupby("end")["start"].max().reindex(forms["start"] - 1, fill_value=0).to_numpy()
    is_terminal = (np.bincount(site, (exon_start == 0) | is_named) == 0)[site]
    # Two forms are one row: that of the distal exon, or else of the shorter intron.
    is_longest = np.diff(site, prepend=-1) > 0
    needs_row = np.where(np.bincount(site)[site] == 2, needs_row & (is_longest == is_terminal), needs_row)

    own = np.flatnonzero(needs_row)
    event, form = points_within(site[own], site[own], site)
    members = forms.iloc[form].assign(event=event, isoform=np.where(form == own[event], INCLUSION, EXCLUSION))
    span, is_terminal = forms.iloc[own][SPAN], is_terminal[own]
    exon = span.mask(np.tile(is_terminal, (2, 1)).T, np.column_stack([exon_start[own], span["start"] - 1]))
    kind = np.where(is_terminal, site_kinds((_strands(span, turned) == MINUS) == turned, terminal=True), "JUNC")
    suffix = np.where(is_terminal, "", ":start" if turned else ":end")
    return _events(kind, span, exon, suffix, members, turned)


def _untold(forms: pd.DataFrame, members: pd.DataFrame, n_events: int) -> tuple[np.ndarray, np.ndarray]:
    """Flag the forms that need a row, and those that an event sets against some rival."""
    form = positions(members["start"], members["end"], forms)
    included, excluded = (
        sparse.csr_matrix((np.ones(own.sum(), bool), (form[own], members["event"][own])), (len(forms), n_events))
        for own in ((form >= 0) & (members["isoform"] == isoform).to_numpy() for isoform in (INCLUSION, EXCLUSION))
    )
    site, reads = forms["site"].to_numpy(), forms["reads"].to_numpy()
    one, other = points_within(site, site, site)
    one, other = one[one != other], other[one != other]
    opposed = included[one].multiply(excluded[other]) + excluded[one].multiply(included[other])
    is_told = opposed.getnnz(axis=1) > 0
    is_named = np.bincount(one, is_told, len(forms)) > 0
    # Of two forms on the same side of an event, the stronger would only repeat that event.
    lacks = ~is_told & (~is_named[one] | (is_named[other] & (reads[one] <= reads[other])))
    return np.bincount(one, lacks, len(forms)) > 0, is_named


def _strands(spans: pd.DataFrame, turned: bool) -> np.ndarray:
    return strand_of(-spans["start"] if turned else spans["start"])


def _events(
    kind: np.ndarray,
    span: pd.DataFrame,
    exon: pd.DataFrame,
    suffix: np.ndarray | str,
    members: pd.DataFrame,
    turned: bool,
) -> Events:
    span, exon, members = map(mirrored, (span, exon, members)) if turned else (span, exon, members)
    table = span[SPAN].assign(type=kind, exon_start=exon["start"], exon_end=exon["end"], suffix=suffix)
    return Events(table.assign(**{keys.ALL_JUNCTIONS: True}), with_main(members.assign(rank=0)))
