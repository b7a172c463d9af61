"""Number pairs of integers in the order in which they first appear, without sorting them."""

import numpy as np
from numba import njit


class Numbering:
    """A growing hash table. `pairs` lists each pair once, at the position of its number."""

    def __init__(self) -> None:
        self._size = 0
        self._pairs = np.empty((512, 2), np.int64)
        self._slots = np.full(1024, -1, np.int32)

    @property
    def pairs(self) -> np.ndarray:
        """The distinct pairs so far."""
        return self._pairs[: self._size]

    def number(self, pairs: np.ndarray) -> np.ndarray:
        """Return the number of each row of an int64 array with two columns."""
        if (most := self._size + len(pairs)) > len(self._pairs):
            known, capacity = self.pairs, 1 << most.bit_length()
            self._pairs, self._slots = np.empty((capacity, 2), np.int64), np.full(2 * capacity, -1, np.int32)
            _number(known, self._pairs, self._slots, 0)
        numbers, self._size = _number(pairs, self._pairs, self._slots, self._size)
        return numbers


@njit(cache=True, nogil=True)
def _number(pairs: np.ndarray, known: np.ndarray, slots: np.ndarray, size: int) -> tuple[np.ndarray, int]:
    numbers, last = np.empty(len(pairs), np.int32), len(slots) - 1
    for row in range(len(pairs)):
        first, second = pairs[row, 0], pairs[row, 1]
        mixed = (np.uint64(first) * np.uint64(0xBF58476D1CE4E5B9)) ^ np.uint64(second)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(mixed >> np.uint64(32)) & last
        while slots[slot] >= 0 and (known[slots[slot], 0] != first or known[slots[slot], 1] != second):
            slot = (slot + 1) & last
        if slots[slot] < 0:
            known[size, 0], known[size, 1], slots[slot] = first, second, size
            size += 1
        numbers[row] = slots[slot]
    return numbers, size
