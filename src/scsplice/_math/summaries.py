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
    return Summary(*_summarise(block, codes, n_groups, float(low), float(high)))


@njit(cache=True, nogil=True)
def _summarise(block: Block, codes: np.ndarray, n_groups: int, low: float, high: float) -> tuple[np.ndarray, ...]:
    shape = (len(block.events), n_groups)
    n_cells, n_low, n_high = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    psi_sum, reads = np.zeros(shape), np.zeros(shape, np.int64)
    has_counts = len(block.inclusion) > 0
    for event in range(len(block.events)):
        for entry in range(block.indptr[event], block.indptr[event + 1]):
            group, psi = codes[block.cells[entry]], block.psi[entry]
            if group < 0:
                continue
            n_cells[event, group] += 1
            psi_sum[event, group] += psi
            n_low[event, group] += psi <= low
            n_high[event, group] += psi >= high
            if has_counts:
                reads[event, group] += np.int64(block.inclusion[entry]) + block.exclusion[entry]
    return n_cells, psi_sum, n_low, n_high, reads
