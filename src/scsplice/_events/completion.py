"""Give events all junctions that count for them, and choose the main ones."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scsplice._events.axis import SPAN, TRACK, is_among, largest_of, positions, strand_of
from scsplice._events.contigs import MINUS
from scsplice._events.members import EXCLUSION, MEMBER, Events, lists_all_junctions, slots_of
from scsplice._math.overlaps import points_within

_SLOT = ["event", "isoform", "rank"]


def with_main(members: pd.DataFrame, preferred: ArrayLike = True) -> pd.DataFrame:
    """Choose the main member of each rank: a preferred one, then one that meets the other isoform, then by `reads`.

    The main junctions of the two isoforms then differ in this event alone, where the data have such a pair. Unseen
    junctions stay only as main ones.
    """
    members = members.assign(main=False).reset_index(drop=True)
    slots, reads, start, end = slots_of(members), *(members[name].to_numpy() for name in ("reads", *SPAN))
    places, is_exclusion = _on_own_tracks(members), members["isoform"].to_numpy() == EXCLUSION
    is_preferred, is_main = np.broadcast_to(preferred, len(members)), np.zeros(len(members), bool)
    for own, guides in ((is_exclusion, is_preferred), (~is_exclusion, is_main)):
        best = np.flatnonzero(own)
        meets = np.sum([is_among(sites, sites[~own & guides]) for sites in places], axis=0)
        for merit in (2 * is_preferred + (reads > 0), meets, reads, -start % TRACK, -end % TRACK):
            best = best[merit[best] == largest_of(slots[best], merit[best])]
        is_main[best] = True
    return members.assign(main=is_main).loc[is_main | (reads > 0), MEMBER]


def completed(events: Events, junctions: pd.DataFrame) -> Events:
    """Add every junction that uses an isoform's own splice sites, or passes over a cassette from a site of its row."""
    table, members = events
    seeds = members[lists_all_junctions(table)[members["event"]]]
    if seeds.empty:
        return events
    event = seeds["event"].to_numpy()
    kind, is_exclusion = pd.Categorical(table["type"])[event], seeds["isoform"].to_numpy() == EXCLUSION
    is_skip = (kind == "SE") & is_exclusion
    is_flank, is_variant = kind.isin(["SE", "MXE"]) & ~is_skip, kind.isin(["A5SS", "A3SS"])
    is_rival = kind.isin(["AFE", "ALE", "JUNC"]) & is_exclusion
    shares_start = is_among(starts := _on_own_tracks(seeds)[0], starts[~is_exclusion])
    starts_differ = (kind == "A5SS") != (strand_of(seeds["start"]) == MINUS)
    by_start = np.select([is_flank, is_variant], [seeds["rank"] == 1, starts_differ], shares_start)

    added = []
    for side, by_side in (("start", by_start), ("end", ~by_start)):
        added.append(_at_same_site(seeds[(is_flank | is_variant | is_rival) & by_side], junctions, side))
        skips = _at_same_site(seeds[kind == "SE"].assign(isoform=EXCLUSION, rank=0), junctions, side)
        first, last = (table[name].to_numpy()[skips["event"]] % TRACK for name in ("exon_start", "exon_end"))
        added.append(skips[(skips["start"] % TRACK < first) & (skips["end"] % TRACK > last)])
    new = pd.concat(added, ignore_index=True)
    new = new[positions(*_on_own_tracks(new), pd.DataFrame(dict(zip(SPAN, _on_own_tracks(seeds), strict=True)))) < 0]
    # A junction that would stand in two places lies within an exon, or joins two exclusive ones.
    new = new.drop_duplicates().drop_duplicates(["event", *SPAN], keep=False)
    return Events(table, pd.concat([members, new.assign(main=False)[MEMBER]], ignore_index=True))


def _at_same_site(members: pd.DataFrame, junctions: pd.DataFrame, side: str) -> pd.DataFrame:
    members = members.iloc[np.unique(slots_of(members) * TRACK + members[side].to_numpy() % TRACK, True)[1]]
    sites = members[side].to_numpy()
    member, junction = points_within(sites, sites, junctions[side].to_numpy())
    return members[_SLOT].iloc[member].assign(**{each: junctions[each].to_numpy()[junction] for each in SPAN})


def _on_own_tracks(members: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and the ends, such that only members of one event can share them."""
    start, end = (members["event"].to_numpy(np.int64) * TRACK + members[side].to_numpy() % TRACK for side in SPAN)
    return start, end
