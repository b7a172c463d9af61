"""Tests where animals or donors, not cells, are the units (equations 18 and 19 of docs/model.md).

Where each unit is one stratum, its scatter lowers the stratum's size. Where a unit has several, as with cell types
within a donor, they also share a random effect, and the test is against the scatter between units.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from scsplice._math.molecules import regression
from scsplice._math.molecules.regression import Design, Fit, Term, Tested
from scsplice._math.molecules.strata import Strata

_VARIANCES = np.r_[0, 0.002 * 2.0 ** np.arange(12)]  # On the logit scale
_FINE_VARIANCES = np.r_[0, np.geomspace(_VARIANCES[1], _VARIANCES[-1], 127)]
_PRIOR_DFS = 2 ** np.linspace(-1, 5, 49)
_FEWEST_EVENTS, _MOST_EVENTS, _MOST_PILOT_EVENTS = 30, 500, 3000
_LARGEST_RATIO = 5  # Of deviance to degrees of freedom, so that a few wild events do not set the variance of all
_LEAST_SAMPLING, _WITHIN_PRIOR_DF = 0.5, 8
_USUAL_PEARSON = 1.1  # Times the deviance
_TREND_PENALTY = 5.0  # So that a trait in which the informative events hardly differ gets no slope


class Scatter(NamedTuple):
    """How replicates scatter in the typical event: two variances of the logit, and the prior of the dispersions."""

    of_strata: float = 0.0
    of_units: float = 0.0
    log_scale: tuple[float, ...] = (0.0, 0.0, 0.0)  # Coefficients of `_traits`
    prior_df: float = 0.0

    def stored(self) -> dict[str, Any]:
        """Return the values under the names that files use."""
        return {"strata": self.of_strata, "units": self.of_units, "log_scale": self.log_scale, "df": self.prior_df}

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Scatter:
        """Read what `stored` returned."""
        return cls(stored["strata"], stored["units"], tuple(stored["log_scale"]), stored["df"])


class _Residual(NamedTuple):
    deviance: np.ndarray
    df: np.ndarray


def _variances(strata: Strata, design: Design, unit: np.ndarray | None) -> Scatter:
    """Estimate the scatter's variances from the events that show it."""
    last, of_units = design.last(), 0.0
    finest = last if unit is None else last.adjusted(Term(unit))
    sample = _sample(strata, _MOST_EVENTS)
    of_strata = _least_variance(lambda variance: _residual(regression.fit(_shrunk(sample, variance), finest)))
    if unit is not None:
        sample = _shrunk(_sample(strata, _MOST_EVENTS, unit), of_strata)
        within = _residual(regression.fit(sample, finest))
        of_units = _least_variance(
            lambda variance: _between(regression.fit(sample, _with_units(last, unit, variance)), within)
        )
    return Scatter(of_strata, of_units)


def mean_variance(strata: Strata, design: Design) -> float | None:
    """Return the variance of the logit between units of one stratum each, if enough events show it."""
    sample = _sample(strata, _MOST_PILOT_EVENTS)
    if np.count_nonzero(_residual(regression.fit(sample, design)).df) < _FEWEST_EVENTS:
        return None
    return _least_variance(
        lambda variance: _residual(regression.fit(_shrunk(sample, variance), design)), _FINE_VARIANCES
    )


def test(strata: Strata, design: Design, unit: np.ndarray | None, known: Scatter | None) -> tuple[Tested, Scatter]:
    """Test against the scatter between replicates, moderated across events as in limma (Smyth 2004).

    `unit` is each stratum's, unless each has its own. The scatter is estimated unless it is `known`.
    """
    scatter, units = known or _variances(strata, design, unit), strata if unit is None else strata.merged(unit)
    fit, (deviance, df), within = _fit(strata, design, unit, scatter)
    traits, sampling_share = _traits(units, scatter)
    if known is None:
        telling = _informative(units)
        log_scale, prior_df = _prior(_Residual(deviance[telling], df[telling]), traits[telling])
        scatter = scatter._replace(log_scale=log_scale, prior_df=prior_df)
    prior = np.exp(traits @ scatter.log_scale)
    dispersion = (prior * scatter.prior_df + deviance) / np.maximum(scatter.prior_df + df, 1)
    if unit is not None and _varies_within(design, unit):  # Units that happen to agree say nothing of such contrasts.
        dispersion = np.maximum(dispersion, (_WITHIN_PRIOR_DF + within.deviance) / (_WITHIN_PRIOR_DF + within.df))
    # Replicates cannot truly agree much better than their sampling allows.
    dispersion = np.maximum(dispersion, _LEAST_SAMPLING * sampling_share)
    return Tested(fit, np.where(df > 0, df + scatter.prior_df, 0), dispersion), scatter


def _traits(units: Strata, scatter: Scatter) -> tuple[np.ndarray, np.ndarray]:
    """Return what each event's dispersion may follow, and the share of sampling in its largest unit's variance."""
    largest, bernoulli = np.zeros(len(units.n_strata)), units.bernoulli()
    np.maximum.at(largest, units.event(), units.size)
    sampling_share = 1 / (1 + (scatter.of_strata + scatter.of_units) * bernoulli * largest)
    rarity = -np.log(4 * np.maximum(bernoulli, 0.01))
    return np.column_stack([np.ones(len(largest)), rarity, sampling_share]), sampling_share


