"""Tables of the probability of a cell's reads (equations 1 and 2 of docs/model.md).

A cell captures Poisson numbers of including and skipping molecules, whose sum has a Gamma or log-normal mean
(the event's *expression*) and whose ratio follows a Beta distribution (its *shape*). PCR multiplies each molecule by a
log-normal factor, and reads are Poisson. Counts are binned, so every fit is a sum of table rows.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import betainc, expit, gammainc, ndtr, pdtr

# Deeper observations are scaled down to this many molecules, where sampling no longer blurs a shape.
MAX_MOLECULES = 256

_MEANS = np.array([0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995])
_CONCENTRATIONS = np.array([60, 15, 5, 1.6, 0.5, 0.2, 0.07])
SHAPE_MEAN, SHAPE_CONCENTRATION = (grid.ravel() for grid in np.meshgrid(_MEANS, _CONCENTRATIONS))

# Expression is fitted on a fine grid. Shapes depend on it only weakly, so their table uses a coarse one.
_GAMMA_SHAPES, _LOG_NORMAL_SDS = np.array([0.25, 0.6, 1.5, 4]), np.array([0.25, 0.6, 1.0])
_N_FORMS = len(_GAMMA_SHAPES) + len(_LOG_NORMAL_SDS)
_FINE_LOG2, _COARSE_LOG2 = np.arange(-9, 8.1, 0.5), np.arange(-3, 8.1)
_NEAREST = np.abs(_FINE_LOG2[:, None] - _COARSE_LOG2).argmin(axis=1)
_COARSE_OF = (_NEAREST[:, None] * _N_FORMS + np.arange(_N_FORMS)).ravel()
_ROUGH_MEANS = np.array([0.02, 0.25, 0.5, 0.75, 0.98])

_LAMBDAS = 2 ** np.arange(-12, 9.6, 0.5)
_PSI = expit(np.r_[-12, np.arange(-8, 9) * np.log(2), 12])
_MOLECULES = np.r_[np.arange(16), np.round(2 ** np.arange(4, 10.1, 0.25))]
_LOG_READS = np.arange(-10, 16, 0.1)
# No shape may rule out an observation altogether: real data hold a few mismapped reads.
_STRAY = 1e-4
_MOST_TWICE = 0.97  # So that an odd count is never ruled out


class Tables(NamedTuple):
    """Log probabilities for a ladder of coverage rates. A *pair* is a bin of I with a bin of E."""

    bin_of: np.ndarray  # count -> bin; counts past its end fall in the last bin
    level_of: np.ndarray  # pair -> level, the bin of its depth
    coarse_of: np.ndarray  # fine expression -> coarse expression
    of_level: np.ndarray  # rate x rough mean Psi x level x fine expression
    of_pair: np.ndarray  # rate x coarse expression x pair x shape, given the pair's level


def tabulate(
    rates: np.ndarray, amplification: float | None, junctions: tuple[int, int], most: float, seen_twice: float = 0
) -> Tables:
    """Tabulate for events with `junctions` = (nI, nE) and counts up to `most`.

    `amplification` is the coefficient of variation of a molecule's copies, or None where counts are UMIs, of which a
    share `seen_twice` on one junction of an isoform are on its other too.
    """
    edges = np.r_[0, 1, 2, 3, 4, 6, 9, 2 ** np.arange(4, np.log2(np.clip(most, 16, 2**20)) + 0.01)].astype(int)
    bin_of = np.searchsorted(edges, np.arange(edges[-1] + 1), side="right") - 1
    middles = (edges + np.append(edges[1:], 2 * edges[-1]) - 1) / 2
    depth = (middles[:, None] / junctions[0] + middles / junctions[1]).ravel() * min(junctions)
    level_of = bin_of[np.minimum(np.ceil(depth).astype(int), edges[-1])]
    in_level = np.eye(len(edges), dtype=np.float32)[level_of]

    fine, coarse = _expression(_FINE_LOG2), _expression(_COARSE_LOG2)
    rough, shapes = _beta(_ROUGH_MEANS, 3), _beta(SHAPE_MEAN, SHAPE_CONCENTRATION)
    of_level = np.empty((len(rates), len(_ROUGH_MEANS), len(edges), len(fine)), np.float32)
    of_pair = np.empty((len(rates), len(coarse), len(level_of), len(shapes)), np.float32)
    for at, rate in enumerate(rates):
        included, skipped = (
            _umis(edges, n, seen_twice)
            if amplification is None
            else _captured() @ _reads(edges, rate * n, amplification)
            for n in junctions
        )
        included, skipped = ((each + 1e-12).astype(np.float32) for each in (included, skipped[:, ::-1]))
        pairs = (included[..., None] * skipped[..., None, :]).reshape(len(_LAMBDAS), len(_PSI), -1)
        of_level[at] = np.log(np.clip(np.tensordot(rough @ (pairs @ in_level), fine, axes=(0, 1)), 1e-7, 1))
        by_psi = np.tensordot(coarse, pairs, axes=1).swapaxes(1, 2)
        joint = np.matmul(by_psi, shapes.T, out=of_pair[at])
        _condition(joint, in_level.T @ by_psi @ shapes.T, level_of)
        np.log(joint, out=joint)
    return Tables(bin_of, level_of, _COARSE_OF, of_level, of_pair)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _condition(joint: np.ndarray, of_levels: np.ndarray, level_of: np.ndarray) -> None:
    """Turn each pair's probability into that given its level, in place."""
    for expression in range(len(joint)):
        for pair in range(len(level_of)):
            own, of_level = joint[expression, pair], of_levels[expression, level_of[pair]]
            for shape in range(len(own)):
                own[shape] = own[shape] / of_level[shape] + np.float32(_STRAY)


