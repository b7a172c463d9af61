"""The 2020 paper's rules for choosing observations and events, and the bounds of their options."""

import numpy as np

from scsplice._core.block import Block

# A share or Psi that lies exactly on a limit must pass, however the limit was rounded.
_SLACK = 1e-12


def reads(block: Block) -> np.ndarray:
    """Return each observation's reads on both isoforms."""
    return block.inclusion.astype(np.int64) + block.exclusion


def reads_per_junction(block: Block) -> np.ndarray:
    """Return I/nI + E/nE, which is expected to be the molecules times the coverage rate, whatever Psi is."""
    n_inclusion, n_exclusion = block.per_entry(block.n_inclusion), block.per_entry(block.n_exclusion)
    return (block.inclusion * n_exclusion + block.exclusion * n_inclusion) / (n_inclusion * n_exclusion)


def is_intermediate(mean_psi: np.ndarray, margin: float) -> np.ndarray:
    """Tell where `margin` <= mean Psi <= 1 - `margin`."""
    check_range("intermediate", margin, 0.5)
    return (mean_psi >= margin) & (mean_psi <= 1 - margin)


def is_common(n_observed: np.ndarray, n_cells: np.ndarray | int, min_share: float) -> np.ndarray:
    """Tell where at least `min_share` of the cells are observed."""
    check_range("min_share", min_share, 1)
    return n_observed >= (min_share - _SLACK) * n_cells


def group_sizes(codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Count the cells of each group, leaving out those with code -1."""
    return np.bincount(codes[codes >= 0], minlength=n_groups)


def binary_limits(tolerance: float) -> tuple[float, float]:
    """Return the Psi up to which, and that from which, an observation counts as binary."""
    check_range("tolerance", tolerance, 0.49)
    slack = _SLACK if tolerance else 0
    return tolerance + slack, 1 - tolerance - slack


def share(part: np.ndarray, whole: np.ndarray | int) -> np.ndarray:
    """Divide, giving NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def check_range(option: str, value: float, most: float = np.inf) -> None:
    """Refuse an option outside [0, `most`]."""
    if not 0 <= value <= most:
        allowed = "be 0 or more" if np.isinf(most) else f"lie between 0 and {most:g}"
        raise ValueError(f"`{option}` must {allowed}, not {value!r}.")
