"""Changed copies of observations, for controls."""

from typing import NamedTuple

import numpy as np

from scsplice._core.block import Block

_EXACT_READS = 100_000  # Reads with which a count stands for any Psi.


class Entries(NamedTuple):
    """Observations in no order. `values` has a row for inclusion and one for exclusion, or one row of Psi."""

    cells: np.ndarray
    events: np.ndarray
    values: np.ndarray


def entries_of(block: Block, has_counts: bool) -> Entries:
    """Take a block's observations apart."""
    values = np.stack([block.inclusion, block.exclusion] if has_counts else [block.psi])
    return Entries(block.cells, block.per_entry(block.events), values)


def shuffle(entries: Entries, codes: np.ndarray, kinds: np.ndarray, rng: np.random.Generator) -> Entries:
    """Shuffle each group's cells x events matrix as a whole, the missing entries included.

    `codes` gives each cell's group. `kinds` is events x groups: entries move only between events of one kind.
    """
    cells, events = np.empty_like(entries.cells), np.empty_like(entries.events)
    group_of = codes[entries.cells]
    for group, kind_of in enumerate(kinds.T):
        rows, in_group = np.flatnonzero(codes == group), np.flatnonzero(group_of == group)
        for kind in np.unique(kind_of[kind_of >= 0]):
            columns, moved = np.flatnonzero(kind_of == kind), in_group[kind_of[entries.events[in_group]] == kind]
            column, row = np.divmod(rng.choice(len(rows) * len(columns), len(moved), replace=False), len(rows))
            cells[moved], events[moved] = rows[row], columns[column]
    return Entries(cells, events, entries.values)


def add_noise(
    entries: Entries, share: float, junctions: np.ndarray, keep_reads: bool, rng: np.random.Generator
) -> Entries:
    """Give each observation a uniform Psi with probability `share`. `junctions` is (nI, nE) x events.

    With `keep_reads`, its reads are dealt between the isoforms anew; otherwise counts just express the new Psi.
    """
    swapped = np.flatnonzero(rng.random(len(entries.cells)) < share)
    psi, values = rng.random(len(swapped)), entries.values.copy()
    if len(values) == 1:
        values[0, swapped] = psi
        return entries._replace(values=values)
    expected = np.stack([psi, 1 - psi]) * junctions[:, entries.events[swapped]]
    if keep_reads:
        reads = values[:, swapped].sum(axis=0)
        included = rng.binomial(reads, expected[0] / expected.sum(axis=0))
        values[:, swapped] = included, reads - included
    else:
        values[:, swapped] = np.rint(expected * _EXACT_READS)
    return entries._replace(values=values)
