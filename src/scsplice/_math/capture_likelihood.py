"""The 2020 paper's probability of an observed Psi, in log space, and the form of it that Psix uses.

A cell holds `molecules`, of which exactly the share `psi` include the exon; each is captured with probability
`capture`. Nothing is rounded: binomial coefficients of fractions come from the gamma function.
"""

import math

import numpy as np
from numba import njit

# The sum over a cell's unknown molecules stops at this multiple of their expected number.
_REACH = 10
_TOLERANCE = 1e-13
_MARGIN = 3


@njit(cache=True, nogil=True)
def log_given_both(observed: np.ndarray, psi: np.ndarray, captured: np.ndarray, molecules: np.ndarray) -> np.ndarray:
    """Return ln P(observed) where the captured molecules and those in the cell are known."""
    result = np.empty(len(psi))
    for i in range(len(psi)):
        result[i] = _log_given_both(observed[i], psi[i], captured[i], molecules[i])
    return result


@njit(cache=True, nogil=True)
def log_given_captured(observed: np.ndarray, psi: np.ndarray, captured: np.ndarray, capture: np.ndarray) -> np.ndarray:
    """Return ln P(observed) under a flat prior on the molecules in the cell."""
    result = np.empty(len(psi))
    for i in range(len(psi)):
        result[i] = _log_given_captured(observed[i], psi[i], captured[i], capture[i], -np.inf)
    return result


@njit(cache=True, nogil=True)
def log_given_molecules(
    observed: np.ndarray, psi: np.ndarray, molecules: np.ndarray, capture: np.ndarray
) -> np.ndarray:
    """Return ln P(observed, and any molecule is captured) where only the molecules in the cell are known."""
    result = np.full(len(psi), -np.inf)
    for i in range(len(psi)):
        for captured in np.arange(1, molecules[i] + 1):
            missed = molecules[i] - captured
            log_chance = captured * math.log(capture[i]) + (missed * np.log1p(-capture[i]) if missed else 0)
            result[i] = np.logaddexp(result[i], log_chance + _log_ways(observed[i], psi[i], captured, molecules[i]))
    return result


@njit(cache=True, nogil=True)
def log_floored(
    observed: np.ndarray, psi: np.ndarray, captured: np.ndarray, capture: float, floor: float
) -> np.ndarray:
    """Return ln of Psix's likelihood: that of `captured / capture` molecules, if they can give the observation."""
    result, log_floor = np.empty(len(psi)), math.log(floor)
    for i in range(len(psi)):
        # Hoeffding's bound spares long sums that cannot reach the floor. It is for whole numbers, hence a margin.
        if _MARGIN - captured[i] * _divergence(observed[i], psi[i]) < log_floor:
            result[i] = log_floor
            continue
        value = _log_given_both(observed[i], psi[i], captured[i], captured[i] / capture)
        if value == -np.inf:
            value = _log_given_captured(observed[i], psi[i], captured[i], capture, log_floor)
        result[i] = max(value, log_floor)
    return result


@njit(cache=True, nogil=True, error_model="numpy")
def _divergence(observed: float, psi: float) -> float:
    """Return the Kullback-Leibler divergence between two shares."""
    included = observed * np.log(observed / psi) if observed > 0 else 0.0
    return included + ((1 - observed) * np.log((1 - observed) / (1 - psi)) if observed < 1 else 0.0)


@njit(cache=True, nogil=True)
def _log_choose(n: float, k: float) -> float:
    if k > n:
        return -np.inf
    return 0.0 if k == 0 else math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@njit(cache=True, nogil=True)
def _log_ways(observed: float, psi: float, captured: float, molecules: float) -> float:
    """Return ln of the number of ways to capture molecules that show the observed Psi."""
    included = _log_choose(molecules * psi, captured * observed)
    return included + _log_choose(molecules * (1 - psi), captured * (1 - observed))


@njit(cache=True, nogil=True)
def _log_given_both(observed: float, psi: float, captured: float, molecules: float) -> float:
    ways = _log_ways(observed, psi, captured, molecules)
    return ways if ways == -np.inf else ways - _log_choose(molecules, captured)


@njit(cache=True, nogil=True)
def _log_given_captured(observed: float, psi: float, captured: float, capture: float, log_floor: float) -> float:
    """Sum over the molecules in the cell, giving up as soon as the sum cannot reach the floor."""
    if (psi == 0 and observed > 0) or (psi == 1 and observed < 1):
        return -np.inf
    if capture == 1:
        return _log_ways(observed, psi, captured, captured)
    stop = np.floor(_REACH * captured / capture)
    fewest = captured * max(observed / psi if psi > 0 else 0, (1 - observed) / (1 - psi) if psi < 1 else 0)
    molecules = max(captured, np.floor(fewest))
    log_captures, log_miss = (captured + 1) * math.log(capture), math.log1p(-capture)
    log_unit, total, previous = -np.inf, 0.0, 0.0  # `total` and `previous` count in units of the largest term.
    while molecules < stop:
        log_term = _log_ways(observed, psi, captured, molecules) + log_captures + (molecules - captured) * log_miss
        molecules += 1
        if log_term == -np.inf:
            continue
        if log_term >= log_unit:
            log_unit, total, previous = log_term, total * math.exp(log_unit - log_term) + 1, 1.0
            continue
        term = math.exp(log_term - log_unit)
        total += term
        # The terms are log-concave, so a geometric series bounds those that are left.
        rest = term * term / (previous - term) if term < previous else np.inf
        if rest < _TOLERANCE * total or log_unit + math.log(total + rest) < log_floor:
            break
        previous = term
    return log_unit + math.log(total) if total > 0 else -np.inf
