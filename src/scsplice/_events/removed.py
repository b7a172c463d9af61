"""Tell a junction that the user removed from one that no cell has a read on.

`uns["junctions_read"]` lists the junctions as they were first met, with their reads, and outlives any subsetting.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys
from scsplice._events.axis import SPAN, contig_names, on_axis, on_strand, positions
from scsplice._events.contigs import PLUS, STRANDS
from scsplice._events.members import Events, slots_of
from scsplice._events.support import RARE

_PLACE = ["chrom", "start", "end", "strand"]


def remember(junctions: AnnData, reads: np.ndarray, removed: Iterable[pd.DataFrame] = ()) -> None:
    """List the junctions with their reads in all cells, and some that are already gone."""
    table = pd.concat([junctions.var[_PLACE].assign(reads=reads), *(each for each in removed if len(each))])
    chrom, strand = pd.Categorical(table["chrom"]), pd.Categorical(table["strand"], categories=STRANDS)
    junctions.uns[keys.JUNCTIONS_READ] = {
        "contigs": np.asarray(chrom.categories, dtype=object),
        "contig": chrom.codes,
        "strand": strand.codes.clip(0),
        **{name: table[name].to_numpy(np.int64) for name in (*SPAN, "reads")},
    }


def removed_junctions(junctions: AnnData) -> pd.DataFrame:
    """Return the `chrom`, `start`, `end`, `strand` and `reads` of the junctions that had reads, and are gone."""
    stored = junctions.uns.get(keys.JUNCTIONS_READ)
    if stored is None or len(stored["reads"]) == junctions.n_vars:
        return junctions.var[_PLACE][:0].assign(reads=0)
    table = pd.DataFrame({name: stored[name] for name in (*SPAN, "reads")}).assign(
        chrom=pd.Categorical.from_codes(stored["contig"], pd.Index(stored["contigs"], dtype=object)),
        strand=pd.Categorical.from_codes(stored["strand"], STRANDS),
    )
    return table.loc[~is_listed(table, junctions.var) & (table["reads"] > 0), [*_PLACE, "reads"]]


def is_listed(table: pd.DataFrame, among: pd.DataFrame) -> np.ndarray:
    """Flag the junctions that another table has too, however it spells their contig."""
    contigs = contig_names(table, among)
    spans = on_axis(table, contigs)
    return positions(spans["start"], spans["end"], on_axis(among, contigs)) >= 0


def lost_reads(events: Events, removed: pd.DataFrame, contigs: pd.Series) -> np.ndarray:
    """Return the reads that each member had before it was removed, or 0."""
    members, gone = on_strand(events.members, PLUS), on_strand(on_axis(removed, contigs), PLUS)
    return np.append(removed["reads"].to_numpy(np.int64), 0)[positions(members["start"], members["end"], gone)]


def is_countable(events: Events, reads: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Flag the events that lost no main junction, and only rare others."""
    slots = slots_of(events.members)
    matters = events.members["main"].to_numpy() | (np.bincount(slots, lost) > RARE * np.bincount(slots, reads))[slots]
    return ~events.have((lost > 0) & matters)
