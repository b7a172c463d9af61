"""Observations, binary observations and reads, added up by event and by cell in one pass."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from scsplice._core.block import Block
from scsplice._math.selection import reads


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


def block_totals(block: Block, limits: tuple[float, float], min_reads: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the fields of `Totals` as rows, by event and by cell. Binary is at or outside the `limits` of Psi."""
    depth = reads(block) if len(block.inclusion) else np.zeros(len(block.cells))
    summed = (block.psi <= limits[0], block.psi >= limits[1], block.psi, depth, depth >= min_reads)
    fields = [None, *(values.astype(float, copy=False) for values in summed)]

    def add_up(owners: np.ndarray, size: int) -> np.ndarray:
        return np.array([np.bincount(owners, field, size) for field in fields], dtype=float)

    n_events = len(block.events)
    return add_up(block.per_entry(np.arange(n_events)), n_events), add_up(block.cells.astype(np.intp), block.n_cells)


def combine(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[Totals, Totals]:
    """Join the results of `block_totals` into the totals by event and by cell."""
    by_event, by_cell = [], np.zeros((len(Totals._fields), 1))
    for events, cells in parts:
        by_event.append(events)
        by_cell = by_cell + cells
    return Totals(*np.hstack(by_event)), Totals(*by_cell)
