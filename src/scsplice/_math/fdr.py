"""False discovery rate."""

import numpy as np


def adjust(pvals: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Apply Benjamini-Hochberg to the p-values that are not NaN, each divided by its share of any positive weights.

    The weights must not depend on the p-values of true nulls (Genovese et al. 2006).
    """
    from scipy.stats import false_discovery_control  # scipy.stats is slow to import.

    adjusted, tested = np.full(np.shape(pvals), np.nan), np.isfinite(pvals)
    own = pvals[tested]
    scaled = own if weights is None or not len(own) else np.minimum(own * weights[tested].mean() / weights[tested], 1)
    adjusted[tested] = np.maximum(false_discovery_control(scaled), own)
    return adjusted


def simes(pvals: np.ndarray, units: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Combine each unit's p-values that are not NaN by Simes' rule: the least of n p / rank.

    With positive weights, n and the rank are sums of those (Benjamini and Hochberg 1997).
    """
    combined, order = np.full(units.max(initial=-1) + 1, np.nan), np.lexsort([pvals, units])
    order = order[np.isfinite(pvals[order])]
    pvals, units, weights = pvals[order], units[order], np.ones(len(order)) if weights is None else weights[order]
    before = np.append(0, np.cumsum(weights))
    ranks = before[1:] - before[units.searchsorted(units)]
    np.fmin.at(combined, units, np.minimum(pvals * np.bincount(units, weights)[units] / ranks, 1))
    return combined
