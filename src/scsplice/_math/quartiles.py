"""The quartile rule for bimodality (Buen Abad Najar et al. 2020)."""

import numpy as np

from scsplice._core import keys
from scsplice._core.block import Block


def quartiles(block: Block, codes: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the interpolated first and third quartiles, events x groups, NaN where no cell is observed."""
    block = block.select(codes[block.cells] >= 0)
    sample = block.per_entry(np.arange(len(block.events))) * n_groups + codes[block.cells]
    sizes = np.bincount(sample, minlength=len(block.events) * n_groups)
    by_value = np.argsort(block.psi)
    # A stable sort of narrow integers is a radix sort.
    by_sample = np.argsort(sample[by_value].astype(np.min_scalar_type(len(sizes))), kind="stable")
    ordered = np.append(block.psi[by_value[by_sample]], np.nan)

    def quantile(share: float) -> np.ndarray:
        place = np.where(sizes > 0, np.cumsum(sizes) - sizes + share * (sizes - 1), -1)
        below, above = ordered[np.floor(place).astype(int)], ordered[np.ceil(place).astype(int)]
        return (below + (above - below) * (place % 1)).reshape(-1, n_groups)

    return quantile(0.25), quantile(0.75)


def is_bimodal(q1: np.ndarray, q3: np.ndarray) -> np.ndarray:
    """Tell whether a quarter of the cells lie at each end."""
    return (q1 <= 0.25) & (q3 >= 0.75)


def label(q1: np.ndarray, q3: np.ndarray) -> np.ndarray:
    """Return positions in `keys.MODALITIES`. The paper names only `bimodal`; the rest follow from the same cuts."""
    choices = [keys.MODALITIES.index(name) for name in ("bimodal", "excluded", "included")]
    return np.select([is_bimodal(q1, q3), q3 <= 0.25, q1 >= 0.75], choices, keys.MODALITIES.index("middle"))
