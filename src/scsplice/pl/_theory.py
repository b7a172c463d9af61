"""Plots of `sp.theory`: what sampling alone does to observed Psi."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from scsplice._core.docs import shared_params
from scsplice.pl._canvas import canvas, side_legend
from scsplice.pl._colors import INK, palette
from scsplice.theory import _precision, _probabilities
from scsplice.theory._arguments import checked
from scsplice.theory._probabilities import Method

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 200


@shared_params
def p_observed(
    psi: float = 0.5,
    *,
    captured: int = 5,
    capture: float = 0.1,
    method: Method = "binomial",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the probability of each Psi that some captured molecules can show.

    Parameters
    ----------
    psi, captured, capture, method
        One value each, as in :func:`scsplice.theory.p_observed`.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.p_observed(0.3, captured=4)
    """
    checked(captured=captured)
    observed = np.arange(captured + 1) / captured
    chances = _probabilities.p_observed(observed, psi, captured=captured, capture=capture, method=method)
    with canvas(ax, show) as ax:
        ax.vlines(observed, 0, chances, palette(1)[0], linewidth=np.clip(100 / captured, 1, 8))
        ax.axvline(psi, color=INK, linestyle=":", linewidth=1)
        ax.set(xlabel="Observed Psi", ylabel="Probability", xlim=(-0.04, 1.04), ylim=(0, None))
        ax.set_title(f"True Psi {psi:g} (dotted), {captured:g} captured")
    return ax


@shared_params
def p_binary(
    psi: float | Sequence[float] = (0.1, 0.2, 0.5),
    *,
    capture: float | None = None,
    max_molecules: int | None = None,
    method: Method = "binomial",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the probability of observing a Psi of 0 or 1 against the number of molecules.

    Parameters
    ----------
    psi
        True Psi, with a line for each.
    capture
        Probability that a molecule is captured. With it, the axis counts molecules in the cell; without, captured
        molecules.
    max_molecules
        End of the axis; by default what gives 30 captured molecules.
    method
        As in :func:`scsplice.theory.p_observed`.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.p_binary(capture=0.1)
    """
    x, counts = _molecule_axis(capture, max_molecules, 30)
    lines = _lines(psi, lambda value: _probabilities.p_binary(value, method=method, log=False, **counts))
    with canvas(ax, show) as ax:
        _draw(ax, x, lines, "True Psi")
        ax.set(xlabel=_molecule_label(capture), ylabel="P(observed Psi is 0 or 1)", ylim=(0, 1.02))
    return ax


@shared_params
def p_within(
    psi: float | Sequence[float] = (0.1, 0.2, 0.5),
    delta: float = 0.1,
    *,
    capture: float | None = None,
    max_molecules: int | None = None,
    method: Method = "binomial",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the probability that observed Psi is less than `delta` from the truth, against the number of molecules.

    Parameters
    ----------
    delta
        The error to stay below.
    psi, capture, max_molecules, method
        As in :func:`p_binary`. The axis ends by default at what gives 100 captured molecules.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.p_within(0.5, 0.1, capture=0.1)
    """
    x, counts = _molecule_axis(capture, max_molecules, 100)
    lines = _lines(psi, lambda value: _probabilities.p_within(value, delta, method=method, log=False, **counts))
    with canvas(ax, show) as ax:
        _draw(ax, x, lines, "True Psi")
        ax.set(xlabel=_molecule_label(capture), ylabel=f"P(error of Psi < {delta:g})", ylim=(0, 1.02))
    return ax


@shared_params
def likelihood_width(
    observed: float | Sequence[float] = (0.0, 0.2, 0.5),
    *,
    max_molecules: int = 25,
    capture: float = 0.1,
    level: float = 0.9,
    method: Method = "paper",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the width of the likelihood of Psi against the number of captured molecules.

    Parameters
    ----------
    observed
        Observed Psi, with a line for each.
    max_molecules
        End of the axis.
    capture, level, method
        As in :func:`scsplice.theory.likelihood_width`.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.likelihood_width(method="binomial")
    """
    x = _molecule_axis(None, max_molecules, max_molecules)[0][1:]  # One molecule can only show 0 or 1.
    lines = _lines(
        observed, lambda value: _precision.likelihood_width(value, x, capture=capture, level=level, method=method)
    )
    with canvas(ax, show) as ax:
        _draw(ax, x, lines, "Observed Psi")
        ax.set(xlabel=_molecule_label(None), ylabel=f"Range of Psi at {level:.0%} of peak likelihood", ylim=(0, None))
    return ax


@shared_params
def molecules_needed(
    delta: float | Sequence[float] = (0.05, 0.1, 0.2),
    *,
    confidence: float = 0.95,
    capture: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the molecules that a given precision takes, against the true Psi.

    Parameters
    ----------
    delta
        The error to stay below, with a line for each.
    confidence
        Share of cells that must stay below it.
    capture
        As in :func:`p_binary`.
    {ax}
    {show}

    Examples
    --------
    >>> ax = sp.pl.molecules_needed()
    """
    psi, rate = np.linspace(0.05, 0.95, 37), 1.0 if capture is None else capture
    lines = _lines(delta, lambda value: _precision.molecules_needed(psi, value, confidence=confidence, capture=rate))
    with canvas(ax, show) as ax:
        _draw(ax, psi, lines, "Error below")
        ax.set(xlabel="True Psi", ylabel=_molecule_label(capture), yscale="log", xlim=(0, 1))
        ax.set_title(f"Needed for {confidence * 100:g}% confidence")
    return ax


def _molecule_axis(capture: float | None, most: int | None, captured: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return whole numbers of molecules, and the arguments that hand them to a formula."""
    checked(capture=capture, molecules=most)
    x = np.unique(np.linspace(1, most or captured / (capture or 1), _MOST_POINTS).round())
    return x, {"captured": x} if capture is None else {"molecules": x, "capture": np.asarray(capture)}


def _molecule_label(capture: float | None) -> str:
    return "Captured molecules" if capture is None else f"Molecules in the cell, {capture * 100:g}% captured"


def _lines(values: float | Sequence[float], formula: Callable[[float], np.ndarray]) -> dict[str, np.ndarray]:
    if not np.size(values):
        raise ValueError("There is no line to draw. Give at least one value.")
    return {f"{value:g}": formula(value) for value in np.ravel(values)}


def _draw(ax: Axes, x: np.ndarray, lines: dict[str, np.ndarray], title: str) -> None:
    colors = dict(zip(lines, palette(len(lines)), strict=True))
    for name, y in lines.items():
        ax.plot(x, y, color=colors[name])
    side_legend(ax, colors, title)
