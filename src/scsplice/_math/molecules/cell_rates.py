"""How cells differ in their coverage rate, from the counts alone.

Depth is only a first guess: a cell with few molecules gets more reads from each at the same depth. In rarely seen
events an observation is mostly one molecule, so their reads show a cell's rate directly.
"""

import numpy as np
from numba import njit

from scsplice._core.block import Block

# Events fall into classes by the share of cells that show them. A class is rare for a cell that shows as few of its
# events as the first edge, so poor cells, which miss the rarest events altogether, draw on commoner ones.
_CLASS_EDGES = np.array([0.35, 0.7, 0.92])
_EVENTS_FOR_HALF_TRUST = 20
_N_EVENTS, _AMOUNT = range(2)  # Places in `totals`
# In 256ths, so that float32 sums are exact, and the same however the events are split into blocks.
_LOG = np.round(256 * np.log(np.maximum(np.arange(4096), 1))) / 256


def classes(n_observed: np.ndarray, n_cells: int) -> np.ndarray:
    """Return each event's class."""
    return np.searchsorted(_CLASS_EDGES * n_cells, n_observed)


def totals(block: Block) -> np.ndarray:
    """Return, as cells x classes, the observed events and their log reads; the last class has depth for the latter."""
    return _totals(block, classes(np.diff(block.indptr), block.n_cells), len(_CLASS_EDGES))


@njit(cache=True, nogil=True, error_model="numpy")
def _totals(block: Block, class_of: np.ndarray, last: int) -> np.ndarray:
    found = np.zeros((block.n_cells, last + 1, 2), np.float32)
    for event, own in enumerate(class_of):
        per_inclusion, per_exclusion = 1 / block.n_inclusion[event], 1 / block.n_exclusion[event]
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            cell, reads = np.uint32(block.cells[entry]), np.int64(block.inclusion[entry]) + block.exclusion[entry]
            depth = block.inclusion[entry] * per_inclusion + block.exclusion[entry] * per_exclusion
            found[cell, last, _AMOUNT] += depth
            found[cell, own, _N_EVENTS] += 1
            if own < last:
                found[cell, own, _AMOUNT] += _LOG[min(reads, len(_LOG) - 1)]
    return found


def relative_rates(by_cell: np.ndarray, n_observed: np.ndarray) -> np.ndarray:
    """Return rates with median 1: those that rare events show, shrunk towards proportion to depth.

    `by_cell` is the sum of `totals` over all blocks, and `n_observed` has each event's observed cells.
    """
    depth, n_events = by_cell[:, -1, _AMOUNT], by_cell[:, :, _N_EVENTS].sum(axis=1)
    class_sizes = np.bincount(classes(n_observed, len(depth)), minlength=len(_CLASS_EDGES) + 1)[:-1]
    is_rare = (by_cell[:, :-1, _N_EVENTS] <= _CLASS_EDGES[0] * class_sizes) | (_CLASS_EDGES[0] == _CLASS_EDGES)
    n_rare, log_reads = (by_cell[:, :-1] * is_rare[..., None]).sum(axis=1).T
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