def _masses(below: np.ndarray) -> np.ndarray:
    """Turn a distribution function at the inner edges of bins into the mass of each bin."""
    return np.maximum(np.diff(below, prepend=0, append=1), 0)


@cache
def _captured(share: float = 1) -> np.ndarray:
    """Return P(including molecules), lambda x Psi x molecules, or that of a share of them."""
    return _masses(pdtr((_MOLECULES[1:] + _MOLECULES[:-1]) // 2, share * np.outer(_LAMBDAS, _PSI)[..., None]))


def _umis(edges: np.ndarray, n_junctions: int, seen_twice: float) -> np.ndarray:
    """Return P(bin of including UMIs, summed over the junctions), lambda x Psi x bins."""
    seen_twice = min(seen_twice, _MOST_TWICE) if n_junctions > 1 else 0
    room = edges[1:] - 1 - n_junctions * _MOLECULES[:, None]  # What the molecules on all junctions leave in a bin
    counts, at = np.unique(room.clip(-1), return_inverse=True)
    once = n_junctions * (1 - seen_twice) * np.outer(_LAMBDAS, _PSI)[..., None]
    fits = np.where(counts >= 0, pdtr(counts.clip(0), once), 0)[..., at]
    return _masses(np.einsum("lpm,lpmb->lpb", _captured(seen_twice), fits))


def _reads(edges: np.ndarray, rate: float, amplification: float) -> np.ndarray:
    """Return P(bin of reads), molecules x bins."""
    # A sum of log-normal amplifications is close to log-normal; its reads are Poisson.
    variance = np.log1p(amplification**2 / _MOLECULES[1:, None])
    centre = np.log(rate * _MOLECULES[1:, None]) - variance / 2
    expected = _masses(ndtr((_LOG_READS[1:] - 0.05 - centre) / np.sqrt(variance)))
    return np.vstack([np.eye(len(edges))[0], expected @ _sequenced(tuple(edges))])


@cache
def _sequenced(edges: tuple[int, ...]) -> np.ndarray:
    """Return P(bin of reads), expected reads x bins."""
    return _masses(pdtr(np.array(edges[1:]) - 1, np.exp(_LOG_READS)[:, None]))


def _expression(log2_means: np.ndarray) -> np.ndarray:
    """Return P(lambda), expression x lambda."""
    edges = np.sqrt(_LAMBDAS[1:] * _LAMBDAS[:-1]) / 2 ** log2_means[:, None, None]
    shape, sd = _GAMMA_SHAPES[:, None], _LOG_NORMAL_SDS[:, None]
    below = np.concatenate([gammainc(shape, edges * shape), ndtr(np.log(edges) / sd + sd / 2)], axis=1)
    masses = _masses(below).reshape(-1, len(_LAMBDAS))
    return (masses + 1e-8).astype(np.float32)


def _beta(mean: np.ndarray, concentration: np.ndarray | float) -> np.ndarray:
    """Return P(Psi), shapes x Psi."""
    a, b = mean * concentration, (1 - mean) * concentration
    masses = _masses(betainc(a[:, None], b[:, None], (_PSI[1:] + _PSI[:-1]) / 2))
    return np.where(masses > 1e-5, masses, 0).astype(np.float32)  # Tiny floats slow the products down.
