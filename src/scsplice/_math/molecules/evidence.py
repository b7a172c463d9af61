"""How well each shape of Psi, at each coverage rate, explains an event's reads in a group of cells.

This is equation 3 of docs/model.md.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from scsplice._core.block import Block
from scsplice._math.molecules.likelihood import MAX_MOLECULES, Tables, tabulate

# The model is not exact, so its evidence stops growing past this many cells. Depths count for less than
# ratios, since real expression fits no family well.
_MOST_CELLS_FOR_DEPTH, _MOST_CELLS_FOR_RATIO = 100, 1000
_MOST_DOUBLINGS = 5
_NO_MASK = np.empty(0, bool)


class Ladder(NamedTuple):
    """Coverage rates a factor of two apart. An event at step `s` puts a cell on rung `rung[cell] + s`."""

    rung: np.ndarray
    deepest: np.ndarray  # For each rung of the cells, the depth I/nI + E/nE to which deeper ones are scaled
    rates: np.ndarray

    def tables(
        self, amplification: float | None, junctions: tuple[int, int], most: float = np.inf, seen_twice: float = 0
    ) -> Tables:
        """Tabulate the likelihood on every rung."""
        return tabulate(self.rates, amplification, junctions, min(most, self.deepest[-1] * max(junctions)), seen_twice)


def ladder(cell_rates: np.ndarray, log2_steps: np.ndarray) -> Ladder:
    """Make the ladder for events whose own rates are the cells' times `2 ** log2_steps` (one apart)."""
    typical = np.median(cell_rates)
    doublings = np.clip(np.round(np.log2(cell_rates / typical)), -_MOST_DOUBLINGS, _MOST_DOUBLINGS).astype(np.int32)
    of_cells = typical * 2.0 ** np.arange(doublings.min(), doublings.max() + 1)
    rates = of_cells[0] * 2.0 ** (log2_steps[0] + np.arange(len(of_cells) + len(log2_steps) - 1))
    return Ladder(doublings - doublings.min(), MAX_MOLECULES * of_cells, rates)


