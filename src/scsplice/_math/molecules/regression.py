"""Logistic regression of mean Psi, one event at a time, on strata of cells that share a row of the design.

Models are compared by quasi-likelihood ratio. Unlike a score or Wald statistic, it keeps its tails when Psi is
near 0 or 1 and a group is small.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import fdtrc

from scsplice._core.block import Block
from scsplice._math.molecules.weights import Levels, Weighted

_TOLERANCE, _MOST_STEPS, _ALIASED = 1e-5, 40, 1e-9
# The events with the largest bias also have the fewest molecules per read, so its typical size is too small a guard.
_BIAS_TAILS = 1.5


class Strata(NamedTuple):
    """Each event's observed strata, laid out as CSR."""

    indptr: np.ndarray
    stratum: np.ndarray
    size: np.ndarray
    psi: np.ndarray
    shielded: np.ndarray


class Design(NamedTuple):
    """Nested models: model `m` has the first `stops[m]` columns, of which the first is the intercept."""

    matrix: np.ndarray  # strata x columns
    stops: np.ndarray
    profiles: np.ndarray  # Values of the columns past `stops[0]` at which to predict Psi


class Fit(NamedTuple):
    """A row per event."""

    deviance: np.ndarray  # events x models
    rank: np.ndarray  # events x models
    n_strata: np.ndarray
    psi: np.ndarray  # events x profiles: the last model's mean, were all cells at that profile
    whitened: np.ndarray  # events x profiles x columns: squared lengths are variances over Psi (1 - Psi)

    def size(self) -> np.ndarray:
        """Return the independent draws that each prediction is worth."""
        return 1 / np.maximum((self.whitened**2).sum(axis=-1), 1e-300)

    def test(self, model: int, df: np.ndarray, dispersion: np.ndarray | float = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the F statistic and p-value of a model against the first; `df` is that of the dispersion."""
        added = np.where(self.rank[:, model] > self.rank[:, 0], self.rank[:, model] - self.rank[:, 0], np.nan)
        statistic = np.maximum(self.deviance[:, 0] - self.deviance[:, model], 0) / added / dispersion
        return statistic, np.maximum(fdtrc(added, df, statistic), np.finfo(float).tiny)


def strata_of_levels(size: np.ndarray, psi: np.ndarray, shielded: np.ndarray) -> Strata:
    """Make each level of events x levels arrays a stratum."""
    n_events, n_levels = size.shape
    stratum = np.tile(np.arange(n_levels), n_events)
    return Strata(np.arange(n_events + 1) * n_levels, stratum, size.ravel(), psi.ravel(), shielded.ravel())


def strata_of_cells(block: Block, weighted: Weighted, levels: Levels, stratum: np.ndarray, level: np.ndarray) -> Strata:
    """Sum entries into strata, given each cell's `stratum` and each stratum's `level`."""
    indptr, found, weight, weighted_psi = _stratum_sums(block, weighted, stratum, len(level))
    place = np.repeat(np.arange(len(block.events)), np.diff(indptr)), level[found]
    psi = np.clip(weighted_psi / weight, 0, 1)
    return Strata(indptr, found, weight * levels.worth[place], psi, levels.shielded[place])


def fit(strata: Strata, design: Design, isoform_bias: float, use: np.ndarray | None = None) -> Fit:
    """Fit the models to the flagged strata.

    Each event's isoform bias is a random effect. Without it, a change in expression would pass for one in Psi.
    """
    size = strata.size if use is None else strata.size * use
    bias = strata.shielded * isoform_bias * _BIAS_TAILS
    return Fit(*_fit_all(strata._replace(size=size, shielded=bias), design))


@njit(cache=True, nogil=True)
def _stratum_sums(block: Block, weighted: Weighted, stratum: np.ndarray, n_strata: int) -> tuple[np.ndarray, ...]:
    most = min(len(block.cells), len(block.events) * n_strata)
    indptr, found = np.zeros(len(block.indptr), np.int64), np.empty(most, np.int64)
    weight, weighted_psi, place, n = np.zeros(most), np.zeros(most), np.full(n_strata, -1), 0
    for event in range(len(block.events)):
        for entry in range(block.indptr[event], block.indptr[event + 1]):
            own = stratum[block.cells[entry]]
            if place[own] < indptr[event]:
                place[own], found[n] = n, own
                n += 1
            weight[place[own]] += weighted.weight[entry]
            weighted_psi[place[own]] += weighted.weighted_psi[entry]
        indptr[event + 1] = n
    return indptr, found[:n], weight[:n], weighted_psi[:n]


@njit(cache=True, nogil=True, error_model="numpy")
def _fit_all(strata: Strata, design: Design) -> tuple[np.ndarray, ...]:
    """Fit every event. Column 0 of `rows` is the scaled bias, whose coefficient is standard normal."""
    n_events, (n_rows, width), n_profiles = len(strata.indptr) - 1, design.matrix.shape, len(design.profiles)
    width, tested = width + 1, design.stops[0] + 1
    deviance, rank = np.zeros((n_events, len(design.stops))), np.zeros((n_events, len(design.stops)), np.int64)
    n_strata, predicted = np.zeros(n_events, np.int64), np.full((n_events, n_profiles), np.nan)
    whitened = np.zeros((n_events, n_profiles, width))
    rows, size, psi = np.empty((n_rows, width)), np.empty(n_rows), np.empty(n_rows)
    factor, beta, step = np.empty((width, width)), np.empty(width), np.empty(width)
    fitted, active, centre = np.empty(n_rows), np.empty(width, np.bool_), np.empty(width)
    for event in range(n_events):
        n, total, mean, saturated = 0, 0.0, 0.0, 0.0
        centre.fill(0)
        for entry in range(strata.indptr[event], strata.indptr[event + 1]):
            if strata.size[entry] > 0:
                size[n], psi[n] = strata.size[entry], strata.psi[entry]
                for column in range(width):
                    value = design.matrix[strata.stratum[entry], column - 1] if column else strata.shielded[entry]
                    rows[n, column] = value
                    centre[column] += size[n] * value
                if 0 < psi[n] < 1:
                    saturated += size[n] * (psi[n] * np.log(psi[n]) + (1 - psi[n]) * np.log1p(-psi[n]))
                total, mean, n = total + size[n], mean + size[n] * psi[n], n + 1
        n_strata[event] = n
        if n == 0:
            continue
        mean = min(max(mean / total, 1e-12), 1 - 1e-12)

        # At the overall mean, find the columns that this event can estimate, and each prediction's precision.
        beta.fill(0)
        active.fill(True)
        fitted.fill(mean)
        beta[1] = np.log(mean / (1 - mean))
        _linearise(rows, size, psi, n, fitted, beta, width, active, factor, step)
        for profile in range(n_profiles):
            for column in range(width):
                at_profile = design.profiles[profile, column - tested] if column >= tested else centre[column] / total
                step[column] = at_profile * np.sqrt(mean * (1 - mean))
            _forward(factor, step, width, active)
            for column in range(width):
                whitened[event, profile, column] = step[column]

        fit = total * (mean * np.log(mean) + (1 - mean) * np.log1p(-mean))
        for model, stop in enumerate(design.stops):
            fit = _maximise(rows, size, psi, n, fitted, beta, stop + 1, active, factor, step, fit)
            deviance[event, model] = 2 * (saturated - fit)
            for column in range(1, stop + 1):
                rank[event, model] += active[column]

        for row in range(n):
            fitted[row] = 0
            for column in range(tested):
                fitted[row] += rows[row, column] * beta[column]
        for profile in range(n_profiles):
            shift, included = 0.0, 0.0
            for column in range(tested, width):
                shift += design.profiles[profile, column - tested] * beta[column]
            for row in range(n):
                included += size[row] / (1 + np.exp(-fitted[row] - shift))
            predicted[event, profile] = included / total
    return deviance, rank, n_strata, predicted, whitened


@njit(cache=True, nogil=True, error_model="numpy")
def _maximise(
    rows: np.ndarray,
    size: np.ndarray,
    psi: np.ndarray,
    n: int,
    fitted: np.ndarray,
    beta: np.ndarray,
    width: int,
    active: np.ndarray,
    factor: np.ndarray,
    step: np.ndarray,
    fit: float,
) -> float:
    """Climb from `beta`, whose quasi-likelihood is `fit`, by Newton's method; return the maximum."""
    for _ in range(_MOST_STEPS):
        usable = active.copy()
        _linearise(rows, size, psi, n, fitted, beta, width, usable, factor, step)
        _forward(factor, step, width, usable)
        gain, longest = 0.0, 0.0
        for column in range(width - 1, -1, -1):
            if usable[column]:
                gain += step[column] ** 2 / 2
                for later in range(column + 1, width):
                    step[column] -= factor[later, column] * step[later]
                step[column] /= factor[column, column]
                longest = max(longest, abs(step[column]))
        length, taken, trial = min(1.0, 4 / longest), 0.0, -np.inf
        while not trial >= fit - _TOLERANCE and length > 1e-9:
            for column in range(width):
                beta[column] += (length - taken) * step[column]
            trial, taken, length = -(beta[0] ** 2) / 2, length, length / 2
            for row in range(n):
                logit = 0.0
                for column in range(width):
                    logit += rows[row, column] * beta[column]
                odds_against = np.exp(-min(max(logit, -30.0), 30.0))
                fitted[row] = 1 / (1 + odds_against)
                trial += size[row] * (np.log(fitted[row]) - (1 - psi[row]) * min(max(logit, -30.0), 30.0))
        fit = trial if taken else fit
        if gain < _TOLERANCE:
            break
    return fit


@njit(cache=True, nogil=True, error_model="numpy")
def _linearise(
    rows: np.ndarray,
    size: np.ndarray,
    psi: np.ndarray,
    n: int,
    fitted: np.ndarray,
    beta: np.ndarray,
    width: int,
    active: np.ndarray,
    factor: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill in the gradient and the information's Cholesky factor. Columns that add nothing become inactive."""
    factor.fill(0)
    gradient.fill(0)
    factor[0, 0], gradient[0] = 1, -beta[0]
    for row in range(n):
        residual, information = size[row] * (psi[row] - fitted[row]), size[row] * fitted[row] * (1 - fitted[row])
        for column in range(width):
            value = rows[row, column]
            if value != 0:
                gradient[column] += residual * value
                for earlier in range(column + 1):
                    factor[column, earlier] += information * value * rows[row, earlier]
    for column in range(width):
        alone = factor[column, column]
        for other in range(column + 1):
            rest = factor[column, other]
            for earlier in range(other):
                rest -= factor[column, earlier] * factor[other, earlier]
            if other < column:
                factor[column, other] = rest / factor[other, other] if active[other] else 0
            else:
                active[column] &= rest > _ALIASED * alone
                factor[column, column] = np.sqrt(rest) if active[column] else 1


@njit(cache=True, nogil=True, error_model="numpy")
def _forward(factor: np.ndarray, vector: np.ndarray, width: int, active: np.ndarray) -> None:
    """Solve `factor @ x = vector` in place, over the active columns."""
    for column in range(width):
        for earlier in range(column):
            vector[column] -= factor[column, earlier] * vector[earlier]
        vector[column] = vector[column] / factor[column, column] if active[column] else 0
