"""Group events into loci, and say which ones an annotation lacks."""

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._events.axis import SPAN, components, largest_of, numbered, off_axis, on_strand, positions
from scsplice._events.contigs import UNKNOWN, id_contigs
from scsplice._events.ids import junction_ids
from scsplice._events.members import Events, from_var, introns_of, slots_of
from scsplice._events.support import RARE


def member_reads(events: Events, junctions: pd.DataFrame) -> np.ndarray:
    """Return the reads of each member in all cells."""
    members = events.members
    found = positions(members["start"], members["end"], junctions)
    if len(absent := np.flatnonzero(found < 0)):  # Another table's events may know a strand that the junctions do not.
        unstranded = on_strand(members.iloc[absent], UNKNOWN)
        found[absent] = positions(unstranded["start"], unstranded["end"], junctions)
    return np.append(junctions["reads"], 0)[found]


def locus_names(events: Events, reads: np.ndarray, contigs: pd.Series) -> pd.Categorical:
    """Join the events that share a splice site, and name each locus by its span.

    A junction that is rare in its event, or at a site, links nothing there.
    """
    members, n_events = events.members, len(events.table)
    event = members["event"].to_numpy()
    is_common = reads >= RARE * largest_of(event, reads)
    owners, sites = [], []
    for at, side in enumerate(SPAN):
        site = numbered(members[side])
        links = is_common & (reads >= RARE * largest_of(site, reads))
        owners.append(event[links])
        sites.append(n_events + at * len(members) + site[links])
    locus = numbered(components(np.concatenate(owners), np.concatenate(sites), n_events + 2 * len(members))[:n_events])
    spans = members[is_common].groupby(locus[event[is_common]]).agg({"start": "min", "end": "max"})
    places = off_axis(spans, contigs)
    names = junction_ids(id_contigs(places["chrom"]), places["start"], places["end"], places["strand"])
    codes, distinct_names = pd.factorize(pd.Index(names, dtype=object))
    return pd.Categorical.from_codes(codes[locus], distinct_names)


def loci_of(var: pd.DataFrame) -> np.ndarray:
    """Return each row's locus: the stored one, else that of its junctions, else its own id."""
    names = np.array(var.get(keys.LOCUS, [None] * len(var)), dtype=object)
    if len(lacking := np.flatnonzero(pd.isna(names))):
        names[lacking] = var.index[lacking]
        isoforms = introns_of(var.iloc[lacking]).groupby("event")["isoform"].nunique()
        if len(listing := lacking[isoforms.index[isoforms == 2]]):
            events, contigs = from_var(var.iloc[listing])
            names[listing] = locus_names(events, np.ones(len(events.members)), contigs)
    return names


def is_novel(events: Events, reads: np.ndarray, annotated: pd.DataFrame) -> np.ndarray:
    """Flag the events with an isoform that needs a junction which the annotation lacks. Rare members do not count."""
    members, slots = events.members, slots_of(events.members)
    is_known = positions(members["start"], members["end"], annotated) >= 0
    return events.have(~largest_of(slots, is_known & (reads >= RARE * largest_of(slots, reads))))
