"""Bursty transcription, as in SymSim (Zhang et al. 2019): each gene switches on and off at its own rates."""

from typing import NamedTuple

import numpy as np

# Quantiles of log10 k_on, k_off and s in SymSim's fits to mouse cortex (Artistic-2.0).
_LEVELS = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1)
_POOLS = (
    (-1.599, -1.281, -0.9659, -0.5605, 0.09065, 0.4589, 0.9442, 1.681, 1.848, 2.011, 2.267),
    (-1.174, -0.6769, -0.3481, -0.03995, 0.5761, 0.9796, 1.242, 1.428, 1.526, 1.711, 2.154),
    (0.614, 1.237, 1.343, 1.414, 1.622, 1.915, 2.161, 2.416, 2.594, 2.997, 3.931),
)
_N_FACTORS = 10
_N_REFERENCE_SCORES = 100_000
_GRID_SIZE = 4096


class Kinetic(NamedTuple):
    """One kinetic parameter. A cell's factors times `loadings`, plus `offset`, is a position in `values`."""

    loadings: np.ndarray
    offset: float
    values: np.ndarray


def draw_kinetics(n_genes: int, rng: np.random.Generator) -> list[Kinetic]:
    """Draw how each gene's k_on, k_off and s follow a cell's hidden factors."""
    kinetics = []
    for pool in _POOLS:
        loadings = rng.normal(size=(_N_FACTORS, n_genes)) * (rng.random((_N_FACTORS, n_genes)) < 0.3)
        # Ranking against a reference sample, not against all cells, lets cells be made a few at a time.
        scores = np.sort(_factors(-(-_N_REFERENCE_SCORES // n_genes), rng) @ loadings, axis=None)
        grid, step = np.linspace(scores[0] - 1, scores[-1] + 1, _GRID_SIZE, retstep=True)
        ranks = np.searchsorted(scores, grid) / len(scores)
        kinetics.append(Kinetic(loadings / step, 0.5 - grid[0] / step, 10 ** np.interp(ranks, _LEVELS, pool)))
    return kinetics


def draw_rates(kinetics: list[Kinetic], n_cells: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the expected molecules of each gene in new cells."""
    on, off, synthesis = (
        each.values.take((_factors(n_cells, rng) @ each.loadings + each.offset).astype(np.intp), mode="clip")
        for each in kinetics
    )
    return synthesis * rng.beta(on, off)


def _factors(n_cells: int, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(1, 0.5, (n_cells, _N_FACTORS))
