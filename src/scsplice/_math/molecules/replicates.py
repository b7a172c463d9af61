"""Tests between groups where animals or donors, not cells, are the units."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from scsplice._math.molecules import groups, regression
from scsplice._math.molecules.groups import Comparison, Outcome
from scsplice._math.molecules.regression import Fit

_DONOR_VARIANCES = np.r_[0, 0.002 * 2.0 ** np.arange(12)]  # On the logit scale
_PRIOR_DFS = 2 ** np.linspace(-1, 5, 49)
_FEWEST_EVENTS, _MOST_EVENTS = 30, 500


class Units(NamedTuple):
    """Events x units, where a unit is one replicate's cells on one side."""

    n_cells: np.ndarray
    psi: np.ndarray
    size: np.ndarray
    shielded: np.ndarray

    def merged(self, unit: np.ndarray) -> "Units":
        """Pool columns into the units given, leaving out those marked -1."""
        member = (unit[:, None] == np.arange(unit.max() + 1)).astype(float)
        size = self.size @ member
        psi, shielded = (
            np.nan_to_num(self.size * values) @ member / np.maximum(size, 1e-300)
            for values in (self.psi, self.shielded)
        )
        return Units((self.n_cells @ member).astype(np.int64), np.clip(psi, 0, 1), size, shielded)


def compare(units: Units, compared: Comparison, *, min_cells: int, isoform_bias: float) -> Outcome:
    """Test against the scatter between replicates, moderated across events as in limma (Smyth 2004)."""
    on_side = (compared.side[:, None] == np.arange(compared.n_sides)).astype(np.int64)
    n_cells = units.n_cells @ on_side
    enters = (n_cells >= min_cells) & ((units.n_cells > 0) @ on_side > 1)
    mean = (units.size * units.psi).sum(axis=1) / np.maximum(units.size.sum(axis=1), 1e-300)
    bernoulli = (mean * (1 - mean))[:, None]

    def fit_with(donor_variance: float, events: np.ndarray | slice) -> tuple[Fit, np.ndarray]:
        size = units.size[events] / (1 + donor_variance * bernoulli[events] * units.size[events])
        strata = regression.strata_of_levels(size, units.psi[events], units.shielded[events])
        fit = groups.fit_sides(strata, compared, enters[events], isoform_bias)
        return fit, fit.n_strata - fit.rank[:, 1]

    # Only events with a few molecules of each isoform per unit show how much replicates differ.
    informative = np.flatnonzero((np.median(units.size * bernoulli, axis=1) > 1) & (enters.sum(axis=1) > 1))
    sample = informative[:: len(informative) // _MOST_EVENTS + 1]
    for donor_variance in _DONOR_VARIANCES:
        fit, df = fit_with(donor_variance, sample)
        if np.minimum(fit.deviance[:, 1], 5 * df).sum() <= df.sum():
            break

    fit, df = fit_with(donor_variance, slice(None))
    prior, prior_df = _prior(fit.deviance[informative, 1], df[informative])
    dispersion = (prior * prior_df + fit.deviance[:, 1]) / np.maximum(prior_df + df, 1)
    # Replicates cannot truly agree better than their sampling allows.
    floor = 1 / (1 + donor_variance * (bernoulli * units.size).max(axis=1))
    total_df = np.where(df > 0, df + prior_df, 0)
    return groups.outcome(fit, n_cells, enters, compared.signed, total_df, np.maximum(dispersion, floor / 2))


def _prior(deviance: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """Return the scale and degrees of freedom of the dispersions' prior, from the moments of their logarithms."""
    usable = (df > 0) & (deviance > 1e-6)
    if usable.sum() < _FEWEST_EVENTS:
        return 1.0, 0.0
    half = df[usable] / 2
    logs = np.log(deviance[usable] / df[usable]) - digamma(half) + np.log(half)
    excess = logs.var(ddof=1) - polygamma(1, half).mean()
    prior_df = _PRIOR_DFS[np.abs(polygamma(1, _PRIOR_DFS / 2) - excess).argmin()]
    return float(np.exp(logs.mean() + digamma(prior_df / 2) - np.log(prior_df / 2))), float(prior_df)
