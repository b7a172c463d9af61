"""Logistic regression of mean Psi on strata, one event at a time (equations 15 and 16 of docs/model.md).

Models are compared by quasi-likelihood ratio. Unlike a score or Wald statistic, it keeps its tails when Psi is
near 0 or 1 and a group is small.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import fdtrc

from scsplice._math.molecules.strata import Strata

_TOLERANCE, _MOST_STEPS, _ALIASED = 1e-3, 40, 1e-9
_LONGEST_STEP, _LARGEST_LOGIT = 5.0, 30.0
# Towards a mean of exactly 0 or 1, a step gains 2 (1 - 1/e) times what Newton expects, and should be far longer.
_GAIN_AT_EDGE, _STRIDE_AT_EDGE = 1.264, 4.0
_SQUEEZE = 0.05
_CORRECTED_UP_TO = 4.0  # Few molecules inflate the bulk of the statistic, but not its far tail.


class Term(NamedTuple):
    """Coefficients of which each stratum takes one, its `level`, multiplied by its `value`."""

    level: np.ndarray
    value: np.ndarray | float = 1.0
    mean: int = -1  # The column of `Strata.means` that multiplies the value too, if any
    is_random: bool = False  # The coefficients are standard normal, so `value` is the effect's standard deviation.

    @property
    def width(self) -> int:
        """Return the number of coefficients."""
        return int(self.level.max()) + 1


class Design(NamedTuple):
    """Nested models. The first has the `null` terms, which must span a constant; each later one adds some terms."""

    null: tuple[Term, ...]
    added: tuple[tuple[Term, ...], ...]
    profiles: np.ndarray  # Points at which to predict Psi x coefficients of the added terms

    def adjusted(self, *terms: Term) -> Design:
        """Add terms to all models."""
        return self._replace(null=(*terms, *self.null))

    def last(self) -> Design:
        """Return the last model alone."""
        return Design((*self.null, *chain(*self.added)), (), np.empty((0, 0)))


class Fit(NamedTuple):
    """A row per event."""

    deviance: np.ndarray  # events x models, with the random effects' penalty
    rank: np.ndarray  # events x models: the fixed coefficients that can be estimated
    n_strata: np.ndarray
    pearson: np.ndarray  # The last model's chi-squared
    psi: np.ndarray  # events x profiles: the last model's mean, were all cells at that profile
    whitened: np.ndarray  # events x profiles x coefficients: squared lengths are variances over Psi (1 - Psi)

    def size(self) -> np.ndarray:
        """Return the independent draws that each prediction is worth."""
        return 1 / np.maximum(np.einsum("epc,epc->ep", self.whitened, self.whitened), 1e-300)


class Tested(NamedTuple):
    """A fit, with each event's dispersion and the degrees of freedom behind it."""

    fit: Fit
    df: np.ndarray
    dispersion: np.ndarray | float = 1.0
    correction: np.ndarray | float = 1.0  # For few molecules

    def test(self, model: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the F statistic and p-value of a model against the first (equation 16)."""
        added = self.fit.rank[:, model] - self.fit.rank[:, 0]
        added = np.where((added > 0) & (self.df > 0), added, np.nan)
        statistic = np.maximum(self.fit.deviance[:, 0] - self.fit.deviance[:, model], 0) / added / self.dispersion
        statistic -= (1 - 1 / self.correction) * np.minimum(statistic, _CORRECTED_UP_TO)
        return statistic, np.maximum(fdtrc(added, self.df, statistic), np.finfo(float).tiny)


class _Matrix(NamedTuple):
    """A design as the kernel takes it: a sparse matrix with one entry for each stratum and term."""

    column: np.ndarray  # strata x terms
    value: np.ndarray  # strata x terms
    mean: np.ndarray  # For each term
    penalty: np.ndarray  # For each column
    n_terms: np.ndarray  # For each model
    n_columns: np.ndarray  # For each model
    profiles: np.ndarray


def fit(strata: Strata, design: Design) -> Fit:
    """Maximise each model's penalised quasi-likelihood (equation 15)."""
    # With the widest term first, its block of the information is diagonal and costs nothing to factor.
    terms = [*sorted(design.null, key=lambda term: -term.width), *chain(*design.added)]
    widths = [term.width for term in terms]
    starts, n_terms = np.cumsum([0, *widths]), np.cumsum([len(design.null), *map(len, design.added)])
    matrix = _Matrix(
        column=np.column_stack([term.level + starts[at] for at, term in enumerate(terms)]).astype(np.uint32),
        value=np.column_stack([term.value * np.ones(len(term.level)) for term in terms]),
        mean=np.array([term.mean for term in terms]),
        penalty=np.repeat([float(term.is_random) for term in terms], widths),
        n_terms=n_terms,
        n_columns=starts[n_terms],
        profiles=np.ascontiguousarray(design.profiles, float),
    )
    return Fit(*_fit_all(strata, matrix))


def fit_linear(strata: Strata, design: Design) -> Fit:
    """Fit models that are additive in Psi, not in its logit, for their deviances alone.

    Psi is squeezed towards one half, where the logit is straight, and the sizes grow to keep each mean's precision.
    """
    steadied = (strata.size * strata.psi + 1) / (strata.size + 2)
    slope = 4 * _SQUEEZE * steadied * (1 - steadied)  # Of the new logit against the old, by which random effects shrink
    means, null = [strata.means], []
    for term in design.null:
        if term.is_random:
            means.append(slope * (strata.means[:, term.mean] if term.mean >= 0 else 1))
        null.append(term._replace(mean=strata.means.shape[1] + len(means) - 2) if term.is_random else term)
    psi, size = 0.5 + _SQUEEZE * (strata.psi - 0.5), strata.size / (_SQUEEZE * slope)
    return fit(strata._replace(psi=psi, size=size, means=np.column_stack(means)), design._replace(null=tuple(null)))


@njit(cache=True, nogil=True, error_model="numpy")
def _fit_all(strata: Strata, matrix: _Matrix) -> tuple[np.ndarray, ...]:
    """The steps are inner functions, which numba inlines: passing so many arrays would cost more than their work."""
    n_events, n_models, n_profiles = len(strata.n_strata), len(matrix.n_terms), len(matrix.profiles)
    (n_possible, all_terms), all_columns, null_columns = matrix.column.shape, len(matrix.penalty), matrix.n_columns[0]
    deviance, rank = np.zeros((n_events, n_models)), np.zeros((n_events, n_models), np.int64)
    n_strata, predicted = np.zeros(n_events, np.int64), np.full((n_events, n_profiles), np.nan)
    whitened, pearson, penalty = np.zeros((n_events, n_profiles, all_columns)), np.zeros(n_events), matrix.penalty

    # One event's regression. Its coefficients are added to the logit of its overall mean.
    column, value = np.empty((n_possible, all_terms), np.uint32), np.empty((n_possible, all_terms))
    size, psi, fitted = np.empty(n_possible), np.empty(n_possible), np.empty(n_possible)
    beta, vector, centre = np.empty(all_columns), np.empty(all_columns), np.empty(all_columns)
    factor = np.empty((all_columns, all_columns))  # Cholesky's upper one; the diagonal holds reciprocals, or 0 if idle
    alone, active = np.empty(all_columns), np.empty(all_columns, np.bool_)

    def linearise(n: int, n_terms: int, width: int) -> None:
        """Put the gradient in `vector`, and factor the information. A column that adds nothing idles."""
        for own in range(width):
            for later in range(own, width):
                factor[own, later] = 0
            factor[own, own], vector[own] = penalty[own], -penalty[own] * beta[own]
        for row in range(n):
            residual, information = size[row] * (psi[row] - fitted[row]), size[row] * fitted[row] * (1 - fitted[row])
            for term in range(n_terms):
                at, weighed = column[row, term], information * value[row, term]
                vector[at] += residual * value[row, term]
                for earlier in range(term + 1):
                    factor[column[row, earlier], at] += weighed * value[row, earlier]
        for own in range(width):
            alone[own] = factor[own, own]
        for own in range(width):
            adds = active[own] and factor[own, own] > _ALIASED * alone[own]
            factor[own, own] = 1 / np.sqrt(factor[own, own]) if adds else 0.0
            for later in range(own + 1, width):
                factor[own, later] *= factor[own, own]
            for later in range(own + 1, width):
                if factor[own, later] != 0:
                    for last in range(later, width):
                        factor[later, last] -= factor[own, later] * factor[own, last]

    def whiten(width: int) -> None:
        """Solve `factor.T @ x = vector` in place."""
        for own in range(width):
            vector[own] *= factor[own, own]
            if vector[own] != 0:
                for later in range(own + 1, width):
                    vector[later] -= factor[own, later] * vector[own]

    def effect(row: int, n_terms: int) -> float:
        total = 0.0
        for term in range(n_terms):
            total += value[row, term] * beta[column[row, term]]
        return total

    def maximise(n: int, n_terms: int, width: int, offset: float, height: float) -> float:
        """Climb from `beta`, whose quasi-likelihood is `height`, by Newton's method; return the maximum."""
        stride = 1.0
        for _ in range(_MOST_STEPS):
            linearise(n, n_terms, width)
            whiten(width)
            gain, longest = 0.0, 0.0
            for own in range(width - 1, -1, -1):
                gain += vector[own] ** 2 / 2
                for later in range(own + 1, width):
                    vector[own] -= factor[own, later] * vector[later]
                vector[own] *= factor[own, own]
                longest = max(longest, abs(vector[own]))
            length, taken, trial = min(stride, _LONGEST_STEP / longest), 0.0, -np.inf
            while not trial >= height - 1e-7 and length > 1e-9:
                trial = 0.0
                for own in range(width):
                    beta[own] += (length - taken) * vector[own]
                    trial -= penalty[own] * beta[own] ** 2 / 2
                taken, length = length, length / 2
                for row in range(n):
                    logit = min(max(offset + effect(row, n_terms), -_LARGEST_LOGIT), _LARGEST_LOGIT)
                    fitted[row] = 1 / (1 + np.exp(-logit))
                    trial += size[row] * (np.log(fitted[row]) - (1 - psi[row]) * logit)
            stride = _STRIDE_AT_EDGE if abs((trial - height) / gain - _GAIN_AT_EDGE) < 0.03 else 1.0
            height = trial if taken else height
            if gain < _TOLERANCE:
                break
        return height

    stop = 0
    for event in range(n_events):
        start, stop, n = stop, stop + strata.n_strata[event], strata.n_strata[event]
        n_strata[event] = n
        if n == 0:
            continue
        total, mean, saturated = 0.0, 0.0, 0.0
        for own in range(all_columns):
            centre[own], beta[own], active[own] = 0, 0, True
        for row in range(n):
            size[row], psi[row], stratum = (
                strata.size[start + row],
                strata.psi[start + row],
                strata.stratum[start + row],
            )
            for term in range(all_terms):
                times = strata.means[start + row, matrix.mean[term]] if matrix.mean[term] >= 0 else 1.0
                column[row, term], value[row, term] = matrix.column[stratum, term], matrix.value[stratum, term] * times
                centre[column[row, term]] += size[row] * value[row, term]
            if 0 < psi[row] < 1:
                saturated += size[row] * (psi[row] * np.log(psi[row]) + (1 - psi[row]) * np.log(1 - psi[row]))
            total, mean = total + size[row], mean + size[row] * psi[row]
        mean = min(max(mean / total, 1e-12), 1 - 1e-12)
        offset, deviation = np.log(mean / (1 - mean)), np.sqrt(mean * (1 - mean))

        # At the overall mean, find the columns that this event can estimate, and each prediction's precision.
        for row in range(n):
            fitted[row] = mean
        linearise(n, all_terms, all_columns)
        for own in range(all_columns):
            active[own] = factor[own, own] > 0
        for profile in range(n_profiles):
            for own in range(all_columns):
                at_profile = (
                    matrix.profiles[profile, own - null_columns] if own >= null_columns else centre[own] / total
                )
                vector[own] = at_profile * deviation
            whiten(all_columns)
            for own in range(all_columns):
                whitened[event, profile, own] = vector[own]

        height = total * (mean * offset + np.log(1 - mean))
        for model in range(n_models):
            height = maximise(n, matrix.n_terms[model], matrix.n_columns[model], offset, height)
            deviance[event, model] = 2 * (saturated - height)
            for own in range(matrix.n_columns[model]):
                rank[event, model] += active[own] and penalty[own] == 0

        for row in range(n):
            pearson[event] += size[row] * (psi[row] - fitted[row]) ** 2 / (fitted[row] * (1 - fitted[row]))
        for row in range(n if n_profiles else 0):
            fitted[row] = np.exp(-offset - effect(row, matrix.n_terms[0]))
        for profile in range(n_profiles):
            shift, included = 0.0, 0.0
            for own in range(null_columns, all_columns):
                shift += matrix.profiles[profile, own - null_columns] * beta[own]
            odds_factor = np.exp(-shift)
            for row in range(n):
                included += size[row] / (1 + fitted[row] * odds_factor)
            predicted[event, profile] = included / total
    return deviance, rank, n_strata, pearson, predicted, whitened
