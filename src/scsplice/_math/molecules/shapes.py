"""Modalities under the molecule model: the posterior of each family of shapes."""

import numpy as np

from scsplice._core import keys
from scsplice._core.block import Block
from scsplice._core.parallel import thread_map
from scsplice._math.molecules import evidence
from scsplice._math.molecules.likelihood import SHAPE_CONCENTRATION, SHAPE_MEAN, Tables
from scsplice._math.molecules.technical import Technical, mean_over_median, step_weights

# Bimodal is U-shaped with at least a tenth of the cells at each end. Broad is close to uniform.
_TWO_SIDED = np.abs(SHAPE_MEAN - 0.5) < 0.41
_BIMODAL = _TWO_SIDED & (SHAPE_CONCENTRATION < 1)
_BROAD = _TWO_SIDED & (SHAPE_CONCENTRATION > 1) & (SHAPE_CONCENTRATION < 3)
_FAMILY = np.select([_BIMODAL, _BROAD, _TWO_SIDED], [0, 1, 2], 3)
_PRIOR = np.eye(4)[_FAMILY] * [1.0, 0.5, 1.0, 0.7]
# The other events may move the odds of bimodality only so far, so that no label rests on them alone.
_MOST_SHIFT = 2.0

_CERTAINTY = 0.8
_INTERMEDIATE = 0.2


class Judge:
    """Judges blocks of events against tables that are built once."""

    def __init__(self, technical: Technical, junctions: list[tuple[int, int]]) -> None:
        reach = np.ceil(2.2 * technical.event_spread)
        self.log2_steps = log2_steps = np.arange(-reach, reach + 1)
        self.log_prior = np.log(step_weights(log2_steps, 0, technical.event_spread or 1))
        self.ladder = evidence.ladder(technical.rates / mean_over_median(technical.event_spread), log2_steps)
        tables = thread_map(lambda pair: self.ladder.tables(technical.amplification, pair), junctions, "Tables")
        self.tables = dict(zip(junctions, tables, strict=True))

    def masses(self, block: Block, codes: np.ndarray, n_groups: int) -> np.ndarray:
        """Return prior times likelihood, events x groups x (bimodal, broad, peaked, one-sided)."""
        masses = np.empty((len(block.events), n_groups, 4))
        for (n_inclusion, n_exclusion), tables in self.tables.items():
            chosen = np.flatnonzero((block.n_inclusion == n_inclusion) & (block.n_exclusion == n_exclusion))
            masses[chosen] = self._likelihoods(block, chosen, codes, n_groups, tables, by_step=False)[:, :, 0] @ _PRIOR
        return masses

    def rate_factor(self, block: Block, codes: np.ndarray) -> float:
        """Return the likeliest ratio of one event's coverage rate to that of the median event."""
        tables = self.tables[block.n_inclusion[0], block.n_exclusion[0]]
        of_steps = self._likelihoods(block, np.arange(1), codes, 1, tables, by_step=True)[0, 0].sum(axis=1)
        return float(2 ** np.average(self.log2_steps, weights=of_steps))

    def _likelihoods(
        self, block: Block, chosen: np.ndarray, codes: np.ndarray, n_groups: int, tables: Tables, *, by_step: bool
    ) -> np.ndarray:
        return evidence.likelihoods(
            block, chosen, codes, n_groups, self.ladder, tables, self.log_prior, by_step=by_step
        )[0]


def posterior(masses: np.ndarray) -> np.ndarray:
    """Return each family's probability, with the odds of bimodality leaning to its share among these events."""
    pooled = masses.reshape(-1, 4) @ np.eye(3)[[0, 1, 1, 2]]
    prior = _PRIOR.sum(axis=0) @ np.eye(3)[[0, 1, 1, 2]]
    factors = np.ones(3)
    for _ in range(30):  # Expectation-maximisation, with the prior worth about 90 events
        factors = 1 + factors * ((1 / (pooled @ factors)) @ pooled) / prior
    shifted = masses * [np.clip(factors[0] / factors[1], 1 / _MOST_SHIFT, _MOST_SHIFT), 1, 1, 1]
    return shifted / shifted.sum(axis=-1, keepdims=True)


def label(probabilities: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """Return positions in `keys.MODALITIES`."""
    p_bimodal, p_broad = probabilities[..., 0], probabilities[..., 1]
    cases = {
        "bimodal": p_bimodal >= _CERTAINTY,
        "undetermined": p_bimodal > 1 - _CERTAINTY,
        "excluded": psi < _INTERMEDIATE,
        "included": psi > 1 - _INTERMEDIATE,
        "multimodal": p_broad > 0.5,
    }
    positions = [keys.MODALITIES.index(name) for name in cases]
    return np.select(list(cases.values()), positions, keys.MODALITIES.index("middle"))
