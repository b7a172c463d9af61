"""The observations of a few events, in the form that every kernel takes."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy import sparse


class Columns(NamedTuple):
    """A CSC matrix as kernels take it. Its index types are fixed, so that each of them compiles once."""

    indptr: np.ndarray
    rows: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csc_matrix) -> Columns:
        """Take a matrix's arrays."""
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


class Block(NamedTuple):
    """Observed entries of some events, laid out as CSC. Unobserved and masked entries are absent.

    The block's event `j` owns the entries `indptr[j]:indptr[j + 1]` of `cells`, `psi`, `inclusion` and
    `exclusion`. The last two are empty where the data hold Psi alone.
    """

    events: np.ndarray  # Positions in `splicing.var`
    n_inclusion: np.ndarray  # Junctions per isoform, for each event
    n_exclusion: np.ndarray
    indptr: np.ndarray
    cells: np.ndarray  # Positions in `splicing.obs`, ascending within an event
    psi: np.ndarray
    inclusion: np.ndarray
    exclusion: np.ndarray
    n_cells: int
    seen_twice: np.ndarray = np.empty(0)  # For each event, as in `var`; empty unless the counts are UMIs

    def per_entry(self, per_event: np.ndarray) -> np.ndarray:
        """Repeat each event's value for all of its entries."""
        return np.repeat(per_event, np.diff(self.indptr), axis=0)

    def per_event(self, per_entry: np.ndarray) -> np.ndarray:
        """Add up the values of each event's entries, in float64."""
        sums, filled = np.zeros(len(self.events)), np.flatnonzero(np.diff(self.indptr))
        sums[filled] = np.add.reduceat(per_entry, self.indptr[filled], dtype=np.float64)
        return sums

    def depth(self) -> np.ndarray:
        """Return each entry's reads per junction, I/nI + E/nE, which does not depend on Psi."""
        return self.inclusion / self.per_entry(self.n_inclusion) + self.exclusion / self.per_entry(self.n_exclusion)

    def reads(self) -> np.ndarray:
        """Return each entry's reads on both isoforms."""
        return self.inclusion.astype(np.int64) + self.exclusion

    def matrix(self, values: np.ndarray) -> sparse.csc_matrix:
        """Arrange one value per entry as cells x events. Zeros stay stored; absent is not zero."""
        return sparse.csc_matrix((values, self.cells, self.indptr), shape=(self.n_cells, len(self.events)))

    def dense_psi(self) -> np.ndarray:
        """Return Psi as cells x events, NaN where unobserved."""
        dense = np.full((len(self.events), self.n_cells), np.nan)
        dense[self.per_entry(np.arange(len(self.events))), self.cells] = self.psi
        return dense.T

    def select(self, keep: np.ndarray) -> Block:
        """Keep only the flagged entries."""
        kept = np.flatnonzero(keep)
        return self._entries(kept, np.searchsorted(kept, self.indptr))

    def of_events(self, chosen: np.ndarray) -> Block:
        """Keep only the events at these positions in the block."""
        sizes = np.diff(self.indptr)[chosen]
        indptr = np.append(0, np.cumsum(sizes))
        kept = np.repeat(self.indptr[chosen] - indptr[:-1], sizes) + np.arange(indptr[-1])
        per_event = {name: getattr(self, name)[chosen] for name in ("events", "n_inclusion", "n_exclusion")}
        per_event["seen_twice"] = self.seen_twice[chosen] if len(self.seen_twice) else self.seen_twice
        return self._entries(kept, indptr)._replace(**per_event)

    def _entries(self, kept: np.ndarray, indptr: np.ndarray) -> Block:
        counted = kept if len(self.inclusion) else kept[:0]
        return self._replace(
            indptr=indptr,
            cells=self.cells[kept],
            psi=self.psi[kept],
            inclusion=self.inclusion[counted],
            exclusion=self.exclusion[counted],
        )

    def flagged_in(self, mask: sparse.csc_matrix) -> np.ndarray:
        """Flag the entries that are true in a cells x events mask."""
        return _flagged(self.indptr, self.cells, self.n_cells, *Columns.of(mask))


