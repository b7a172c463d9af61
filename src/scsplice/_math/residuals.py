"""Each observation's distance from its event's mean, in a form whose expectation does not follow depth."""

import numpy as np

from scsplice._core.block import Block
from scsplice._math.molecules.weights import thinned

MAX_WEIGHT = 3  # No observation outweighs three lone reads, since further reads mostly copy the same molecules.


def weighted_residuals(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return weight x (Psi - the weighted mean), and the weight, for each entry. Without counts, weights are 1."""
    n_events = len(block.events)
    weight, weighted_psi = np.ones(len(block.psi)), block.psi
    if len(block.inclusion):
        found = thinned(
            block, np.zeros(block.n_cells), np.full(n_events, 1 / MAX_WEIGHT), np.full(n_events, 0.5), pairs=False
        )
        weight, weighted_psi = found.weight, found.weighted_psi
    mean = block.per_event(weighted_psi) / np.maximum(block.per_event(weight), 1e-9)
    return weighted_psi - weight * block.per_entry(mean), weight
