"""Permutation p-values for Psix's score.

Each event is permuted a few dozen times, which tells where its own null lies and how wide it is. The standardised
draws of similar events are then pooled for the tail. The event and its permutations are all scored from one table
of likelihoods, so the table's rounding cannot bias a p-value.

Only cells of like reads and molecules trade places. Otherwise, coverage that changes across the embedding would
pass for splicing.
"""

from functools import lru_cache

import numpy as np
from numba import njit
from scipy import sparse

from scsplice._core.block import Block
from scsplice._math.capture_likelihood import log_floored
from scsplice._math.neighbor_mean import graph_arrays
from scsplice._math.psix import HIGHEST_MEAN, LOWEST_MEAN

# Permutations that walk the graph together: they share its missing cells, and fill the processor's vectors.
_LANES = 32
_CELL_BINS, _SPREAD_BINS, _FEWEST_PER_BIN = 8, 3, 50
_MOLECULES = np.unique(np.geomspace(1, 10_000, 50).round())
_OBSERVED_STEPS, _MEAN_STEPS = 100, 200
# Per cell. Smaller differences between sums are rounding.
_RESOLUTION = 1e-5


def bins(n_cells: np.ndarray, spread: np.ndarray) -> list[np.ndarray]:
    """Split events into equal sets by what shapes their null: their cells, and then the spread of their Psi."""
    n_bins = len(n_cells) // _FEWEST_PER_BIN
    by_cells = int(np.clip(n_bins, 1, _CELL_BINS))
    by_spread = int(np.clip(n_bins // by_cells, 1, _SPREAD_BINS))
    return [
        members
        for alike in np.array_split(np.argsort(n_cells, kind="stable"), by_cells)
        for members in np.array_split(alike[np.argsort(spread[alike], kind="stable")], by_spread)
    ]


@lru_cache(maxsize=4)
def likelihood_table(capture: float, floor: float) -> np.ndarray:
    """Tabulate ln L, flat, by molecules, observed Psi and local mean. No molecule, which comes first, gives 0."""
    means = np.linspace(0, 1, _MEAN_STEPS + 1).clip(LOWEST_MEAN, HIGHEST_MEAN)
    grid = np.meshgrid(_MOLECULES, np.linspace(0, 1, _OBSERVED_STEPS + 1), means, indexing="ij")
    molecules, observed, local = (axis.ravel() for axis in grid)
    values = log_floored(observed, local, molecules, capture, floor)
    return np.concatenate([np.zeros(grid[0][0].size), values]).astype(np.float32)


def standardised_draws(
    block: Block,
    molecules: np.ndarray,
    weights: sparse.csr_matrix,
    table: np.ndarray,
    n_draws: int,
    seeds: np.ndarray,
) -> np.ndarray:
    """Return a row per event: its own standardised score, then those of at least `n_draws` permutations."""
    level = np.searchsorted(np.r_[0.5, np.sqrt(_MOLECULES[1:] * _MOLECULES[:-1])], molecules)
    rows = (level * (_OBSERVED_STEPS + 1) + np.rint(block.psi * _OBSERVED_STEPS)) * (_MEAN_STEPS + 1)
    n_columns = (n_draws // _LANES + 1) * _LANES
    strata = _doublings(2 * molecules) * 64 + _doublings(block.depth())
    sums = _permuted_sums(block, rows.astype(np.uint32), strata, *graph_arrays(weights), table, n_columns, seeds)
    sums /= np.maximum(np.diff(block.indptr), 1)[:, None]

    # No value takes part in its own standardisation, or a true hit would widen its own null.
    sums -= sums[:, 1:].mean(axis=1, keepdims=True)
    n, squares = n_columns - 1, (sums[:, 1:] ** 2).sum(axis=1, keepdims=True)
    own = sums[:, :1] / np.sqrt(squares / (n - 1) + _RESOLUTION**2)
    gaps = sums[:, 1:] * n / (n - 1)
    variances = np.maximum(squares - gaps * sums[:, 1:], 0) / (n - 2)
    return np.hstack([own, gaps / np.sqrt(variances + _RESOLUTION**2)])


def _doublings(values: np.ndarray) -> np.ndarray:
    return np.ceil(np.log2(np.maximum(values, 1))).astype(np.int64)


def pooled_pvalues(draws: np.ndarray) -> np.ndarray:
    """Compare the first column of `standardised_draws` with the rest of all rows. Ties count against an event."""
    null = np.sort(draws[:, 1:], axis=None)
    return (1 + len(null) - np.searchsorted(null, draws[:, 0])) / (1 + len(null))


@njit(cache=True, nogil=True)
def _permuted_sums(
    block: Block,
    rows: np.ndarray,
    strata: np.ndarray,
    starts: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    n_columns: int,
    seeds: np.ndarray,
) -> np.ndarray:
    """Sum ln L(Psi | local mean) over cells: in column 0 as observed, in each other under a fresh permutation."""
    sums = np.zeros((len(block.events), n_columns))
    place = np.full(block.n_cells, -1, np.int32)
    near, near_weights = np.zeros(block.n_cells + 4, np.uint32), np.zeros(block.n_cells + 4, np.float32)
    local = np.empty(_LANES, np.float32)
    for event in range(len(block.events)):
        start, stop = block.indptr[event], block.indptr[event + 1]
        entries, firsts = _by_stratum(strata[start:stop])
        entries += start
        cells, psi, own_rows = block.cells[entries], block.psi[entries].astype(np.float32), rows[entries]
        if len(cells) == 0:
            continue
        for at, cell in enumerate(cells):
            place[cell] = at
        state, overall = seeds[event : event + 1].copy(), psi.mean()
        for column in range(0, n_columns, _LANES):
            dealt_psi, dealt_rows = _deal(psi, own_rows, firsts, state, column == 0)
            for at, cell in enumerate(cells):
                n_near, weight = 0, 0.0
                for edge in range(starts[cell], starts[cell + 1]):
                    found = place[neighbors[edge]]
                    near[n_near], near_weights[n_near] = found, weights[edge]
                    weight += weights[edge] * (found >= 0)
                    n_near += found >= 0
                near[n_near : n_near + 4], near_weights[n_near : n_near + 4] = 0, 0
                local[:] = 0 if n_near else overall
                _add_neighbors(local, dealt_psi, near, near_weights, n_near)
                scale = _MEAN_STEPS / weight if n_near else _MEAN_STEPS
                for lane in range(_LANES):
                    sums[event, column + lane] += table[dealt_rows[at, lane] + np.uint32(local[lane] * scale + 0.5)]
        for cell in cells:
            place[cell] = -1
    return sums


@njit(cache=True, nogil=True, inline="always")
def _add_neighbors(local: np.ndarray, psi: np.ndarray, near: np.ndarray, weights: np.ndarray, n_near: int) -> None:
    # Four at a time, to save trips to `local`. The lists are padded with weights of 0.
    for i in range(0, n_near, 4):
        a, b, c, d = near[i], near[i + 1], near[i + 2], near[i + 3]
        wa, wb, wc, wd = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for lane in range(len(local)):
            local[lane] += wa * psi[a, lane] + wb * psi[b, lane] + wc * psi[c, lane] + wd * psi[d, lane]


@njit(cache=True, nogil=True)
def _by_stratum(strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the order of a counting sort and, for each place in it, the first place of its stratum."""
    sizes = np.bincount(strata)
    starts = np.cumsum(sizes) - sizes
    order, free = np.empty(len(strata), np.int64), starts.copy()
    for entry, stratum in enumerate(strata):
        order[free[stratum]] = entry
        free[stratum] += 1
    return order, starts[strata[order]]


@njit(cache=True, nogil=True)
def _deal(
    psi: np.ndarray, rows: np.ndarray, firsts: np.ndarray, state: np.ndarray, keep_first: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffle Psi and table row within strata, once for each lane, by Fisher and Yates's inside-out rule."""
    dealt_psi, dealt_rows = np.zeros((len(psi), _LANES), np.float32), np.zeros((len(psi), _LANES), np.uint32)
    counter = state[0]
    for at in range(len(psi)):
        first, n_choices = np.uint64(firsts[at]), np.uint64(at + 1 - firsts[at])
        for lane in range(_LANES):
            # SplitMix64 (Steele et al. 2014): a stream per event, whichever thread runs it.
            counter += np.uint64(0x9E3779B97F4A7C15)
            bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            other = first + (((bits >> np.uint64(32)) * n_choices) >> np.uint64(32))
            if keep_first and lane == 0:
                other = np.uint64(at)
            dealt_psi[at, lane], dealt_rows[at, lane] = dealt_psi[other, lane], dealt_rows[other, lane]
            dealt_psi[other, lane], dealt_rows[other, lane] = psi[at], rows[at]
    state[0] = counter
    return dealt_psi, dealt_rows
