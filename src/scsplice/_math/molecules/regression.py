"""Logistic regression of mean Psi, one event at a time, on strata of cells that share a row of the design.

Models are compared by quasi-likelihood ratio. Unlike a score or Wald statistic, it keeps its tails when Psi is
near 0 or 1 and a group is small.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy.special import fdtrc

from scsplice._core.block import Block
from scsplice._math.molecules.weights import Levels, Weighted

_TOLERANCE, _MOST_STEPS, _ALIASED = 1e-3, 40, 1e-9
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
    n_rows, width = len(design.matrix), design.matrix.shape[1] + 1
    shapes: tuple[Any, ...] = ((n_rows, width), n_rows, n_rows, n_rows, width, width, (width, width))
    room = _Event._make([*map(np.empty, shapes), np.empty(width, bool)])
    return Fit(*_fit_all(strata._replace(size=size, shielded=bias), design, room))


@njit(cache=True, nogil=True)
def _stratum_sums(block: Block, weighted: Weighted, stratum: np.ndarray, n_strata: int) -> tuple[np.ndarray, ...]:
    most = min(len(block.cells), len(block.events) * n_strata)
    indptr, found = np.zeros(len(block.indptr), np.int64), np.empty(most, np.int64)
    weight, weighted_psi, place, n = np.zeros(most), np.zeros(most), np.full(n_strata, -1), 0
    for event in range(len(block.events)):
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            own = stratum[np.uint32(block.cells[entry])]
            if place[own] < indptr[event]:
                place[own], found[n] = n, own
                n += 1
            weight[place[own]] += weighted.weight[entry]
            weighted_psi[place[own]] += weighted.weighted_psi[entry]
        indptr[event + 1] = n
    return indptr, found[:n], weight[:n], weighted_psi[:n]


class _Event(NamedTuple):
    """Room for one event's regression. Column 0 of `rows` is the scaled bias, whose coefficient is standard normal."""

    rows: np.ndarray
    size: np.ndarray
    psi: np.ndarray
    fitted: np.ndarray
    beta: np.ndarray
    vector: np.ndarray
    factor: np.ndarray  # Of the information, by Cholesky; the diagonal holds reciprocals, and 0 for idle columns
    active: np.ndarray


@njit(cache=True, nogil=True, error_model="numpy")
def _fit_all(strata: Strata, design: Design, room: _Event) -> tuple[np.ndarray, ...]:
    n_events, n_profiles, width, tested = (
        len(strata.indptr) - 1,
        len(design.profiles),
        len(room.beta),
        design.stops[0] + 1,
    )
    deviance, rank = np.zeros((n_events, len(design.stops))), np.zeros((n_events, len(design.stops)), np.int64)
    n_strata, predicted = np.zeros(n_events, np.int64), np.full((n_events, n_profiles), np.nan)
    whitened, centre = np.zeros((n_events, n_profiles, width)), np.empty(width)
    rows, size, psi, fitted, beta, vector, _, active = room
    for event in range(n_events):
        n, total, mean, saturated = 0, 0.0, 0.0, 0.0
        for column in range(width):
            centre[column], beta[column], active[column] = 0, 0, True
        for entry in range(strata.indptr[event], strata.indptr[event + 1]):
            if strata.size[entry] > 0:
                size[n], psi[n] = strata.size[entry], strata.psi[entry]
                for column in range(width):
                    value = design.matrix[strata.stratum[entry], column - 1] if column else strata.shielded[entry]
                    rows[n, column] = value
                    centre[column] += size[n] * value
                if 0 < psi[n] < 1:
                    saturated += size[n] * (psi[n] * np.log(psi[n]) + (1 - psi[n]) * np.log(1 - psi[n]))
                total, mean, n = total + size[n], mean + size[n] * psi[n], n + 1
        n_strata[event] = n
        if n == 0:
            continue
        mean = min(max(mean / total, 1e-12), 1 - 1e-12)

        # At the overall mean, find the columns that this event can estimate, and each prediction's precision.
        for row in range(n):
            fitted[row] = mean
        beta[1], deviation = np.log(mean / (1 - mean)), np.sqrt(mean * (1 - mean))
        _linearise(room, n, width)
        for column in range(width):
            active[column] = room.factor[column, column] > 0
        for profile in range(n_profiles):
            for column in range(width):
                at_profile = design.profiles[profile, column - tested] if column >= tested else centre[column] / total
                vector[column] = at_profile * deviation
            _forward(room, width)
            for column in range(width):
                whitened[event, profile, column] = vector[column]

        fit = total * (mean * beta[1] + np.log(1 - mean))
        for model in range(len(design.stops)):
            fit = _maximise(room, n, design.stops[model] + 1, fit)
            deviance[event, model] = 2 * (saturated - fit)
            for column in range(1, design.stops[model] + 1):
                rank[event, model] += active[column]

        for row in range(n):
            logit = 0.0
            for column in range(tested):
                logit += rows[row, column] * beta[column]
            fitted[row] = np.exp(-logit)
        for profile in range(n_profiles):
            shift, included = 0.0, 0.0
            for column in range(tested, width):
                shift += design.profiles[profile, column - tested] * beta[column]
            odds_factor = np.exp(-shift)
            for row in range(n):
                included += size[row] / (1 + fitted[row] * odds_factor)
            predicted[event, profile] = included / total
    return deviance, rank, n_strata, predicted, whitened


