"""Plain summaries of Psi for each event and group."""

from typing import NamedTuple

import numpy as np
from numba import njit

from scsplice._core.block import Block


class Summary(NamedTuple):
    """Events x groups totals over the observed cells."""

    n_cells: np.ndarray
    psi_sum: np.ndarray
    n_low: np.ndarray
    n_high: np.ndarray
    reads: np.ndarray

    def mean(self, total: np.ndarray) -> np.ndarray:
        """Divide a total by the observed cells, giving NaN where there are none."""
        return total / np.where(self.n_cells > 0, self.n_cells, np.nan)


def summarise(block: Block, codes: np.ndarray, n_groups: int, low: float = 0.0, high: float = 1.0) -> Summary:
    """Count cells, reads, and values <= `low` or >= `high`. Cells with code -1 are left out."""
    sums = _summarise(block, codes, n_groups, float(low), float(high))[:, 1:].transpose(2, 0, 1)
    n_cells, _, n_low, n_high, reads = sums.astype(np.int64)
    return Summary(n_cells, sums[1], n_low, n_high, reads)


def summarise_all(block: Block) -> Summary:
    """Summarise all cells together, with one value per event in each field."""
    return Summary(*(field[:, 0] for field in summarise(block, np.zeros(block.n_cells, np.int32), 1)))


def summarise_ends(block: Block, codes: np.ndarray, n_groups: int) -> Summary:
    """Summarise with bonvoyage's outer bins as low and high: Psi < 0.1, and Psi >= 0.9."""
    return summarise(block, codes, n_groups, np.nextafter(0.1, 0), 0.9)


@njit(cache=True, nogil=True)
def _summarise(block: Block, codes: np.ndarray, n_groups: int, low: float, high: float) -> np.ndarray:
    sums, has_counts = np.zeros((len(block.events), n_groups + 1, 5)), len(block.inclusion) > 0
    for event in range(len(block.events)):
        own = sums[event]
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            group, psi = np.uint32(codes[np.uint32(block.cells[entry])] + 1), block.psi[entry]
            reads = float(block.inclusion[entry]) + block.exclusion[entry] if has_counts else 0.0
            own[group, 0] += 1
            own[group, 1] += psi
            own[group, 2] += psi <= low
            own[group, 3] += psi >= high
            own[group, 4] += reads
    return sums
