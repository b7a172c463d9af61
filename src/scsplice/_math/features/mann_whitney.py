"""The two-sided Mann-Whitney test between several pairs of classes, from one sort of the values."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr


def mann_whitney(classes: Sequence[np.ndarray], pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return U of each pair's first class, and p by the normal approximation, corrected for ties and continuity."""
    levels, level = np.unique(np.concatenate(classes), return_inverse=True)
    sizes = np.array([len(values) for values in classes])
    counts = np.array(
        [np.bincount(part, minlength=len(levels)) for part in np.split(level, sizes.cumsum()[:-1])], float
    )
    beaten = counts.cumsum(axis=1) - counts / 2
    # Sums over levels, for all pairs of classes at once.
    wins, mixed = counts @ beaten.T, counts**2 @ counts.T
    a, b = pairs.T
    cubes = mixed[a, a] + 3 * mixed[a, b] + 3 * mixed[b, a] + mixed[b, b]
    n, product = (sizes[a] + sizes[b]).astype(float), np.where(sizes[a] * sizes[b] > 0, sizes[a] * sizes[b], np.nan)
    variance = product / 12 * (n**3 - cubes) / np.maximum(n * (n - 1), 1)
    z = (np.abs(wins[a, b] - product / 2) - 0.5) / np.sqrt(np.maximum(variance, 1e-12))
    return np.where(np.isnan(product), np.nan, wins[a, b]), np.minimum(2 * ndtr(-z), 1)