# These helpers allocate nothing, and counting references to their arrays would cost more than their work.
_helper = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)


@_helper
def _maximise(room: _Event, n: int, width: int, fit: float) -> float:
    """Climb from `beta`, whose quasi-likelihood is `fit`, by Newton's method; return the maximum."""
    rows, size, psi, fitted, beta, step, factor, _active = room
    stride = 1.0
    for _ in range(_MOST_STEPS):
        _linearise(room, n, width)
        _forward(room, width)
        gain, longest = 0.0, 0.0
        for column in range(width - 1, -1, -1):
            gain += step[column] ** 2 / 2
            for later in range(column + 1, width):
                step[column] -= factor[later, column] * step[later]
            step[column] *= factor[column, column]
            longest = max(longest, abs(step[column]))
        length, taken, trial = min(stride, 5 / longest), 0.0, -np.inf
        while not trial >= fit - 1e-7 and length > 1e-9:
            for column in range(width):
                beta[column] += (length - taken) * step[column]
            trial, taken, length = -(beta[0] ** 2) / 2, length, length / 2
            for row in range(n):
                logit = 0.0
                for column in range(width):
                    logit += rows[row, column] * beta[column]
                logit = min(max(logit, -30.0), 30.0)
                fitted[row] = 1 / (1 + np.exp(-logit))
                trial += size[row] * (np.log(fitted[row]) - (1 - psi[row]) * logit)
        # Towards a mean of exactly 0 or 1, a step gains a quarter more than expected, and should be far longer.
        stride = 4.0 if abs((trial - fit) / gain - 1.264) < 0.03 else 1.0
        fit = trial if taken else fit
        if gain < _TOLERANCE:
            break
    return fit


@_helper
def _linearise(room: _Event, n: int, width: int) -> None:
    """Put the gradient in `vector`, and factor the information. A column that adds nothing to earlier ones idles."""
    rows, size, psi, fitted, beta, gradient, factor, active = room
    for column in range(width):
        gradient[column] = 0
        for earlier in range(column + 1):
            factor[column, earlier] = 0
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
                factor[column, other] = rest * factor[other, other]
            else:
                factor[column, column] = 1 / np.sqrt(rest) if active[column] and rest > _ALIASED * alone else 0


@_helper
def _forward(room: _Event, width: int) -> None:
    """Solve `factor @ x = vector` in place."""
    for column in range(width):
        rest = room.vector[column]
        for earlier in range(column):
            rest -= room.factor[column, earlier] * room.vector[earlier]
        room.vector[column] = rest * room.factor[column, column]
