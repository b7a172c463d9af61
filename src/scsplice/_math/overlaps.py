"""Overlaps between closed intervals on one line."""

from typing import NamedTuple

import numpy as np


class Union(NamedTuple):
    """Disjoint intervals in ascending order."""

    start: np.ndarray
    end: np.ndarray

    def covered(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Count the positions of each interval that lie in the union."""
        before = np.concatenate([[0], np.cumsum(self.end - self.start + 1)])

        def up_to(position: np.ndarray) -> np.ndarray:
            begun = np.searchsorted(self.start, position, side="right")
            return before[begun] - np.maximum(np.append(-1, self.end)[begun] - position, 0)

        return up_to(end) - up_to(start - 1)

    def contains(self, position: np.ndarray) -> np.ndarray:
        """Flag the positions that lie in the union."""
        return position <= np.append(-1, self.end)[np.searchsorted(self.start, position, side="right")]


def unite(start: np.ndarray, end: np.ndarray) -> Union:
    """Merge intervals that overlap. Positions must not be negative."""
    order = np.argsort(start, kind="stable")
    start, reach = start[order], np.maximum.accumulate(end[order])
    is_first = start > np.append(-1, reach)[:-1]
    return Union(start[is_first], reach[np.roll(is_first, -1)])


def overlapping_pairs(
    start: np.ndarray, end: np.ndarray, other_start: np.ndarray, other_end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions, in each set, of all pairs that overlap."""
    # Of two intervals that overlap, one begins within the other.
    first, second = points_within(start, end, other_start)
    outer, inner = points_within(other_start + 1, other_end, start)
    return np.concatenate([first, inner]), np.concatenate([second, outer])


def points_within(low: np.ndarray, high: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of each interval and each point in it."""
    order = np.argsort(points, kind="stable")
    first = np.searchsorted(points[order], low)
    sizes = np.maximum(np.searchsorted(points[order], high, side="right") - first, 0)
    steps = np.arange(sizes.sum()) + np.repeat(first - np.cumsum(sizes) + sizes, sizes)
    return np.repeat(np.arange(len(low)), sizes), order[steps]
