"""Count the isoforms of events from junction counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import columns, keys, resolve
from scsplice._core.checks import as_counts
from scsplice._core.column_sums import sum_columns
from scsplice._core.container import new_splicing
from scsplice._core.messages import JUNCTION_SOURCE
from scsplice._core.rows import column_totals
from scsplice._events.axis import SPAN, is_among, on_axis, on_strand, strand_of
from scsplice._events.contigs import MINUS, PLUS, UNKNOWN
from scsplice._events.members import EXCLUSION, INCLUSION, SIZES, Events, from_var, listed
from scsplice._math.molecules.umis import pair_moments, seen_twice


def matched_columns(members: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """Give each member a row for every `column` of `junctions` that holds it. `spans` are those columns on the axis."""
    wanted, offered = on_strand(members, PLUS), on_strand(spans, PLUS)
    nearby = np.flatnonzero(is_among(offered["start"], wanted["start"]))
    pairs = wanted.assign(member=np.arange(len(members))).merge(offered.iloc[nearby].assign(column=nearby), on=SPAN)
    member, column = pairs["member"].to_numpy(), pairs["column"].to_numpy()
    strand, seen = strand_of(members["start"])[member], strand_of(spans["start"])[column]
    # Reads of unknown strand go to the strand that asks for them, and to + alone if both do.
    claimed = np.bincount(column, strand == PLUS, len(spans))[column] > 0
    fits = (strand == seen) | (strand == UNKNOWN) | ((seen == UNKNOWN) & (~claimed | (strand == PLUS)))
    return members.iloc[member[fits]].assign(column=column[fits])


def picking(matched: pd.DataFrame, n_columns: int, n_events: int) -> sparse.csc_matrix:
    """Return the columns x events matrix that adds up these matched members."""
    entries = (np.ones(len(matched), np.int32), (matched["column"], matched["event"]))
    return sparse.csc_matrix(entries, shape=(n_columns, n_events))


def summed(counts: Any, pick: sparse.csc_matrix) -> Any:
    """Return `counts @ pick`, lazily if the counts are lazy."""
    return columns.products(_sum, counts, [pick])


def _sum(counts: Any, picks: Sequence[sparse.csc_matrix]) -> sparse.csc_matrix:
    return as_counts(sum_columns(as_counts(counts, JUNCTION_SOURCE), *picks), "The sum over an isoform's junctions")


def junction_totals(counts: Any) -> pd.DataFrame:
    """Return each column's `reads` in all cells, the `cells` that have any, and the `most` in one."""

    def totals(part: Any) -> np.ndarray:
        part = as_counts(part, JUNCTION_SOURCE)
        filled, found = np.flatnonzero(np.diff(part.indptr)), np.zeros((3, part.shape[1]), np.int64)
        found[0] = column_totals(part)
        found[1] = np.diff(part.indptr)
        if not part.data.all():
            found[1, filled] = np.add.reduceat(part.data > 0, part.indptr[filled], dtype=np.int64)
        found[2, filled] = np.maximum.reduceat(part.data, part.indptr[filled])
        return found

    return pd.DataFrame(_by_column(totals, counts).T, columns=["reads", "cells", "most"])


def _by_column(work: Any, *matrices: Any) -> np.ndarray:
    every = np.arange(matrices[0].shape[1])
    wanted = [every[run] for run in columns.chunk_runs(matrices[0], every)] if columns.is_lazy(matrices[0]) else [every]
    return np.hstack(list(columns.map_columns(lambda _, *parts: work(*parts), matrices, wanted, "Junction totals")))


def count_events(junctions: AnnData, events: Events, contigs: pd.Series, obs: pd.DataFrame) -> AnnData:
    """Make the `splicing` modality of some events, in all cells of `junctions`."""
    matched, counts = matched_columns(events.members, on_axis(junctions.var, contigs)), columns.by_column(junctions.X)
    var, umi = listed(events, contigs), resolve.is_umi(junctions)
    if junctions.uns.get(keys.LONG_READS):
        matched, var = _nearest_the_tail(matched, events, counts), var.assign(**dict.fromkeys(SIZES, 1))

    def counted(chosen: pd.Series) -> Any:
        return summed(counts, picking(matched[chosen], junctions.n_vars, len(var)))

    if umi:
        is_flank = (matched["isoform"] == INCLUSION) & (var[keys.N_INCLUSION].to_numpy()[matched["event"]] == 2)
        sides = (counted(is_flank & (matched["rank"] == rank)) for rank in (0, 1))
        var[keys.SEEN_TWICE] = seen_twice(_by_column(pair_moments, *sides)) * (var[keys.N_INCLUSION] > 1)
    layers = (counted(matched["isoform"] == isoform) for isoform in (INCLUSION, EXCLUSION))
    return new_splicing(*layers, obs=obs, var=var, umi=umi)


def _nearest_the_tail(matched: pd.DataFrame, events: Events, counts: Any) -> pd.DataFrame:
    """Keep the members at each isoform's most 3' junction, so that a long read counts once.

    Reads run from the poly(A) tail and stop anywhere. All isoforms reach that junction after the same number of bases,
    while to ask for both junctions would lose the reads that stop within the exon.
    """
    members = events.members
    isoform = 2 * members["event"].to_numpy() + members["isoform"].to_numpy()
    own, strand = 2 * matched["event"].to_numpy() + matched["isoform"].to_numpy(), strand_of(matched["start"])
    last = np.zeros(2 * len(events.table), np.int64)
    np.maximum.at(last, isoform, members["rank"].to_numpy())
    is_last, is_first = matched["rank"].to_numpy() == last[own], matched["rank"].to_numpy() == 0
    is_leftward = strand == MINUS
    if (strand == UNKNOWN).any():  # More reads reach the side of the tail.
        reads = junction_totals(counts)["reads"].to_numpy()[matched["column"]]
        is_leftward |= (strand == UNKNOWN) & (np.bincount(own, reads * is_first - reads * is_last)[own] > 0)
    return matched[np.where(is_leftward, is_first, is_last)]


def side_counts(junctions: AnnData, var: pd.DataFrame) -> tuple[Any, Any]:
    """Return the inclusion counts on the 5' side of each exon, and on its 3' side. Both are empty unless nI is 2."""
    events, contigs = from_var(var, junctions.var)
    including = events.members[events.members["isoform"] == INCLUSION]
    flanks = including[including.groupby("event")["rank"].transform("max") == 1]
    matched, counts = matched_columns(flanks, on_axis(junctions.var, contigs)), columns.by_column(junctions.X)
    is_first = (matched["rank"] == 0) != (strand_of(matched["start"]) == MINUS)
    first, second = (summed(counts, picking(matched[own], junctions.n_vars, len(var))) for own in (is_first, ~is_first))
    return first, second
