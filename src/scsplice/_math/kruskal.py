"""The Kruskal-Wallis statistic, corrected for ties."""

import numpy as np
from numba import njit

from scsplice._core.block import Block

_ZERO, _BETWEEN, _ONE = range(3)  # Kinds of value


@njit(cache=True, nogil=True)
def group_sizes(block: Block, codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Count the observed cells as events x groups. Every cell must have a group."""
    sizes = np.zeros((len(block.events), n_groups), np.int64)
    for event in range(len(block.events)):
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            sizes[event, np.uint32(codes[np.uint32(block.cells[entry])])] += 1
    return sizes


@njit(cache=True, nogil=True, error_model="numpy")
def statistic(block: Block, codes: np.ndarray, enters: np.ndarray) -> np.ndarray:
    """Return H for each event, over the groups flagged in `enters` (events x groups); NaN if all values tie.

    Every cell must have a group. Most values are 0 or 1, and are only counted. The rest take few distinct values,
    so they are collected in a hash table and only those are sorted.
    """
    found, n_groups = np.full(len(block.events), np.nan), enters.shape[1]
    bits = block.psi.view(np.uint64)
    n_slots = 2 ** int(np.log2(4 * block.n_cells + 4))
    slots, tally = np.full(n_slots, -1, np.int32), np.zeros(block.n_cells)
    distinct, slot_of = np.empty(block.n_cells), np.empty(block.n_cells, np.int64)
    inner, value_of = np.empty(block.n_cells + 1, np.uint64), np.empty(block.n_cells, np.uint32)
    counts, rank_sum = np.empty((n_groups, 3), np.int64), np.empty(n_groups)
    for event in range(len(block.events)):
        counts.fill(0)
        n_inner, n_distinct = 0, 0
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            own = np.uint32(codes[np.uint32(block.cells[entry])])
            kind = np.uint32(block.psi[entry] > 0) + np.uint32(block.psi[entry] == 1)
            counts[own, kind] += 1
            inner[n_inner] = entry
            n_inner += (kind == _BETWEEN) & enters[event, own]
        for at in range(n_inner):
            # Multiplying by 2^64 over the golden ratio scatters the bits.
            scattered = (bits[inner[at]] >> np.uint64(20)) * np.uint64(0x9E3779B97F4A7C15)
            slot = np.int64(scattered >> np.uint64(32)) & (n_slots - 1)
            while slots[slot] >= 0 and distinct[slots[slot]] != block.psi[inner[at]]:
                slot = (slot + 1) & (n_slots - 1)
            if slots[slot] < 0:
                slots[slot], slot_of[n_distinct] = n_distinct, slot
                distinct[n_distinct], tally[n_distinct] = block.psi[inner[at]], 0
                n_distinct += 1
            value_of[at] = slots[slot]
            tally[value_of[at]] += 1

        n_zeros, n_ones = 0, 0
        for group in range(n_groups):
            n_zeros += counts[group, _ZERO] * enters[event, group]
            n_ones += counts[group, _ONE] * enters[event, group]
        n = n_zeros + n_inner + n_ones
        rank_of_zero, rank_of_one, below = (n_zeros - n) / 2, (n - n_ones) / 2, float(n_zeros)  # All centred
        spread = n_zeros * rank_of_zero**2 + n_ones * rank_of_one**2
        for value in _order(distinct[:n_distinct]):
            slots[slot_of[value]], distinct[value] = -1, below + (tally[value] - n) / 2  # Now its rank
            spread += tally[value] * distinct[value] ** 2
            below += tally[value]
        for group in range(n_groups):
            rank_sum[group] = counts[group, _ZERO] * rank_of_zero + counts[group, _ONE] * rank_of_one
        for at in range(n_inner):
            rank_sum[codes[block.cells[inner[at]]]] += distinct[value_of[at]]
        between = 0.0
        for group in range(n_groups):
            if enters[event, group]:
                size = counts[group, _ZERO] + counts[group, _BETWEEN] + counts[group, _ONE]
                between += rank_sum[group] ** 2 / size
        if spread > 0:
            found[event] = (n - 1) * between / spread
    return found


@njit(cache=True, nogil=True)
def _order(distinct: np.ndarray) -> np.ndarray:
    """Return the order of distinct values. For a few, counting the smaller ones beats a sort's branches."""
    if len(distinct) > 150:
        return np.argsort(distinct)
    order = np.empty(len(distinct), np.int64)
    for at in range(len(distinct)):
        smaller = 0
        for other in range(len(distinct)):
            smaller += distinct[other] < distinct[at]
        order[smaller] = at
    return order
