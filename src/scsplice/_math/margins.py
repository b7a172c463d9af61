"""How far each group's mean lies from those of the other groups."""

import numpy as np

_GROUPS_PER_RELATIVE = 10


def margins(means: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return how far each of events x groups means lies above (direction 1) or below (-1) the nearest other one.

    An atlas splits a lineage into several groups, so one in ten of the others may be passed over. Missing means are
    no rivals, and a mean without a rival has the margin NaN.
    """
    n_rivals = np.isfinite(means).sum(axis=1, keepdims=True) - 1
    passed = np.maximum(n_rivals, 0) // _GROUPS_PER_RELATIVE
    found = []
    for signed in (means, -means):
        falling = np.pad(-np.sort(-signed, axis=1), ((0, 0), (0, 1)), constant_values=np.nan)
        rival, next_rival = (np.take_along_axis(falling, passed + step, axis=1) for step in (0, 1))
        found.append(signed - np.where(signed >= rival, next_rival, rival))
    return np.where(directions > 0, *found)
