"""Tests of mean Psi between groups of cells."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from scsplice._math.molecules import intervals, regression
from scsplice._math.molecules.regression import Design, Fit, Strata


class Comparison(NamedTuple):
    """Which side each stratum is on (-1 for neither), and the design that tests the sides."""

    side: np.ndarray
    design: Design
    signed: bool  # Report side 0 minus side 1, rather than the highest minus the lowest

    @property
    def n_sides(self) -> int:
        """Return the number of sides."""
        return len(self.design.profiles)


class Outcome(NamedTuple):
    """A value per event."""

    delta_psi: np.ndarray
    delta_low: np.ndarray
    delta_high: np.ndarray
    statistic: np.ndarray
    pval: np.ndarray
    n_cells: np.ndarray


def comparison(side: np.ndarray, n_sides: int, covariates: np.ndarray, *, signed: bool) -> Comparison:
    """Set up a test of the sides, given strata x columns `covariates`."""
    matrix = np.column_stack([np.ones(len(side)), covariates, side[:, None] == np.arange(n_sides)])
    stops = np.array([matrix.shape[1] - n_sides, matrix.shape[1]])
    return Comparison(side, Design(np.ascontiguousarray(matrix), stops, np.eye(n_sides)), signed)


def fit_sides(strata: Strata, compared: Comparison, enters: np.ndarray, isoform_bias: float) -> Fit:
    """Fit each event on the sides flagged in `enters` (events x sides)."""
    event, side = np.repeat(np.arange(len(enters)), np.diff(strata.indptr)), compared.side[strata.stratum]
    return regression.fit(strata, compared.design, isoform_bias, use=enters[event, side] & (side >= 0))


def outcome(
    fit: Fit, n_cells: np.ndarray, enters: np.ndarray, signed: bool, df: np.ndarray, dispersion: np.ndarray | float = 1
) -> Outcome:
    """Read the test and the difference off a fit. `n_cells` and `enters` are events x sides."""
    n_sides, events = enters.sum(axis=1), np.arange(len(enters))[:, None]
    estimable = (n_sides > 1) & (fit.rank[:, 1] - fit.rank[:, 0] == n_sides - 1) & (df > 0)
    highest, lowest = np.where(enters, fit.psi, -1).argmax(axis=1), np.where(enters, fit.psi, 2)[:, ::-1].argmin(axis=1)
    pair = np.array([[0, 1]]) if signed else np.column_stack([highest, enters.shape[1] - 1 - lowest])

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # In events that are not estimable
        whitened = fit.whitened[events, pair]
        variance = (whitened**2).sum(axis=-1)
        # Covariates correlate the two predictions, so scale their variances to add up to that of the difference.
        inflation = ((whitened[:, 0] - whitened[:, 1]) ** 2).sum(axis=-1) / variance.sum(axis=1) * dispersion
        # The highest and lowest group are picked from all pairs, which the interval must allow for.
        z = stdtrit(df, 1 - 0.05 / (n_sides * (n_sides - 1)))
        delta = intervals.difference(fit.psi[events, pair], 1 / (variance * inflation[:, None]), z)
        statistic, pval = fit.test(1, df, dispersion)
    # An event that shows one isoform only has nothing to test, and would only dilute the FDR.
    varies = np.abs(np.where(enters, fit.psi, 0).sum(axis=1) / np.maximum(n_sides, 1) - 0.5) < 0.5 - 1e-9
    return Outcome(
        *(np.where(estimable, values, np.nan) for values in delta),
        *(np.where(estimable & varies, values, np.nan) for values in (statistic, pval)),
        n_cells=(n_cells * enters).sum(axis=1),
    )  # type: ignore[misc]


def compare(
    strata: Strata, compared: Comparison, n_cells: np.ndarray, df: np.ndarray, *, min_cells: int, isoform_bias: float
) -> Outcome:
    """Test with cells as the units. `n_cells` is events x sides, and `df` that of each event's dispersion."""
    enters = n_cells >= max(min_cells, 1)
    return outcome(fit_sides(strata, compared, enters, isoform_bias), n_cells, enters, compared.signed, df)
