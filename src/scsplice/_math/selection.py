"""The 2020 paper's rules for choosing observations and events, and the bounds of their options."""

import numpy as np

from scsplice._core.block import Block
from scsplice._core.messages import check_range

# A share or Psi that lies exactly on a limit must pass, however the limit was rounded.
_SLACK = 1e-12


def reads(block: Block) -> np.ndarray:
    """Return each observation's reads on both isoforms."""
    return block.inclusion.astype(np.int64) + block.exclusion


def is_intermediate(mean_psi: np.ndarray, margin: float) -> np.ndarray:
    """Tell where `margin` <= mean Psi <= 1 - `margin`."""
    check_range("intermediate", margin, 0, 0.5)
    return (mean_psi >= margin) & (mean_psi <= 1 - margin)


def is_common(n_observed: np.ndarray, n_cells: np.ndarray | int, min_share: float) -> np.ndarray:
    """Tell where at least `min_share` of the cells are observed."""
    check_range("min_share", min_share, 0, 1)
    return n_observed >= (min_share - _SLACK) * n_cells


def group_sizes(codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Count the cells of each group, leaving out those with code -1."""
    return np.bincount(codes[codes >= 0], minlength=n_groups)


def binary_limits(tolerance: float) -> tuple[float, float]:
    """Return the Psi up to which, and that from which, an observation counts as binary."""
    check_range("tolerance", tolerance, 0, 0.49)
    slack = _SLACK if tolerance else 0.0
    return tolerance + slack, 1 - tolerance - slack


def share(part: np.ndarray, whole: np.ndarray | int) -> np.ndarray:
    """Divide, giving NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)
