"""The chance that a test of two groups finds a shift of Psi (equation 27 of docs/model.md)."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, fdtri, ncfdtr, rel_entr

_MARGIN = 0.02  # Both groups' Psi stay this far from 0 and 1.
_PRIOR_DF = 16  # What other events typically add to a dispersion's degrees of freedom
_LARGEST_NONCENTRALITY = 1e4
_THRESHOLDS = np.geomspace(1e-6, 1, 25)


class Pilot(NamedTuple):
    """A value per event."""

    psi: np.ndarray
    size: np.ndarray  # Independent draws per cell, observed or not
    seen: np.ndarray  # The share of cells in which it is observed


class Outlook(NamedTuple):
    """For each event: its statistic's distribution if Psi is shifted, and its chance of being tested at all."""

    noncentrality: np.ndarray
    df: np.ndarray
    tested: np.ndarray

    def power(self, level: float) -> float:
        """Return the share of shifted events with a p-value under `level`."""
        missed = ncfdtr(1, self.df, self.noncentrality, fdtri(1, self.df, 1 - level))
        return float(np.mean(self.tested * (1 - np.nan_to_num(missed))))

    def power_at_fdr(self, fdr: float, changed_share: float) -> float:
        """Return the share that Benjamini-Hochberg finds: that at the level which is `fdr` times the share of hits."""
        levels = fdr * _THRESHOLDS
        powers, tested = np.array([self.power(level) for level in levels]), max(self.tested.mean(), 1e-12)
        room = np.log(fdr * (changed_share * powers / tested / levels + 1 - changed_share) + 1e-300)
        return float(np.interp(0, np.maximum.accumulate(room[::-1]), powers[::-1], right=0))


def outlook(pilot: Pilot, shift: float, n_cells: int, n_donors: int, variance: float, min_cells: int) -> Outlook:
    """Plan for `n_cells` and `n_donors` in each group, whose logits have this `variance`. 0 donors tests cells."""
    reach = max(0.5 - shift / 2 - _MARGIN, 0)
    centre = np.clip(pilot.psi, 0.5 - reach, 0.5 + reach)
    size, df = pilot.size * n_cells, np.maximum(2 * pilot.seen * n_cells - 2, 1)
    if n_donors:
        size = size / (1 + variance * centre * (1 - centre) * size / n_donors)
        df = np.full(len(size), 2.0 * n_donors - 2 + _PRIOR_DF)
    sides = centre + np.array([[-shift], [shift]]) / 2
    deviance = 2 * size * (rel_entr(sides, centre) + rel_entr(1 - sides, 1 - centre)).sum(axis=0)
    tested = bdtrc(min(min_cells - 1, n_cells), n_cells, pilot.seen) ** 2
    return Outlook(np.minimum(deviance, _LARGEST_NONCENTRALITY), df, tested)
