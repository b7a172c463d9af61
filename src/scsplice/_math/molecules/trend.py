"""Mean Psi along a numeric column, as a line and as a spline (equation 21 of docs/model.md)."""

from typing import NamedTuple

import numpy as np

from scsplice._math.molecules.regression import Design, Term, Tested

N_SEGMENTS = 6  # Each has its own dispersion.
_N_BINS, N_KNOTS = 8 * N_SEGMENTS, 5
_SUPPORTED_SIZE = 3
_LINE_SHARE = 0.85  # Of the error rate, so that a steady trend pays little for the bends


class Axis(NamedTuple):
    """Cells binned by place: the mean of their rank and their value, each scaled to run from 0 to 1.

    Ranks alone would squeeze a sparse end of the axis into one bend, and values alone would yield to outliers.
    """

    bin: np.ndarray  # For each cell
    place: np.ndarray  # For each bin
    value: np.ndarray  # For each bin, the mean of its cells

    def segment(self) -> np.ndarray:
        """Return each bin's segment."""
        return np.minimum(self.place * N_SEGMENTS, N_SEGMENTS - 1).astype(np.int32)


class Trend(NamedTuple):
    """A value per event."""

    score: np.ndarray
    delta_psi: np.ndarray
    statistic: np.ndarray
    pval: np.ndarray


def axis(values: np.ndarray) -> Axis:
    """Bin finite values, keeping equal values together."""
    _, distinct, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = ((np.cumsum(counts) - counts / 2) / len(values))[distinct]
    places = (ranks + (values - values.min()) / np.ptp(values)) / 2
    bins = distinct if len(counts) <= _N_BINS else np.unique((places * _N_BINS).astype(int), return_inverse=True)[1]
    return Axis(bins, *(np.bincount(bins, each) / np.bincount(bins) for each in (places, values)))


def design(along: Axis, bins: np.ndarray, null: tuple[Term, ...], n_knots: int) -> Design:
    """Nest three models for strata in `bins`: flat, a line, and a natural cubic spline."""
    from scipy.interpolate import CubicSpline

    bends = CubicSpline(np.linspace(0, 1, n_knots), np.eye(n_knots), bc_type="natural")(along.place)[:, 1:-1]
    profiles = np.column_stack([along.place - 0.5, bends])
    line, *curves = (Term(np.zeros_like(bins), values[bins]) for values in profiles.T)
    return Design(null, ((line,), tuple(curves)), profiles)


def curve(tested: Tested, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the spline (events x bins) and its sizes; NaN outside the `observed` bins, and where it is a guess."""
    inside = np.maximum.accumulate(observed, axis=1) & np.maximum.accumulate(observed[:, ::-1], axis=1)[:, ::-1]
    size = np.minimum(tested.fit.size(), 1e12) / np.reshape(tested.dispersion, (-1, 1))
    return np.where(inside & (size >= _SUPPORTED_SIZE), tested.fit.psi, np.nan), size


def outcome(tested: Tested, observed: np.ndarray) -> Trend:
    """Combine the line's test with the spline's by a weighted Simes rule."""
    (_, of_line), (statistic, of_spline) = tested.test(1), tested.test(2)
    pval = np.fmin(np.minimum(of_line / _LINE_SHARE, of_spline / (1 - _LINE_SHARE)), np.fmax(of_line, of_spline))
    psi, events = curve(tested, observed)[0], np.arange(len(pval))
    first, last = np.isnan(psi).argmin(axis=1), -1 - np.isnan(psi)[:, ::-1].argmin(axis=1)
    score = np.fmax.reduce(psi, axis=1) - np.fmin.reduce(psi, axis=1)
    pval = np.where(tested.fit.deviance[:, 0] > 1e-6, pval, np.nan)
    return Trend(score, psi[events, last] - psi[events, first], statistic, pval)
