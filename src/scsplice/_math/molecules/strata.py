"""Strata: sets of cells that share a row of a design, each reduced to a mean Psi and its precision."""

from typing import NamedTuple

import numpy as np
from numba import njit

from scsplice._core.block import Block
from scsplice._math.molecules.weights import Levels, Weighted

# Columns of `Strata.means`. From the last one on, they hold the numeric covariates.
SHIELDED, SLOPE, NUMBERS = range(3)


class Strata(NamedTuple):
    """The observed strata of some events, one event after the other."""

    n_strata: np.ndarray  # For each event
    stratum: np.ndarray  # Position among the design's strata
    n_cells: np.ndarray
    size: np.ndarray  # Independent draws that would give `psi` the same precision
    psi: np.ndarray
    means: np.ndarray  # Values that depend on which of the stratum's cells show the event

    def event(self) -> np.ndarray:
        """Return each entry's event."""
        return np.repeat(np.arange(len(self.n_strata)), self.n_strata)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Add up a value over each event's strata."""
        return np.bincount(self.event(), values, len(self.n_strata))

    def bernoulli(self) -> np.ndarray:
        """Return Psi (1 - Psi) at each event's overall mean."""
        mean = self.total(self.size * self.psi) / np.maximum(self.total(self.size), 1e-300)
        return mean * (1 - mean)

    def sum_in(self, part: np.ndarray, n_parts: int, values: np.ndarray) -> np.ndarray:
        """Add up a value as events x parts, given each stratum's part."""
        place = self.event() * n_parts + part[self.stratum]
        return np.bincount(place, values, len(self.n_strata) * n_parts).reshape(-1, n_parts)

    def cells_in(self, part: np.ndarray, n_parts: int) -> np.ndarray:
        """Count the observed cells as events x parts."""
        return self.sum_in(part, n_parts, self.n_cells).astype(np.int64)

    def select(self, keep: np.ndarray) -> Strata:
        """Keep only the flagged entries."""
        if keep.all():
            return self
        return Strata(self.total(keep).astype(np.int64), *(values[keep] for values in self[1:]))

    def of_events(self, chosen: np.ndarray) -> Strata:
        """Keep only the events at these ascending positions."""
        flags = np.zeros(len(self.n_strata), bool)
        flags[chosen] = True
        return self.select(np.repeat(flags, self.n_strata))._replace(n_strata=self.n_strata[chosen])

    def merged(self, target: np.ndarray) -> Strata:
        """Join the strata that share a `target`, as their cells together (equation 14). Those marked -1 are dropped."""
        return Strata(*_merged(self, target.astype(np.int64), int(target.max()) + 1))


def of_levels(n_cells: np.ndarray, size: np.ndarray, psi: np.ndarray, shielded: np.ndarray) -> Strata:
    """Make a stratum of each observed level of events x levels arrays."""
    seen = (n_cells > 0) & (size > 0)
    means = np.zeros((seen.sum(), NUMBERS))
    means[:, SHIELDED] = shielded[seen]
    level = np.flatnonzero(seen) % seen.shape[1]
    return Strata(seen.sum(axis=1), level, n_cells[seen].astype(float), size[seen], psi[seen], means)


def of_cells(
    block: Block, weighted: Weighted, stratum: np.ndarray, level: np.ndarray, numbers: np.ndarray, levels: Levels | None
) -> Strata:
    """Sum entries into strata, given each cell's `stratum` and `numbers`, and each stratum's `level`.

    Without `levels` there is no dispersion, and a unit of weight is worth one draw.
    """
    n_strata, found, n_cells, weight, weighted_psi, means = _sums(block, weighted, stratum, len(level), numbers)
    means /= weight[:, None]
    size = weight
    if levels is not None:
        place = np.repeat(np.arange(len(n_strata)), n_strata), level[found]
        size, means[:, SHIELDED] = weight * levels.worth[place], levels.shielded[place]
    return Strata(n_strata, found, n_cells, size, np.clip(weighted_psi / weight, 0, 1), means)


@njit(cache=True, nogil=True)
def _sums(
    block: Block, weighted: Weighted, stratum: np.ndarray, n_possible: int, numbers: np.ndarray
) -> tuple[np.ndarray, ...]:
    most = min(len(block.cells), len(block.events) * n_possible)
    n_strata, found, place = np.zeros(len(block.events), np.int64), np.empty(most, np.int64), np.full(n_possible, -1)
    n_cells, weight, weighted_psi = np.zeros(most), np.zeros(most), np.zeros(most)
    sums, n = np.zeros((most, NUMBERS + numbers.shape[1])), 0
    for event in range(len(block.events)):
        first = n
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            cell = np.uint32(block.cells[entry])
            own = np.uint32(stratum[cell])
            if place[own] < first:
                place[own], found[n] = n, own
                n += 1
            at = np.uint64(place[own])
            n_cells[at] += 1
            weight[at] += weighted.weight[entry]
            weighted_psi[at] += weighted.weighted_psi[entry]
            for number in range(numbers.shape[1]):
                sums[at, NUMBERS + number] += weighted.weight[entry] * numbers[cell, number]
        n_strata[event] = n - first
    return n_strata, found[:n], n_cells[:n], weight[:n], weighted_psi[:n], sums[:n]


@njit(cache=True, nogil=True, error_model="numpy")
def _merged(strata: Strata, target: np.ndarray, n_targets: int) -> tuple[np.ndarray, ...]:
    most, n_means = min(len(strata.psi), len(strata.n_strata) * n_targets), strata.means.shape[1]
    n_strata, found, place = np.zeros_like(strata.n_strata), np.empty(most, np.int64), np.full(n_targets, -1)
    n_cells, variance, psi, means = np.zeros(most), np.zeros(most), np.zeros(most), np.zeros((most, n_means))
    n, stop = 0, 0
    for event in range(len(n_strata)):
        first, start, stop = n, stop, stop + strata.n_strata[event]
        for entry in range(np.uint64(start), np.uint64(stop)):
            own, cells = target[np.uint64(strata.stratum[entry])], strata.n_cells[entry]
            if own < 0:
                continue
            if place[own] < first:
                place[own], found[n] = n, own
                n += 1
            at = np.uint64(place[own])
            n_cells[at] += cells
            variance[at] += cells * cells / strata.size[entry]
            psi[at] += cells * strata.psi[entry]
            for column in range(n_means):
                means[at, column] += cells * strata.means[entry, column]
        n_strata[event] = n - first
    size = np.empty(n)
    for row in range(n):
        size[row], psi[row] = n_cells[row] ** 2 / variance[row], psi[row] / n_cells[row]
        for column in range(n_means):
            means[row, column] /= n_cells[row]
    return n_strata, found[:n], n_cells[:n], size, psi[:n], means[:n]
