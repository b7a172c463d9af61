"""Whether coverage falls along transcripts more steeply in some cells than in others (equation 23 of docs/model.md).

A molecule that includes an exon has a junction on each side of it, so the two sides' counts differ by coverage alone.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

_ERROR_RATE = 0.01
_LEAST_BALANCE = 0.01  # It would move Psi by about 0.001.
_CLEAR_BALANCE = 0.1


class Slope(NamedTuple):
    """Each level's balance: the log ratio of the 5' side's counts to the 3' side's, less that of its family."""

    balance: np.ndarray  # families x levels
    end: str | None  # Where levels differ, the end at which coverage is highest: "3'", "5'" or "either"


def of_cells(five: sparse.csc_matrix, three: sparse.csc_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's excess of 5' counts over the events' own shares, and its variance; from cells x events."""
    both, cells = five + three, np.ones(five.shape[0])
    share = cells @ five / np.maximum(cells @ both, 1)
    return five @ np.ones(len(share)) - both @ share, both @ (share * (1 - share))


def compare(five: np.ndarray, three: np.ndarray) -> Slope:
    """Compare the levels of each family, from events x families x levels counts. Events are the replicates."""
    both = five + three
    share = five.sum(axis=-1, keepdims=True) / np.maximum(both.sum(axis=-1, keepdims=True), 1)
    excess, variance = five - share * both, both * share * (1 - share)
    of_events = variance.sum(axis=(1, 2), keepdims=True)
    if not of_events.any():
        return Slope(np.zeros(five.shape[1:]), None)
    weight = 1 / np.maximum(of_events, np.median(of_events[of_events > 0]))  # No few deep events may decide.
    score = (weight * excess).sum(axis=0)
    balance = score / np.maximum((weight * variance).sum(axis=0), 1e-300)
    z = score / np.sqrt(np.maximum(((weight * excess) ** 2).sum(axis=0), 1e-300))
    n_tests = np.maximum(variance.any(axis=0).sum(axis=1) - 1, 0).sum()
    differs = (2 * ndtr(-np.abs(z)) * n_tests < _ERROR_RATE) & (np.abs(balance) > _LEAST_BALANCE)
    if not differs.any():
        return Slope(balance, None)
    on_five, on_three = ((weight * counts).sum(axis=0) for counts in (five, three))
    tilt = (2 * (on_five - on_three) / np.maximum(on_five + on_three, 1e-300))[differs]
    if tilt.min() < -_CLEAR_BALANCE and tilt.max() > _CLEAR_BALANCE:
        return Slope(balance, "either")
    return Slope(balance, "3'" if on_three.sum() > on_five.sum() else "5'")
