"""Observations, binary observations and reads, added up by event and by cell in one pass."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit

from scsplice._core.block import Block


class Totals(NamedTuple):
    """Sums for each event or cell. Reads are 0 where the data hold Psi alone."""

    n_observed: np.ndarray
    n_low: np.ndarray
    n_high: np.ndarray
    psi_sum: np.ndarray
    reads: np.ndarray
    n_deep: np.ndarray

    @property
    def n_binary(self) -> np.ndarray:
        """Observations at either end of Psi."""
        return self.n_low + self.n_high


@njit(cache=True, nogil=True)
def block_totals(block: Block, low: float, high: float, min_reads: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the fields of `Totals` as columns, by event and by cell. Binary is Psi <= `low` or >= `high`."""
    by_event, by_cell = np.zeros((len(block.events), 6)), np.zeros((block.n_cells, 6))
    for event in range(len(block.events)):
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            cell, psi = np.uint32(block.cells[entry]), block.psi[entry]
            reads = float(block.inclusion[entry]) + block.exclusion[entry] if len(block.inclusion) else 0.0
            values = (1.0, 1.0 * (psi <= low), 1.0 * (psi >= high), psi, reads, 1.0 * (reads >= min_reads))
            for field in range(6):
                by_event[event, field] += values[field]
                by_cell[cell, field] += values[field]
    return by_event, by_cell


def combine(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[Totals, Totals]:
    """Join the results of `block_totals` into the totals by event and by cell."""
    by_event: list[np.ndarray] = []
    by_cell = np.zeros(0)
    for events, cells in parts:
        by_cell = np.add(by_cell, cells, out=by_cell) if by_event else cells.copy()
        by_event.append(events)
    return Totals(*np.vstack(by_event).T), Totals(*by_cell.T)