def likelihoods(
    block: Block,
    chosen: np.ndarray,
    codes: np.ndarray,
    n_groups: int,
    steps: Ladder,
    tables: Tables,
    log_prior: np.ndarray,
    *,
    by_step: bool = False,
    unmasked: np.ndarray = _NO_MASK,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `chosen` events' likelihoods (events x groups x steps x shapes), and the log of their unit.

    Without `by_step` there is one step, the mixture of all under `log_prior`. Masked entries lend their depth
    alone: without it, the deep ones that a filter keeps would pass for single, much amplified molecules.
    """
    n_rungs = len(steps.deepest)
    sizes = np.bincount((codes + 1) * n_rungs + steps.rung, minlength=(n_groups + 1) * n_rungs)[n_rungs:]
    sizes = sizes.reshape(n_groups, n_rungs).astype(np.float32)
    return _likelihoods(block, unmasked, chosen, codes, sizes, steps, tables, log_prior, by_step)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _likelihoods(
    block: Block,
    unmasked: np.ndarray,
    chosen: np.ndarray,
    codes: np.ndarray,
    sizes: np.ndarray,
    steps: Ladder,
    tables: Tables,
    log_prior: np.ndarray,
    by_step: bool,
) -> tuple[np.ndarray, np.ndarray]:
    (n_groups, n_rungs), (n_pairs, n_shapes) = sizes.shape, tables.of_pair.shape[2:]
    found = np.zeros((len(chosen), n_groups, len(log_prior) if by_step else 1, n_shapes), np.float32)
    peaks = np.empty((len(chosen), n_groups))
    fits = np.empty((len(log_prior), n_shapes), np.float32)
    tally, psi_sum = np.zeros((n_groups, n_rungs * n_pairs), np.float32), np.zeros(n_groups)
    judged = np.zeros_like(tally) if len(unmasked) else tally
    for at, event in enumerate(chosen):
        if len(unmasked):
            _tally(block, unmasked, event, codes, steps, tables, judged, psi_sum)
        _tally(block, unmasked[:0], event, codes, steps, tables, tally, psi_sum)
        for group in range(n_groups):
            _fit(tally[group], judged[group], psi_sum[group], sizes[group], tables, log_prior, fits)
            best = _largest(fits.ravel())
            for step in range(len(fits)):
                of_shapes, into = fits[step], found[at, group, step * by_step]
                for shape in range(n_shapes):
                    into[shape] += _rough_exp(of_shapes[shape] - best)
            peaks[at, group] = best
    return found, peaks


@njit(cache=True, nogil=True, fastmath=True)
def _largest(values: np.ndarray) -> np.float32:
    """Return the maximum of negative floats. As integers they compare in reverse, and many at a time."""
    bits, least = values.view(np.uint32), np.uint32(0xFFFFFFFF)
    for at in range(len(bits)):
        least = min(least, bits[at])
    return np.uint32(least).view(np.float32)


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _rough_exp(negative: np.float32) -> np.float32:
    """Return exp(x) for x <= 0 to within 0.0003, at a fraction of the cost."""
    value = max(np.float32(1) + negative * np.float32(1 / 1024), np.float32(0.95))
    for _ in range(10):
        value *= value
    return value


@njit(cache=True, nogil=True, error_model="numpy")
def _tally(
    block: Block,
    only: np.ndarray,
    event: int,
    codes: np.ndarray,
    steps: Ladder,
    tables: Tables,
    tally: np.ndarray,
    psi_sum: np.ndarray,
) -> None:
    """Count an event's cells by group, rung and pair of bins; `only` the flagged entries, if there are flags."""
    tally.fill(0)
    psi_sum.fill(0)
    n_bins, last = tables.of_level.shape[2], len(tables.bin_of) - 1
    per_inclusion, per_exclusion = 1 / block.n_inclusion[event], 1 / block.n_exclusion[event]
    for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
        group, rung = codes[np.uint32(block.cells[entry])], steps.rung[np.uint32(block.cells[entry])]
        if group < 0 or (len(only) and not only[entry]):
            continue
        included, skipped = int(block.inclusion[entry]), int(block.exclusion[entry])
        depth = included * per_inclusion + skipped * per_exclusion
        if depth > steps.deepest[rung]:
            included = round(included * steps.deepest[rung] / depth)
            skipped = round(skipped * steps.deepest[rung] / depth)
        pair = tables.bin_of[min(included, last)] * n_bins + tables.bin_of[min(skipped, last)]
        tally[group, rung * n_bins * n_bins + pair] += 1
        psi_sum[group] += block.psi[entry]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fit(
    tally: np.ndarray,
    judged: np.ndarray,
    psi_sum: float,
    sizes: np.ndarray,
    tables: Tables,
    log_prior: np.ndarray,
    fits: np.ndarray,
) -> None:
    """Fill `fits`. At each step, the depths choose the expression, and then the `judged` ratios rate the shapes."""
    (_, n_means, n_levels, n_expressions), n_pairs = tables.of_level.shape, len(tables.level_of)
    seen_rung, seen_pair, n_seen, n_cells = np.empty(len(tally), np.int64), np.empty(len(tally), np.int64), 0, 0.0
    by_level = np.zeros((len(sizes), n_levels), np.float32)
    for rung in range(len(sizes)):
        by_level[rung, 0] = sizes[rung]
        for pair in range(n_pairs):
            count = tally[rung * n_pairs + pair]
            if count > 0:
                seen_rung[n_seen], seen_pair[n_seen] = rung, pair
                n_seen, n_cells = n_seen + 1, n_cells + count
                by_level[rung, tables.level_of[pair]] += count
                by_level[rung, 0] -= count
    rough_mean = round(psi_sum / max(n_cells, 1) * (n_means - 1))
    depth_weight = np.float32(_MOST_CELLS_FOR_DEPTH / max(n_cells, _MOST_CELLS_FOR_DEPTH))
    ratio_weight = np.float32(_MOST_CELLS_FOR_RATIO / max(n_cells, _MOST_CELLS_FOR_RATIO))

    of_depths = np.empty(n_expressions, np.float32)
    for step in range(len(fits)):
        of_depths.fill(-1)  # `_largest` needs negative values.
        for rung in range(len(sizes)):
            for level in range(n_levels):
                if by_level[rung, level] > 0:
                    at_level = by_level[rung, level] * depth_weight
                    row = tables.of_level[rung + step, rough_mean, level]
                    for expression in range(n_expressions):
                        of_depths[expression] += at_level * row[expression]
        peak, best, total = _largest(of_depths), 0, np.float32(0)
        while best < n_expressions - 1 and of_depths[best] != peak:
            best += 1
        for expression in range(n_expressions):
            total += _rough_exp(of_depths[expression] - peak)
        of_shapes = fits[step]
        of_shapes.fill(log_prior[step] + peak + np.log(total / n_expressions) - 1)
        for at in range(n_seen):
            at_pair = judged[seen_rung[at] * n_pairs + seen_pair[at]] * ratio_weight
            row = tables.of_pair[seen_rung[at] + step, tables.coarse_of[best], seen_pair[at]]
            for shape in range(len(of_shapes)):
                of_shapes[shape] += at_pair * row[shape]
