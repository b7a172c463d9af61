"""Modalities under the molecule model: the posterior of each family of shapes."""

import numpy as np

from scsplice._core import keys
from scsplice._core.block import Block
from scsplice._math.molecules import evidence
from scsplice._math.molecules.likelihood import SHAPE_CONCENTRATION, SHAPE_MEAN
from scsplice._math.molecules.technical import Technical, mean_over_median, step_weights

# Bimodal is U-shaped with at least a tenth of the cells at each end. Broad is close to uniform.
_TWO_SIDED = np.abs(SHAPE_MEAN - 0.5) < 0.41
_BIMODAL = _TWO_SIDED & (SHAPE_CONCENTRATION < 1)
_BROAD = _TWO_SIDED & (SHAPE_CONCENTRATION > 1) & (SHAPE_CONCENTRATION < 3)
# Fixed rather than fitted, so that a label rests on the event's own reads and not on its neighbours' biology.
_PRIOR = np.select([_BIMODAL, _BROAD, _TWO_SIDED], [1.0, 0.5, 1.0], 0.7)
_FAMILIES = (_PRIOR[:, None] * np.column_stack([_BIMODAL, _BROAD, np.ones_like(_BROAD)])).astype(np.float32)

CERTAINTY = 0.8
_INTERMEDIATE = 0.2


class Judge:
    """Judges blocks of events against tables that are built once."""

    def __init__(self, technical: Technical, junctions: set[tuple[int, int]]) -> None:
        reach = np.ceil(2.2 * technical.event_spread)
        log2_steps = np.arange(-reach, reach + 1)
        self.log_prior = np.log(step_weights(log2_steps, 0, technical.event_spread or 1))
        self.ladder = evidence.ladder(technical.rates / mean_over_median(technical.event_spread), log2_steps)
        self.tables = {pair: self.ladder.tables(technical.amplification, pair) for pair in junctions}

    def posterior(self, block: Block, codes: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities that each event is bimodal, and that it is broad, in each group."""
        masses = np.empty((len(block.events), n_groups, 3))
        for (n_inclusion, n_exclusion), tables in self.tables.items():
            chosen = np.flatnonzero((block.n_inclusion == n_inclusion) & (block.n_exclusion == n_exclusion))
            fits = evidence.log_likelihoods(
                block, chosen, codes, n_groups, self.ladder, tables, self.log_prior, by_step=False
            )[:, :, 0]
            likelihood = np.exp(np.maximum(fits - fits.max(axis=-1, keepdims=True), -60))
            masses[chosen] = likelihood.astype(np.float64) @ _FAMILIES
        return masses[..., 0] / masses[..., 2], masses[..., 1] / masses[..., 2]


def label(p_bimodal: np.ndarray, p_broad: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """Return positions in `keys.MODALITIES`."""
    cases = {
        "bimodal": p_bimodal >= CERTAINTY,
        "undetermined": p_bimodal > 1 - CERTAINTY,
        "excluded": psi < _INTERMEDIATE,
        "included": psi > 1 - _INTERMEDIATE,
        "multimodal": p_broad > 0.5,
    }
    positions = [keys.MODALITIES.index(name) for name in cases]
    return np.select(list(cases.values()), positions, keys.MODALITIES.index("middle"))
