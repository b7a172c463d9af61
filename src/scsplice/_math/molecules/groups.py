"""Read a comparison of groups off its fit."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from scsplice._math.molecules import intervals
from scsplice._math.molecules.regression import Design, Term, Tested
from scsplice._math.molecules.strata import Strata


class Outcome(NamedTuple):
    """A row per event. `delta_psi` is the first side of `pair` minus the second."""

    delta_psi: np.ndarray
    delta_low: np.ndarray
    delta_high: np.ndarray
    statistic: np.ndarray
    pval: np.ndarray
    pair: np.ndarray  # events x 2 sides; -1 where they cannot be compared
    psi: np.ndarray  # Of the pair
    psi_low: np.ndarray  # Its 95% interval
    psi_high: np.ndarray


def design(side: np.ndarray, null: tuple[Term, ...], n_sides: int) -> Design:
    """Set up a test of each stratum's side, which predicts each side's Psi."""
    return Design(null, ((Term(side),),), np.eye(n_sides)[:, : side.max() + 1])


def entering(strata: Strata, side: np.ndarray, enters: np.ndarray) -> Strata:
    """Keep the strata of the sides flagged in `enters` (events x sides), where there are two or more."""
    return strata.select((enters & (enters.sum(axis=1) > 1)[:, None])[strata.event(), side[strata.stratum]])


def outcome(tested: Tested, enters: np.ndarray, *, signed: bool) -> Outcome:
    """Give the test, and side 0 minus side 1 or else the highest minus the lowest, with its interval (equation 17)."""
    fit, n_sides, events = tested.fit, enters.sum(axis=1), np.arange(len(enters))[:, None]
    estimable = (n_sides > 1) & (fit.rank[:, 1] - fit.rank[:, 0] == n_sides - 1) & (tested.df > 0)
    highest, lowest = np.where(enters, fit.psi, -1).argmax(axis=1), np.where(enters, fit.psi, 2)[:, ::-1].argmin(axis=1)
    pair = np.array([[0, 1]]) if signed else np.column_stack([highest, enters.shape[1] - 1 - lowest])

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # In events that are not estimable
        whitened, psi = fit.whitened[events, pair], np.where(estimable[:, None], fit.psi[events, pair], np.nan)
        variance = (whitened**2).sum(axis=-1)
        # Covariates correlate the two predictions, so scale their variances to add up to that of the difference.
        inflation = ((whitened[:, 0] - whitened[:, 1]) ** 2).sum(axis=-1) / variance.sum(axis=1) * tested.dispersion
        # The highest and lowest group are picked from all pairs, which the interval must allow for.
        z = stdtrit(np.where(estimable, tested.df, np.nan), 1 - 0.05 / (n_sides * (n_sides - 1)))
        delta, low, high = intervals.difference(psi, 1 / (variance * inflation[:, None]), z)
        size = 1 / (variance.T * tested.dispersion).T
        bounds = intervals.wilson(psi, size, stdtrit(np.where(estimable, tested.df, np.nan), 0.975)[:, None])
        statistic, pval = tested.test()
    # An event that shows one isoform only has nothing to test, and would only dilute the FDR.
    varies = estimable & (np.abs(np.where(enters, fit.psi, 0).sum(axis=1) / np.maximum(n_sides, 1) - 0.5) < 0.5 - 1e-9)
    statistic, pval = np.where(varies, statistic, np.nan), np.where(varies, pval, np.nan)
    low = low if signed else np.maximum(low, 0)
    return Outcome(delta, low, high, statistic, pval, np.where(estimable[:, None], pair, -1), psi, *bounds)
