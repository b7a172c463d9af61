"""What a cell is likely to show, given its true Psi and its molecules."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from scsplice._core.messages import check_choice
from scsplice._math import capture_likelihood as paper
from scsplice._math import sampling
from scsplice.theory._arguments import check_cell_size, checked

type Method = Literal["binomial", "paper"]
METHODS = ("binomial", "paper")
type Values = dict[str, np.ndarray]

_NODES = 200
_LARGEST_CELL = 100_000


def p_observed(
    observed: ArrayLike,
    psi: ArrayLike,
    *,
    captured: ArrayLike | None = None,
    molecules: ArrayLike | None = None,
    capture: ArrayLike = 0.1,
    method: Method = "binomial",
    log: bool = False,
) -> np.ndarray:
    """Return the probability that a cell shows an observed Psi (Buen Abad Najar et al. 2020).

    Give `captured`, `molecules` or both. All numbers broadcast against each other.

    Parameters
    ----------
    observed
        Share of the captured molecules that include the exon. Two molecules cannot show 0.3, nor three 0.33:
        write ``1 / 3``.
    psi
        The true Psi.
    captured
        Molecules of the gene that were captured. These are not reads.
    molecules
        Molecules of the gene in the cell. Without `captured`, the result is for cells that capture at least one.
    capture
        Probability that a molecule is captured.
    method
        With ``"binomial"``, each molecule includes the exon with probability `psi`. With ``"paper"``, exactly that
        share does, even if it is a fraction of a molecule; the values then need not add up to 1.
    log
        Return the natural logarithm, which is accurate also where the probability is too small for a float.

    Examples
    --------
    >>> sp.theory.p_observed([0, 0.5, 1], 0.5, captured=2).round(3)
    array([0.25, 0.5 , 0.25])
    """
    given = _given(method, observed=observed, psi=psi, captured=captured, molecules=molecules, capture=capture)
    if method == "paper":
        return _returned(_by_paper(given["observed"], given), log)
    return _returned(_by_binomial(sampling.log_observed, given, "observed", "psi"), log)


def p_binary(
    psi: ArrayLike,
    *,
    captured: ArrayLike | None = None,
    molecules: ArrayLike | None = None,
    capture: ArrayLike = 0.1,
    method: Method = "binomial",
    log: bool = False,
) -> np.ndarray:
    """Return the probability that a cell shows a Psi of exactly 0 or 1 (Buen Abad Najar et al. 2020).

    Parameters
    ----------
    psi, captured, molecules, capture, method, log
        As in :func:`p_observed`.

    Examples
    --------
    >>> sp.theory.p_binary(0.5, molecules=[10, 50, 100], capture=0.1).round(3)
    array([0.768, 0.144, 0.012])
    """
    given = _given(method, psi=psi, captured=captured, molecules=molecules, capture=capture)
    if method == "paper":
        return _returned(np.logaddexp(_by_paper(0.0, given), _by_paper(1.0, given)), log)
    if captured is not None:
        return _returned(sampling.log_binary(given["psi"], given["captured"]), log)
    return _returned(sampling.log_binary_in_cell(given["psi"], given["molecules"], given["capture"]), log)


def p_within(
    psi: ArrayLike,
    delta: ArrayLike = 0.1,
    *,
    captured: ArrayLike | None = None,
    molecules: ArrayLike | None = None,
    capture: ArrayLike = 0.1,
    method: Method = "binomial",
    log: bool = False,
) -> np.ndarray:
    """Return the probability that observed Psi is less than `delta` from the truth (Buen Abad Najar et al. 2020).

    It rises in a sawtooth, since molecules are whole. ``method="paper"`` is smooth, since it takes the paper's
    formula for a density of observed Psi.

    Parameters
    ----------
    delta
        The error to stay below. An error of exactly `delta` is a miss.
    psi, captured, molecules, capture, method, log
        As in :func:`p_observed`.

    Examples
    --------
    >>> sp.theory.p_within(0.5, 0.1, captured=[1, 11, 101]).round(3)
    array([0.   , 0.451, 0.954])
    """
    given = _given(method, psi=psi, delta=delta, captured=captured, molecules=molecules, capture=capture)
    if method == "binomial":
        return _returned(_by_binomial(sampling.log_within, given, "psi", "delta"), log)
    truth = given["psi"]
    low, high = np.maximum(truth - given["delta"], 0), np.minimum(truth + given["delta"], 1)
    below, within, above = (_log_area(start, stop, given) for start, stop in ((0, low), (low, high), (high, 1)))
    total = logsumexp([below, within, above], axis=0)
    # A density without area, as at a true Psi of 0 or 1, has all of its mass at the truth.
    return _returned(np.subtract(within, total, out=np.zeros(truth.shape), where=total > -np.inf), log)


def _given(method: str, **arguments: ArrayLike | None) -> Values:
    check_choice("method", method, METHODS)
    given = checked(**arguments)
    if "captured" not in given and "molecules" not in given:
        raise ValueError("Give `captured`, the molecules that were captured, or `molecules`, those in the cell.")
    if np.any(given.get("captured", 0) > given.get("molecules", np.inf)):
        raise ValueError("`captured` exceeds `molecules`, but a cell cannot yield more molecules than it holds.")
    return given


def _returned(log_p: np.ndarray, log: bool) -> np.ndarray:
    log_p = np.minimum(log_p, 0)
    return log_p if log else np.exp(log_p)


def _by_binomial(log_given: Callable[..., np.ndarray], given: Values, *names: str) -> np.ndarray:
    values = [given[name] for name in names]
    if "captured" in given:
        return log_given(*values, given["captured"])
    return sampling.log_over_captures(log_given, given["molecules"], given["capture"], *values)


def _by_paper(observed: np.ndarray | float, given: Values) -> np.ndarray:
    def run(formula: Callable[..., np.ndarray], *names: str) -> np.ndarray:
        arrays = np.broadcast_arrays(observed, given["psi"], *(given[name] for name in names))
        return formula(*(array.flatten() for array in arrays)).reshape(arrays[0].shape)

    if "molecules" not in given:
        check_cell_size(given["captured"] / given["capture"], _LARGEST_CELL)
        return run(paper.log_given_captured, "captured", "capture")
    if "captured" in given:
        return run(paper.log_given_both, "captured", "molecules")
    check_cell_size(given["molecules"], _LARGEST_CELL)
    detected = sampling.log_detected(given["molecules"], given["capture"])
    return run(paper.log_given_molecules, "molecules", "capture") - detected


def _log_area(start: np.ndarray | float, stop: np.ndarray | float, given: Values) -> np.ndarray:
    """Integrate the paper's formula over observed Psi, by the midpoint rule."""
    step = (stop - start) / _NODES
    nodes = start + np.multiply.outer(np.arange(_NODES) + 0.5, step)
    with np.errstate(divide="ignore"):
        return logsumexp(_by_paper(nodes, given), axis=0) + np.log(step)
