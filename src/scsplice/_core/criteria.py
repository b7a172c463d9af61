"""When an observation counts as binary, and an event as intermediate, common or testable."""

import numpy as np

from scsplice._core.messages import check_range

# A share or Psi that lies exactly on a limit must pass, however the limit was rounded.
_SLACK = 1e-12


def is_intermediate(mean_psi: np.ndarray, margin: float) -> np.ndarray:
    """Tell where `margin` <= mean Psi <= 1 - `margin`."""
    check_range("intermediate", margin, 0, 0.5)
    return (mean_psi >= margin) & (mean_psi <= 1 - margin)


def is_common(n_observed: np.ndarray, n_cells: np.ndarray | int, min_share: float) -> np.ndarray:
    """Tell where at least `min_share` of the cells are observed."""
    check_range("min_share", min_share, 0, 1)
    return n_observed >= (min_share - _SLACK) * n_cells


def binary_limits(tolerance: float) -> tuple[float, float]:
    """Return the Psi up to which, and that from which, an observation counts as binary."""
    check_range("tolerance", tolerance, 0, 0.49)
    slack = _SLACK if tolerance else 0.0
    return tolerance + slack, 1 - tolerance - slack


def is_testable(n_cells: np.ndarray, n_skipping: np.ndarray, n_including: np.ndarray, min_cells: int) -> np.ndarray:
    """Flag the events observed in enough cells, of which not all have Psi 0, nor all Psi 1."""
    return (n_cells >= min_cells) & (np.maximum(n_skipping, n_including) < n_cells)
