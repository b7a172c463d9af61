"""How precisely a cell's molecules tell its Psi, and how many it takes."""

import numpy as np
from numpy.typing import ArrayLike

from scsplice._core.messages import check_choice
from scsplice._math import likelihood_width as widths
from scsplice._math.sampling import fewest_molecules
from scsplice.theory._arguments import check_cell_size, checked
from scsplice.theory._probabilities import METHODS, Method

_LARGEST_CELL_ON_GRID = 20_000


def likelihood_width(
    observed: ArrayLike,
    captured: ArrayLike,
    *,
    capture: ArrayLike = 0.1,
    level: ArrayLike = 0.9,
    method: Method = "paper",
) -> np.ndarray:
    """Return the range of true Psi that explain an observation nearly as well as the best one does.

    At the default `level`, that of Buen Abad Najar et al. 2020, this is far narrower than a confidence interval.
    For about 95% confidence, take ``level=0.147``.

    Parameters
    ----------
    observed, captured, capture
        As in :func:`p_observed`. All numbers broadcast against each other.
    level
        Share of the highest likelihood that a true Psi must reach.
    method
        ``"paper"`` rounds to whole molecules, and tries Psi in steps of 0.005, so a narrower range comes out as 0.
        ``"binomial"`` takes each molecule as spliced independently; it has no steps, and ignores `capture`.

    Examples
    --------
    >>> sp.theory.likelihood_width(0.5, [2, 24]).round(3)
    array([0.31, 0.08])
    """
    check_choice("method", method, METHODS)
    given = checked(observed=observed, captured=captured, capture=capture, level=level)
    if method == "binomial":
        return widths.binomial(given["observed"], given["captured"], given["level"])[()]
    check_cell_size(given["captured"] / given["capture"], _LARGEST_CELL_ON_GRID)
    return widths.on_grid(**given)[()]


def molecules_needed(
    psi: ArrayLike, delta: ArrayLike = 0.1, *, confidence: ArrayLike = 0.95, capture: ArrayLike = 1.0
) -> np.ndarray:
    """Return how many molecules it takes for observed Psi to be less than `delta` from the truth.

    This is the least number for which, and for every larger one, :func:`p_within` reaches `confidence`. A few
    smaller numbers may reach it by the luck of rounding.

    Parameters
    ----------
    psi, delta
        As in :func:`p_within`. All numbers broadcast against each other.
    confidence
        Share of cells that must come within `delta`.
    capture
        Probability that a molecule is captured. With the default of 1 the result counts captured molecules; with
        a protocol's own rate, such as 0.1, it counts the molecules that the cell must hold.

    Examples
    --------
    >>> sp.theory.molecules_needed(0.5, 0.1, capture=[1, 0.1])
    array([106, 991])
    """
    given = checked(psi=psi, delta=delta, confidence=confidence, capture=capture)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.vectorize(fewest_molecules, otypes=[np.int64])(**given)[()]
