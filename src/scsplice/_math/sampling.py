"""Observed Psi when each molecule is spliced independently, so that the captured ones are a binomial sample.

Everything is a natural logarithm, and broadcasts.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc, gammaln, logsumexp, xlog1py, xlogy

# Products such as 30 * 0.1 miss their whole number by less than this.
_ROUNDING = 1e-9


def log_binomial(k: np.ndarray, n: np.ndarray | float, p: np.ndarray | float) -> np.ndarray:
    """Return the probability of `k` successes in `n` trials."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) + xlogy(k, p) + xlog1py(n - k, -p)


def log_observed(observed: np.ndarray, psi: np.ndarray, captured: np.ndarray) -> np.ndarray:
    """Return the probability of an observed Psi, which is 0 unless whole molecules can give it."""
    included = np.rint(captured * observed)
    return np.where(np.abs(captured * observed - included) < _ROUNDING, log_binomial(included, captured, psi), -np.inf)


def log_binary(psi: np.ndarray, captured: np.ndarray) -> np.ndarray:
    """Return the probability that all captured molecules are of one isoform."""
    return np.logaddexp(xlogy(captured, psi), xlog1py(captured, -psi))


def log_binary_in_cell(psi: np.ndarray, molecules: np.ndarray, capture: np.ndarray) -> np.ndarray:
    """Return the same for a cell in which any of its molecules is captured."""

    def only(share: np.ndarray) -> np.ndarray:
        # No molecule of the other isoform is captured; given that, at least one of this isoform is.
        other = capture * (1 - share)
        own = np.minimum(capture * share / np.where(other < 1, 1 - other, 1), 1)
        with np.errstate(divide="ignore"):
            return xlog1py(molecules, -other) + log_detected(molecules, own)

    return np.logaddexp(only(psi), only(1 - psi)) - log_detected(molecules, capture)


def log_within(psi: np.ndarray | float, delta: np.ndarray | float, captured: np.ndarray) -> np.ndarray:
    """Return the probability that observed Psi is less than `delta` from the truth."""
    fewest = np.floor(captured * (psi - delta) + _ROUNDING) + 1
    too_many = np.ceil(captured * (psi + delta) - _ROUNDING)

    def at_least(k: np.ndarray) -> np.ndarray:
        inside = np.clip(k, 1, captured)
        return np.where(k < 1, 1, np.where(k > captured, 0, betainc(inside, captured - inside + 1, psi)))

    with np.errstate(divide="ignore"):
        return np.log(np.maximum(at_least(fewest) - at_least(too_many), 0))


def log_detected(molecules: np.ndarray | float, capture: np.ndarray | float) -> np.ndarray:
    """Return the probability that any molecule is captured."""
    return np.log(-np.expm1(xlog1py(molecules, -capture)))


def log_over_captures(
    log_given: Callable[..., np.ndarray], molecules: np.ndarray, capture: np.ndarray, *values: np.ndarray
) -> np.ndarray:
    """Average `log_given(*values, captured)` over how many molecules are captured, given that any is."""

    def average(n: float, rate: float, *own: float) -> float:
        captured = np.arange(1, n + 1)
        return logsumexp(log_binomial(captured, n, rate) + log_given(*own, captured))

    # Infinite logarithms are ordinary here, and NumPy would report them for the whole loop.
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.vectorize(average, otypes=[float])(molecules, capture, *values) - log_detected(molecules, capture)


def fewest_molecules(psi: float, delta: float, confidence: float, capture: float) -> int:
    """Return the number of molecules from which on observed Psi is within `delta` with the given confidence.

    The probability does not rise steadily, since molecules are whole, so the search comes down from a safe number.
    """
    # Hoeffding's bound for a binomial number of captures: P(miss) <= 2 (1 - capture * gain) ** molecules.
    gain = -np.expm1(-2 * delta**2)
    safe = int(np.log(2 / (1 - confidence)) / (capture * gain)) + 1
    spread = 10 * np.sqrt(safe * capture * (1 - capture)) + 30
    hits = np.exp(log_within(psi, delta, np.arange(1, safe * capture + spread + 1)))

    def is_enough(molecules: int) -> bool:
        expected = molecules * capture
        captured = np.arange(max(int(expected - spread), 1), min(int(expected + spread), molecules) + 1)
        chances = np.exp(log_binomial(captured, molecules, capture) - log_detected(molecules, capture))
        return chances @ hits[captured - 1] >= confidence - _ROUNDING

    if capture == 1:
        return int(np.flatnonzero(np.r_[0, hits] < confidence - _ROUNDING)[-1]) + 1
    high = low = safe
    while low and is_enough(low):
        # Random capture smooths the probability over a span of several such steps.
        high, low = low, max(low - max(int(np.sqrt(low * (1 - capture) / capture) / 4), 1), 0)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
