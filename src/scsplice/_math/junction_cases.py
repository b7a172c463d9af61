"""outrigger's rules for whether the reads on an event's junctions fit its two isoforms (Song et al. 2017)."""

from typing import NamedTuple

import numpy as np
from numba import njit

from scsplice._core.block import Block, Columns

INCLUSION, EXCLUSION, FOREIGN = range(3)  # Foreign junctions belong to neither isoform.


class Junctions(NamedTuple):
    """The junctions of a block's events. Each event has a slot for every isoform and rank, in that order."""

    counts: Columns  # Rows x junctions
    picks: Columns  # Junctions x slots: those whose reads add up in each
    sizes: np.ndarray  # Events x isoforms: the ranks in use
    row_of: np.ndarray  # For each cell
    n_rows: int


@njit(cache=True, nogil=True)
def junction_cases(
    block: Block, junctions: Junctions, min_reads: float, max_imbalance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each entry's case, from 1 to 11, and whether it gets a Psi."""
    counts, picks, sizes, row_of, n_rows = junctions
    cases, passes = np.empty(len(block.cells), np.int8), np.empty(len(block.cells), np.bool_)
    n_ranks, by_row = (len(picks.indptr) - 1) // max(sizes.size, 1), np.zeros(n_rows, np.int32)
    most, least, total = np.empty((3, n_rows)), np.empty((3, n_rows)), np.empty(n_rows)
    for event in range(len(block.events)):
        start, cells = block.indptr[event], block.cells[block.indptr[event] : block.indptr[event + 1]]
        most[:, : len(cells)], least[:, : len(cells)], total[: len(cells)] = -1, np.inf, 0
        for isoform in range(3):
            for rank in range(sizes[event, isoform]):
                slot = (3 * event + isoform) * n_ranks + rank
                _add(by_row, counts, picks.rows[picks.indptr[slot] : picks.indptr[slot + 1]], 1)
                for at in range(len(cells)):
                    reads = np.float64(by_row[np.uint64(row_of[np.uint32(cells[at])])])
                    most[isoform, at], least[isoform, at] = (
                        max(most[isoform, at], reads),
                        min(least[isoform, at], reads),
                    )
                    total[at] += reads * (isoform != FOREIGN)
                _add(by_row, counts, picks.rows[picks.indptr[slot] : picks.indptr[slot + 1]], -1)
        needed = min_reads * (sizes[event, INCLUSION] + sizes[event, EXCLUSION])
        for at in range(len(cells)):
            case = _case(most[0, at], least[0, at], most[1, at], least[1, at], min_reads, max_imbalance)
            case = 1 if most[FOREIGN, at] >= min_reads else case
            cases[start + at], passes[start + at] = case, (case >= 6) & ((case <= 8) | (total[at] >= needed))
    return cases, passes


@njit(cache=True, nogil=True, inline="always")
def _add(by_row: np.ndarray, counts: Columns, columns: np.ndarray, sign: int) -> None:
    for column in columns:
        for entry in range(np.uint64(counts.indptr[column]), np.uint64(counts.indptr[column + 1])):
            by_row[np.uint32(counts.rows[entry])] += sign * counts.values[entry]


@njit(cache=True, nogil=True, inline="always")
def _case(most_in: float, least_in: float, most_ex: float, least_ex: float, min_reads: float, imbalance: float) -> int:
    """Judge the most and the least reads on the junctions of inclusion, and of exclusion."""
    full_in, weak_in, full_ex, weak_ex = (
        least_in >= min_reads,
        most_in < min_reads,
        least_ex >= min_reads,
        most_ex < min_reads,
    )
    conditions = (
        most_in + most_ex == 0,
        weak_in & weak_ex,
        (weak_in | weak_ex) & (not (full_in | full_ex)),
        (most_in + 1 > imbalance * (least_in + 1)) | (most_ex + 1 > imbalance * (least_ex + 1)),
        full_ex & (most_in == 0),
        full_in & (most_ex == 0),
        full_in & full_ex,
        full_ex,
        full_in,
    )
    # The first that holds gives the case, from 2 on. Arithmetic in place of branches, which could not be predicted.
    case, is_open = 2, True
    for condition in conditions:
        is_open &= not condition
        case += is_open
    return case
