"""The Kruskal-Wallis statistic, corrected for ties."""

import numpy as np
from numba import njit

from scsplice._core.block import Block


@njit(cache=True, nogil=True, error_model="numpy")
def statistic(block: Block, codes: np.ndarray, enters: np.ndarray) -> np.ndarray:
    """Return H for each event, over the groups flagged in `enters` (events x groups); NaN if all values tie.

    Psi takes few distinct values, so they are collected in a hash table and only those are sorted.
    """
    found = np.full(len(block.events), np.nan)
    bits = block.psi.view(np.uint64)
    n_slots = 2 ** int(np.log2(4 * block.n_cells + 4))
    slots, tally = np.full(n_slots, -1, np.int32), np.zeros(block.n_cells)
    distinct, slot_of = np.empty(block.n_cells), np.empty(block.n_cells, np.int64)
    value_of, group_of = np.empty(block.n_cells, np.int32), np.empty(block.n_cells, np.int32)
    for event in range(len(block.events)):
        n, n_distinct = 0, 0
        for entry in range(block.indptr[event], block.indptr[event + 1]):
            group = codes[block.cells[entry]]
            if group < 0 or not enters[event, group]:
                continue
            # Multiplying by 2^64 over the golden ratio scatters the bits; dropping the sign unites 0 and -0.
            scattered = ((bits[entry] << np.uint64(1)) >> np.uint64(21)) * np.uint64(0x9E3779B97F4A7C15)
            slot = np.int64(scattered >> np.uint64(32)) & (n_slots - 1)
            while slots[slot] >= 0 and distinct[slots[slot]] != block.psi[entry]:
                slot = (slot + 1) & (n_slots - 1)
            if slots[slot] < 0:
                slots[slot], slot_of[n_distinct] = n_distinct, slot
                distinct[n_distinct], tally[n_distinct] = block.psi[entry], 0
                n_distinct += 1
            value_of[n], group_of[n] = slots[slot], group
            tally[value_of[n]] += 1
            n += 1
        for value in range(n_distinct):
            slots[slot_of[value]] = -1
        if n_distinct < 2:
            continue

        centred_rank, below, spread = np.empty(n_distinct), 0.0, 0.0
        for value in np.argsort(distinct[:n_distinct]):
            centred_rank[value] = below + (tally[value] - n) / 2
            spread += tally[value] * centred_rank[value] ** 2
            below += tally[value]
        rank_sum, size = np.zeros(enters.shape[1]), np.zeros(enters.shape[1])
        for cell in range(n):
            rank_sum[group_of[cell]] += centred_rank[value_of[cell]]
            size[group_of[cell]] += 1
        between = 0.0
        for group in range(len(size)):
            between += rank_sum[group] ** 2 / max(size[group], 1)
        found[event] = (n - 1) * between / spread
    return found
