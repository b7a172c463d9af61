"""95% intervals for a mean Psi and for a difference of two."""

import numpy as np
from scipy.special import ndtri

from scsplice._math.molecules.weights import Levels

Z_95 = float(ndtri(0.975))


def wilson(psi: np.ndarray, size: np.ndarray, z: np.ndarray | float = Z_95) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's interval for a mean of `size` independent draws. It keeps a width at 0 and at 1."""
    centre = (size * psi + z**2 / 2) / (size + z**2)
    reach = z * np.sqrt(size * psi * (1 - psi) + z**2 / 4) / (size + z**2)
    return np.clip(centre - reach, 0, psi), np.clip(centre + reach, psi, 1)


def of_mean(means: Levels, isoform_bias: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the interval of each level's mean. No number of cells removes the bias between isoforms."""
    bias_variance = (isoform_bias * (1 - means.shielded)) ** 2 * means.psi * (1 - means.psi)
    return wilson(means.psi, means.size / (1 + means.size * bias_variance))


def difference(psi: np.ndarray, size: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first column of `psi` minus the second, with Newcombe's interval."""
    low, high = wilson(psi, size, z[:, None])
    down, up, delta = psi - low, high - psi, psi[:, 0] - psi[:, 1]
    return delta, delta - np.hypot(down[:, 0], up[:, 1]), delta + np.hypot(up[:, 0], down[:, 1])
