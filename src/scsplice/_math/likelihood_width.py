"""How wide the likelihood of Psi is near its peak, given one observation."""

from functools import cache

import numpy as np
from scipy.special import gammaln, logsumexp, xlog1py

from scsplice._math.sampling import log_binomial

_GRID = np.arange(0.005, 1.005, 0.005)
_REACH = 5
_HALVINGS = 50


def on_grid(observed: np.ndarray, captured: np.ndarray, capture: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Return the 2020 paper's width, with its rounding to whole molecules and its grid of Psi."""

    @cache
    def width(included: float, n: float, rate: float, share: float) -> float:
        molecules = np.arange(n, _REACH * np.rint(n / rate) + 1).astype(int)
        log_factorial = gammaln(np.arange(molecules[-1] + 1) + 1)

        def log_choose(total: np.ndarray, k: int) -> np.ndarray:
            # Without 1 / k!, which is the same for every Psi.
            return np.where(total >= k, log_factorial[total] - log_factorial[np.maximum(total - k, 0)], -np.inf)

        including = np.rint(molecules * _GRID[:, None]).astype(int)
        ways = log_choose(including, int(included)) + log_choose(molecules - including, int(n - included))
        log_likelihood = logsumexp(ways + xlog1py(molecules - n, -rate), axis=1)
        return np.ptp(_GRID[log_likelihood >= log_likelihood.max() + np.log(share)])

    with np.errstate(divide="ignore", invalid="ignore"):
        return np.vectorize(width, otypes=[float])(np.rint(captured * observed), captured, capture, level)


def binomial(observed: np.ndarray, captured: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Return the width of the binomial likelihood, by bisection on either side of its peak."""
    included = captured * observed
    threshold = log_binomial(included, captured, observed) + np.log(level)

    def edge(end: float) -> np.ndarray:
        inside, outside = observed, np.full_like(observed, end)
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            is_inside = log_binomial(included, captured, middle) >= threshold
            inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
        return inside

    return edge(1) - edge(0)
