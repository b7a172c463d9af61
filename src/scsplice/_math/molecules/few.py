"""The likelihood ratio runs high where a side expects only a few molecules of the rarer isoform.

This is Williams' correction (equation 16 of docs/model.md), with the exact mean of a Poisson deviance in place of its
series. The series grows without bound as counts vanish, and would hide an isoform that only a small group has.
"""

import numpy as np
from scipy.special import gammaln, xlogy

from scsplice._math.molecules.strata import Strata

_MEANS, _COUNTS = np.geomspace(0.25, 32, 57), np.arange(100.0)[:, None]
_CHANCES = np.exp(_COUNTS * np.log(_MEANS) - _MEANS - gammaln(_COUNTS + 1))
_EXCESS = np.maximum(2 * (_CHANCES * xlogy(_COUNTS, _COUNTS / _MEANS)).sum(axis=0) - 1, 0)


def correction(strata: Strata, side: np.ndarray) -> np.ndarray:
    """Return the factor by which each event's statistic exceeds its degrees of freedom, given each stratum's side."""
    size, bernoulli = strata.sum_in(side, side.max() + 1, strata.size), strata.bernoulli()
    expected = size * (bernoulli / (1 - bernoulli))[:, None]
    surplus = _excess(expected).sum(axis=1) - _excess(expected.sum(axis=1))
    return 1 + np.maximum(surplus, 0) / np.maximum(np.count_nonzero(size, axis=1) - 1, 1)


def _excess(expected: np.ndarray) -> np.ndarray:
    return np.interp(expected, _MEANS, _EXCESS) * _MEANS[-1] / np.maximum(expected, _MEANS[-1])
