"""How cells differ in their coverage rate, from the counts alone.

Depth is only a first guess: a cell with few molecules gets more reads from each at the same depth. In rarely seen
events an observation is mostly one molecule, so their reads show a cell's rate directly.
"""

import numpy as np
from numba import njit

from scsplice._core.block import Block

_RARE_SHARE = 0.35
_EVENTS_FOR_HALF_TRUST = 20
_LOG = np.log(np.maximum(np.arange(4096), 1))


@njit(cache=True, nogil=True, error_model="numpy")
def totals(block: Block) -> np.ndarray:
    """Return four rows over cells: depth, observed events, and the log reads and number of the rare ones."""
    found = np.zeros((block.n_cells, 4))
    for event in range(len(block.events)):
        is_rare = block.indptr[event + 1] - block.indptr[event] < _RARE_SHARE * block.n_cells
        per_inclusion, per_exclusion = 1 / block.n_inclusion[event], 1 / block.n_exclusion[event]
        for entry in range(block.indptr[event], block.indptr[event + 1]):
            cell, reads = block.cells[entry], np.int64(block.inclusion[entry]) + block.exclusion[entry]
            found[cell, 0] += block.inclusion[entry] * per_inclusion + block.exclusion[entry] * per_exclusion
            found[cell, 1] += 1
            if is_rare:
                found[cell, 2] += _LOG[min(reads, len(_LOG) - 1)]
                found[cell, 3] += 1
    return found.T


def relative_rates(depth: np.ndarray, n_events: np.ndarray, log_reads: np.ndarray, n_rare: np.ndarray) -> np.ndarray:
    """Return rates with median 1: those that rare events show, shrunk towards proportion to depth."""
    seen = depth > 0
    # A depth from few events is mostly their expression.
    trust = np.median(n_events[seen]) / (np.median(n_events[seen]) + _EVENTS_FOR_HALF_TRUST)
    log_rates = trust * np.log(np.where(seen, depth / np.median(depth[seen]), 1))

    shown = log_reads > 0
    if shown.sum() > 10:
        # For geometric counts, the geometric mean less one is close to proportional to the rate.
        gap = np.log(np.expm1(log_reads[shown] / n_rare[shown])) - log_rates[shown]
        noise = 1 / log_reads[shown] + 0.5 / n_rare[shown]
        gap -= np.average(gap, weights=1 / (noise + 0.1))
        between = max(np.average(gap**2 - noise, weights=1 / (noise + 0.1) ** 2), 0)
        log_rates[shown] += gap * between / (between + noise)
    return np.exp(log_rates - np.median(log_rates[seen]))