def scattered(strata: Strata, design: Design, unit: np.ndarray | None, scatter: Scatter) -> tuple[Strata, Design]:
    """Return the regression that allows for the scatter (equation 18)."""
    return _shrunk(strata, scatter.of_strata), design if unit is None else _with_units(design, unit, scatter.of_units)


def _informative(units: Strata) -> np.ndarray:
    """Return the events whose typical unit has about one molecule of the rarer isoform, or more."""
    typical = np.exp(units.total(np.log(units.size)) / np.maximum(units.n_strata, 1))
    return np.flatnonzero(typical * units.bernoulli() > 1)


def _sample(strata: Strata, most: int, unit: np.ndarray | None = None) -> Strata:
    events = _informative(strata if unit is None else strata.merged(unit))
    return strata.of_events(events[:: len(events) // most + 1])


def excess(strata: Strata, design: Design) -> tuple[float, float]:
    """Return how many times more the strata stray from a model than sampling explains, and the standard error."""
    deviance, df = _residual(regression.fit(strata, design))
    ratio = np.minimum(deviance[df > 0] / df[df > 0], _LARGEST_RATIO)
    if len(ratio) < _FEWEST_EVENTS:
        return 1.0, np.inf
    return float(ratio.mean()), float(ratio.std() / np.sqrt(len(ratio)))


def _fit(strata: Strata, design: Design, unit: np.ndarray | None, scatter: Scatter) -> tuple[Fit, _Residual, _Residual]:
    """Return the fit, and its residuals between units and within them."""
    shrunk, with_units = scattered(strata, design, unit, scatter)
    fit = regression.fit(shrunk, with_units)
    if unit is None:
        # The deviance makes light of a few far outliers, such as the carriers of a rare variant.
        deviance, df = _residual(fit)
        skew = np.maximum(fit.pearson / np.maximum(_USUAL_PEARSON * deviance, 1), 1)
        return fit, _Residual(deviance * skew**2, df), _Residual(0 * deviance, 0 * df)
    within = _residual(regression.fit(shrunk, design.last().adjusted(Term(unit))))
    return fit, _between(fit, within), within


def _varies_within(design: Design, unit: np.ndarray) -> bool:
    tested = [each for term in design.added[0] for each in (term.level, term.value * np.ones(len(unit)))]
    return len(np.unique(np.column_stack([unit, *tested]), axis=0)) > unit.max() + 1


def _shrunk(strata: Strata, variance: float) -> Strata:
    return strata._replace(size=strata.size / (1 + variance * strata.bernoulli()[strata.event()] * strata.size))


def _with_units(design: Design, unit: np.ndarray, variance: float) -> Design:
    return design.adjusted(Term(unit, np.sqrt(variance), is_random=True))


def _residual(fit: Fit) -> _Residual:
    return _Residual(fit.deviance[:, -1], fit.n_strata - fit.rank[:, -1])


def _between(fit: Fit, within: _Residual) -> _Residual:
    """Return the part of a fit's residual that a free mean for each unit would remove."""
    deviance, df = _residual(fit)
    return _Residual(np.maximum(deviance - within.deviance, 0), df - within.df)


def _least_variance(residual_with: Callable[[float], _Residual], grid: np.ndarray = _VARIANCES) -> float:
    """Return the least variance at which the deviances add up to no more than their degrees of freedom."""
    low, high = 0, len(grid) - 1
    while low < high:
        middle = (low + high) // 2
        deviance, df = residual_with(grid[middle])
        low, high = (low, middle) if np.minimum(deviance, _LARGEST_RATIO * df).sum() <= df.sum() else (middle + 1, high)
    return float(grid[low])


def _prior(residual: _Residual, traits: np.ndarray) -> tuple[tuple[float, ...], float]:
    """Return the `log_scale` and degrees of freedom of the dispersions' prior, from the moments of their logarithms."""
    deviance, df = residual
    usable = (df > 0) & (deviance > 1e-6)
    if usable.sum() < _FEWEST_EVENTS:
        return Scatter().log_scale, 0.0
    half, traits = df[usable] / 2, traits[usable]
    logs = np.log(deviance[usable] / df[usable]) - digamma(half) + np.log(half)
    penalty = np.diag([0, _TREND_PENALTY, _TREND_PENALTY])
    log_scale = np.linalg.solve(traits.T @ traits + penalty, traits.T @ logs)
    surplus = (logs - traits @ log_scale).var(ddof=1) - polygamma(1, half).mean()
    prior_df = _PRIOR_DFS[np.abs(polygamma(1, _PRIOR_DFS / 2) - surplus).argmin()]
    log_scale[0] += digamma(prior_df / 2) - np.log(prior_df / 2)
    return tuple(log_scale.tolist()), float(prior_df)
