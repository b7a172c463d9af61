"""False discovery rate."""

import numpy as np


def adjust(pvals: np.ndarray) -> np.ndarray:
    """Apply Benjamini-Hochberg to the p-values that are not NaN."""
    from scipy.stats import false_discovery_control  # scipy.stats is slow to import.

    adjusted, tested = np.full(np.shape(pvals), np.nan), np.isfinite(pvals)
    adjusted[tested] = false_discovery_control(pvals[tested])
    return adjusted
