"""Events on the axis, with the junctions that they are counted from, and their form as rows of `var`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scsplice._core import keys
from scsplice._core.messages import some
from scsplice._core.resolve import is_of_type
from scsplice._events.axis import SPAN, TRACK, contig_names, off_axis, on_axis, on_strand
from scsplice._events.contigs import PLUS
from scsplice._events.ids import event_ids, join_junctions, parse_junctions

INCLUSION, EXCLUSION = range(2)
LISTS = (keys.INCLUSION_JUNCTIONS, keys.EXCLUSION_JUNCTIONS)
SIZES = (keys.N_INCLUSION, keys.N_EXCLUSION)
MEMBER = ["event", "isoform", "rank", "main", *SPAN]
_WITH_TWO = (("SE", "MXE"), ("MXE",))  # For each isoform, the types in which it has two junctions


class Events(NamedTuple):
    """A `table` with a row per event, and its `members` with a row per event and junction.

    A molecule of an isoform has nI or nE junctions. `rank` says which of them, in genome order, a member can be.
    One member of each rank is `main`, and these make up the isoform's typical form.

    Newly found events have in `table` their `type`, `exon_start`, `exon_end` and `all_junctions`, and the `start`,
    `end` and `suffix` of their id. Events that were read from `var` have its rows.
    """

    table: pd.DataFrame
    members: pd.DataFrame

    def keep(self, chosen: ArrayLike) -> Events:
        """Keep the flagged events, or put them in the order of the given positions."""
        kept = np.arange(len(self.table))[np.asarray(chosen)]
        number = np.full(len(self.table), -1)
        number[kept] = np.arange(len(kept))
        members = self.members.assign(event=number[self.members["event"]])
        return Events(self.table.iloc[kept], members[members["event"] >= 0].reset_index(drop=True))

    def have(self, flags: ArrayLike) -> np.ndarray:
        """Flag the events that have a flagged member."""
        return np.bincount(self.members["event"][np.asarray(flags)], minlength=len(self.table)) > 0


def slots_of(members: pd.DataFrame) -> np.ndarray:
    """Number each member's event, isoform and rank together."""
    event, isoform, rank = (members[name].to_numpy(np.int64) for name in MEMBER[:3])
    return (2 * event + isoform) * (rank.max(initial=0) + 1) + rank


def stacked(parts: Sequence[Events]) -> Events:
    """Put several sets of events one after another."""
    firsts = np.cumsum([0, *(len(part.table) for part in parts)])
    members = [part.members.assign(event=part.members["event"] + n) for part, n in zip(parts, firsts, strict=False)]
    tables = [part.table for part in parts if len(part.table)] or [parts[0].table]
    return Events(pd.concat(tables), pd.concat([each[MEMBER] for each in members], ignore_index=True))


def first_alike(events: Events) -> np.ndarray:
    """Return, for each event, the first one that divides the same junctions in the same way, or in its mirror."""
    members = events.members
    digests = np.zeros((len(events.table), 2), np.uint64)
    each = pd.util.hash_pandas_object(on_strand(members, PLUS), index=False).to_numpy()
    np.add.at(digests, (members["event"].to_numpy(), members["isoform"].to_numpy()), each)
    codes = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(np.sort(digests)), index=False))[0]
    return np.unique(codes, return_index=True)[1][codes]


def described(events: Events, contigs: pd.Series) -> Events:
    """Turn the table of newly found events into the first columns of `var`, indexed by id."""
    table, places = events.table, off_axis(events.table, contigs)
    var = places[["chrom", "strand"]].astype(object).set_axis(event_ids(table["type"], places, table["suffix"]))
    var.insert(0, "type", table["type"].to_numpy(object))
    var = var.assign(**{name: table[name].to_numpy() % TRACK for name in ("exon_start", "exon_end")})
    return events._replace(table=var.assign(**{keys.ALL_JUNCTIONS: table[keys.ALL_JUNCTIONS].to_numpy(bool)}))


def listed(events: Events, contigs: pd.Series) -> pd.DataFrame:
    """Return the table with each isoform's junctions as text, the main ones first, and with nI and nE."""
    members, lists, sizes = events.members, {}, {}
    members = members.iloc[np.lexsort([members["end"], members["start"], ~members["main"], members["event"]])]
    for isoform, own in enumerate(members[members["isoform"] == each] for each in (INCLUSION, EXCLUSION)):
        counts = np.bincount(own["event"], minlength=len(events.table))
        lists[LISTS[isoform]] = join_junctions(off_axis(own, contigs), counts)
        sizes[SIZES[isoform]] = np.bincount(own["event"][own["main"]], minlength=len(events.table))
    return events.table.assign(**lists, **sizes)


def introns_of(var: pd.DataFrame) -> pd.DataFrame:
    """Return the members that `var` lists, in the genome's coordinates. Events may have none."""
    isoforms, is_open = [], lists_all_junctions(var)
    for isoform, (lists, sizes) in enumerate(zip(LISTS, SIZES, strict=True)):
        introns = parse_junctions(var[lists] if lists in var else pd.Series([], dtype=object))
        event = introns["event"].to_numpy()
        n_main = np.where(is_open, var.get(sizes, np.inf), np.inf).astype(float)
        # Long reads are counted on one of an exon's two junctions.
        n_main = np.maximum(n_main, 2 * is_of_type(var, *_WITH_TWO[isoform]))
        if isoform == EXCLUSION:  # A retained intron's own junction, and then its rivals
            n_main[is_of_type(var, "RI")] = 1
        introns = introns.assign(isoform=isoform, main=introns.groupby("event").cumcount() < n_main[event])
        main = introns[introns["main"]].sort_values(["event", "start"])
        rank = main.groupby("event").cumcount()
        # The other junctions enter the exon or leave it.
        leaving = main[rank == 1].set_index("event")["start"].reindex(event).to_numpy()
        isoforms.append(introns.assign(rank=rank.reindex(introns.index).fillna(introns["end"].ge(leaving) * 1)))
    return pd.concat(isoforms, ignore_index=True).astype({"rank": np.int64, "event": np.int64})


def required_introns(var: pd.DataFrame) -> pd.DataFrame:
    """Return the members that `var` lists, and refuse an event that lacks those of an isoform."""
    introns = introns_of(var)
    for isoform, column in enumerate(LISTS):
        counts = np.bincount(introns["event"][introns["isoform"] == isoform], minlength=len(var))
        if len(lacking := var.index[counts == 0]):
            raise ValueError(
                f"The events {some(lacking, 3)} have no junctions, as `chrom:start-end:strand`, in `var[{column!r}]`. "
                "Take events from `sp.pp.find_events` or `sp.io.read_events`."
            )
    return introns


def from_var(var: pd.DataFrame, *others: pd.DataFrame) -> tuple[Events, pd.Series]:
    """Put the rows of `var` on an axis that has the contigs of the other tables too, and return those contigs."""
    introns = required_introns(var)
    contigs = contig_names(*others, introns)
    return Events(var, introns.assign(**on_axis(introns, contigs))[MEMBER]), contigs


def lists_all_junctions(var: pd.DataFrame) -> np.ndarray:
    """Flag the events that take in any junction at their sites, unlike those of two fixed isoforms."""
    return var[keys.ALL_JUNCTIONS].isin([True]).to_numpy() if keys.ALL_JUNCTIONS in var else np.zeros(len(var), bool)