def from_counts(
    inclusion: sparse.csc_matrix,
    exclusion: sparse.csc_matrix,
    events: np.ndarray,
    n_inclusion: np.ndarray,
    n_exclusion: np.ndarray,
) -> Block:
    """Make a block from canonical int32 CSC counts."""
    entries = _merge(Columns.of(inclusion), Columns.of(exclusion), n_inclusion, n_exclusion)
    return Block(events, n_inclusion, n_exclusion, *entries, n_cells=inclusion.shape[0])  # type: ignore[misc]


def from_psi(psi: np.ndarray, events: np.ndarray) -> Block:
    """Make a block from dense Psi."""
    observed = ~np.isnan(psi.T)
    indptr = np.concatenate([[0], np.cumsum(observed.sum(axis=1))])
    cells = np.nonzero(observed)[1].astype(np.int32)
    ones, no_counts = np.ones(len(events), np.int64), np.empty(0, np.int32)
    return Block(events, ones, ones, indptr, cells, psi.T[observed], no_counts, no_counts, len(psi))


@njit(cache=True, nogil=True, error_model="numpy")
def _merge(included: Columns, excluded: Columns, n_inclusion: np.ndarray, n_exclusion: np.ndarray) -> Any:
    (left_ptr, left_cells, left_counts), (right_ptr, right_cells, right_counts) = included, excluded
    most = len(left_cells) + len(right_cells)
    indptr = np.zeros(len(left_ptr), np.int64)
    cells, psi = np.empty(most, np.int32), np.empty(most, np.float64)
    inclusion, exclusion = np.empty(most, np.int32), np.empty(most, np.int32)
    n = np.uint64(0)  # Unsigned positions need no check for counting from the end.
    for event in range(len(n_inclusion)):
        left, left_stop = np.uint64(left_ptr[event]), np.uint64(left_ptr[event + 1])
        right, right_stop = np.uint64(right_ptr[event]), np.uint64(right_ptr[event + 1])
        while left < left_stop and right < right_stop:
            # Arithmetic in place of branches, which could not be predicted here.
            take_left, take_right = left_cells[left] <= right_cells[right], right_cells[right] <= left_cells[left]
            first, second = left_counts[left] * take_left, right_counts[right] * take_right
            cells[n], inclusion[n], exclusion[n] = min(left_cells[left], right_cells[right]), first, second
            left, right = left + np.uint64(take_left), right + np.uint64(take_right)
            n += np.uint64((first | second) != 0)
        for rest in range(left, left_stop):
            cells[n], inclusion[n], exclusion[n] = left_cells[rest], left_counts[rest], 0
            n += np.uint64(left_counts[rest] != 0)
        for rest in range(right, right_stop):
            cells[n], inclusion[n], exclusion[n] = right_cells[rest], 0, right_counts[rest]
            n += np.uint64(right_counts[rest] != 0)
        indptr[event + 1] = n
        per_inclusion, per_exclusion = float(n_exclusion[event]), float(n_inclusion[event])
        for entry in range(np.uint64(indptr[event]), n):
            # One division of whole numbers, so that equal ratios give equal floats.
            scaled = inclusion[entry] * per_inclusion
            psi[entry] = scaled / (scaled + exclusion[entry] * per_exclusion)
    size = indptr[-1]
    return indptr, cells[:size], psi[:size], inclusion[:size], exclusion[:size]


@njit(cache=True, nogil=True)
def _flagged(
    indptr: np.ndarray,
    cells: np.ndarray,
    n_cells: int,
    mask_ptr: np.ndarray,
    mask_cells: np.ndarray,
    flags: np.ndarray,
) -> np.ndarray:
    keep = np.empty(len(cells), np.bool_)
    last_flagged_in = np.full(n_cells, -1, np.int32)
    for event in range(len(indptr) - 1):
        for entry in range(mask_ptr[event], mask_ptr[event + 1]):
            if flags[entry]:
                last_flagged_in[mask_cells[entry]] = event
        for entry in range(indptr[event], indptr[event + 1]):
            keep[entry] = last_flagged_in[cells[entry]] == event
    return keep
