"""Plain summaries of Psi for each event and group, or for each cell."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit

from scsplice._core.block import Block

_N_CELLS, _PSI_SUM, _N_LOW, _N_HIGH, _READS = range(5)  # Places in the kernel's sums


class Summary(NamedTuple):
    """Totals of observations: events x groups, or one for each event or cell."""

    n_cells: np.ndarray
    psi_sum: np.ndarray
    n_low: np.ndarray
    n_high: np.ndarray
    reads: np.ndarray

    def mean(self, total: np.ndarray) -> np.ndarray:
        """Divide a total by the observed cells, giving NaN where there are none."""
        return share(total, self.n_cells)

    @property
    def n_binary(self) -> np.ndarray:
        """Observations at either end of Psi."""
        return self.n_low + self.n_high


def share(part: np.ndarray, whole: np.ndarray | int) -> np.ndarray:
    """Divide, giving NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def group_sizes(codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Count the cells of each group, leaving out those with code -1."""
    return np.bincount(codes[codes >= 0], minlength=n_groups)


def summarise(block: Block, codes: np.ndarray, n_groups: int, low: float = 0.0, high: float = 1.0) -> Summary:
    """Count cells, reads, and values <= `low` or >= `high`. Cells with code -1 are left out."""
    sums = _summarise(block, codes, n_groups, float(low), float(high), True)[:, 1:].transpose(2, 0, 1)
    n_cells, _, n_low, n_high, reads = sums.astype(np.int64)
    return Summary(n_cells, unbiased_psi_sum(block, codes, sums[_PSI_SUM], n_cells), n_low, n_high, reads)


def unbiased_psi_sum(block: Block, codes: np.ndarray, psi_sum: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Make events x groups sums of Psi give the mean over molecules, where UMIs lie on unequal numbers of junctions.

    A cell with one UMI is more often seen with the isoform that has two, so there the plain mean follows depth.
    """
    is_uneven = block.n_inclusion != block.n_exclusion
    if not (len(block.seen_twice) and is_uneven.any()):
        return psi_sum
    included, skipped = _isoform_sums(block, codes, psi_sum.shape[1])[:, :, 1:]
    return np.where(is_uneven[:, None], n_cells * included / np.maximum(included + skipped, 1e-300), psi_sum)


@njit(cache=True, nogil=True)
def _isoform_sums(block: Block, codes: np.ndarray, n_groups: int) -> np.ndarray:
    sums = np.zeros((2, len(block.events), n_groups + 1))
    for event in range(len(block.events)):
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            group = np.uint32(codes[np.uint32(block.cells[entry])] + 1)
            sums[0, event, group] += block.inclusion[entry] * block.n_exclusion[event]
            sums[1, event, group] += block.exclusion[entry] * block.n_inclusion[event]
    return sums


def summarise_all(block: Block, low: float = 0.0, high: float = 1.0) -> Summary:
    """Summarise all cells together, with one value per event in each field."""
    return Summary(*(field[:, 0] for field in summarise(block, np.zeros(block.n_cells, np.int32), 1, low, high)))


def summarise_cells(block: Block, low: float = 0.0, high: float = 1.0) -> np.ndarray:
    """Return the fields of `Summary` x cells, where `n_cells` counts each cell's observations."""
    return _summarise(block, np.arange(block.n_cells, dtype=np.int32), block.n_cells, low, high, False)[0, 1:].T


def joined(parts: Iterable[tuple[Summary, np.ndarray]]) -> tuple[Summary, Summary]:
    """Join blocks' results of `summarise_all` and `summarise_cells`."""
    by_event, by_cell = [], np.zeros(())
    for events, cells in parts:
        by_event.append(events)
        by_cell = by_cell + cells
    return Summary._make(map(np.concatenate, zip(*by_event, strict=True))), Summary._make(by_cell)


def summarise_ends(block: Block, codes: np.ndarray, n_groups: int) -> Summary:
    """Summarise with bonvoyage's outer bins as low and high: Psi < 0.1, and Psi >= 0.9."""
    return summarise(block, codes, n_groups, np.nextafter(0.1, 0), 0.9)


@njit(cache=True, nogil=True)
def _summarise(block: Block, codes: np.ndarray, n_groups: int, low: float, high: float, by_event: bool) -> np.ndarray:
    sums = np.zeros((len(block.events) if by_event else 1, n_groups + 1, _READS + 1))
    has_counts = len(block.inclusion) > 0
    for event in range(len(block.events)):
        own = sums[event * by_event]
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            group, psi = np.uint32(codes[np.uint32(block.cells[entry])] + 1), block.psi[entry]
            reads = float(block.inclusion[entry]) + block.exclusion[entry] if has_counts else 0.0
            own[group, _N_CELLS] += 1
            own[group, _PSI_SUM] += psi
            own[group, _N_LOW] += psi <= low
            own[group, _N_HIGH] += psi >= high
            own[group, _READS] += reads
    return sums
