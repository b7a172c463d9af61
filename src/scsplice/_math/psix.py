"""Psix's score: how much better its neighbours' mean Psi explains a cell than the mean of all cells does."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scsplice._core.block import Block
from scsplice._math.capture_likelihood import log_floored
from scsplice._math.neighbor_mean import neighbor_mean

LOWEST_MEAN, HIGHEST_MEAN = 0.01, 0.99


class Scores(NamedTuple):
    """One value per event. `spread` is the sum of squares of Psi."""

    score: np.ndarray
    n_cells: np.ndarray
    spread: np.ndarray


def whole_molecules(molecules: np.ndarray, most: float) -> np.ndarray:
    """Round estimated molecules as Psix does: anything above 0.1 is at least one."""
    return np.where(molecules > 0.1, np.clip(np.rint(molecules), 1, most), 0.0)


def score(block: Block, molecules: np.ndarray, weights: sparse.csr_matrix, capture: float, floor: float) -> Scores:
    """Score each event, given each entry's whole number of captured molecules."""
    mean = block.per_event(block.psi) / np.maximum(np.diff(block.indptr), 1)
    overall, local = block.per_entry(mean), np.clip(neighbor_mean(block, weights), LOWEST_MEAN, HIGHEST_MEAN)
    counts = (molecules > 0) & ~np.isnan(local)
    psi, captured, gain = block.psi[counts], molecules[counts], np.zeros(len(counts))
    gain[counts] = log_floored(psi, local[counts], captured, capture, floor)
    gain[counts] -= log_floored(psi, overall[counts], captured, capture, floor)
    n_cells = block.per_event(molecules > 0).astype(np.int64)
    return Scores(block.per_event(gain) / np.maximum(n_cells, 1), n_cells, block.per_event((block.psi - overall) ** 2))
