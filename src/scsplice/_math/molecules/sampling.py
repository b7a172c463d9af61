"""The observed Psi that capture and amplification alone would give, were true Psi the same in every cell."""

import numpy as np

from scsplice._core.block import Block

_MOST_CELLS, _DRAWS_PER_CELL = 1000, 400
_DEPTH_TOLERANCE = 0.25  # On the log scale


def simulate_psi(
    block: Block, psi: float, rates: np.ndarray, amplification: float | None, n_cells: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return simulated values of one event's observed Psi, with weights that sum to 1.

    `rates` has the event's coverage rate for each entry, and `n_cells` counts unobserved cells too. Each cell's
    draws are weighed by how near they come to its real depth.
    """
    molecules = block.depth() / rates
    chosen = rng.permutation(len(rates))[:_MOST_CELLS]
    depth, rates, shape = block.depth()[chosen, None], rates[chosen, None], (len(chosen), _DRAWS_PER_CELL)
    if amplification is None and block.n_inclusion[0] == block.n_exclusion[0] == 1:
        values = rng.binomial(depth.astype(np.int64), psi, shape) / depth
        return values.ravel(), np.full(values.size, 1 / values.size)

    mean = molecules.sum() / n_cells
    scatter = 1 if amplification is None else 1 + amplification**2 + 1 / rates.mean()
    biological = (molecules**2).sum() / n_cells - mean**2 - mean * scatter
    gamma_shape = np.clip(mean**2 / max(biological, 1e-9), 0.2, 20)
    expression = rng.gamma(gamma_shape, mean / gamma_shape, shape)

    def per_junction(expected: np.ndarray, junctions: int) -> np.ndarray:
        if amplification is None:
            twice = block.seen_twice[0]
            return rng.poisson(expected * twice) + rng.poisson(expected * (1 - twice) * junctions) / junctions
        count = rng.poisson(expected)
        variance = np.log1p(amplification**2 / np.maximum(count, 1))
        return rng.poisson(count * rng.lognormal(-variance / 2, np.sqrt(variance)) * rates * junctions) / junctions

    included = per_junction(expression * psi, block.n_inclusion[0])
    total = included + per_junction(expression * (1 - psi), block.n_exclusion[0])
    seen, total = total > 0, np.maximum(total, 1e-9)
    weights = seen * (np.exp(-0.5 * (np.log(total / depth) / _DEPTH_TOLERANCE) ** 2) + 1e-300)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    return (included / total).ravel(), weights.ravel() / weights.sum()
