"""Modalities under the molecule model: the posterior of each family of shapes (equation 4 of docs/model.md)."""

import numpy as np

from scsplice._core import keys
from scsplice._core.block import Block
from scsplice._core.parallel import thread_map
from scsplice._math.molecules import evidence
from scsplice._math.molecules.likelihood import SHAPE_CONCENTRATION, SHAPE_MEAN, Tables
from scsplice._math.molecules.technical import Technical, mean_over_median, step_weights

# Bimodal is U-shaped with at least a tenth of the cells at each end. Broad is close to uniform.
BIMODAL, _BROAD, _PEAKED, _ONE_SIDED = _FAMILIES = range(4)
_FAMILY = np.select(
    [np.abs(SHAPE_MEAN - 0.5) > 0.41, SHAPE_CONCENTRATION < 1, SHAPE_CONCENTRATION < 3],
    [_ONE_SIDED, BIMODAL, _BROAD],
    _PEAKED,
)
_SHAPE_WEIGHT = {BIMODAL: 1.0, _BROAD: 0.5, _PEAKED: 1.0, _ONE_SIDED: 0.7}
_PRIOR = np.eye(len(_FAMILIES))[_FAMILY] * [_SHAPE_WEIGHT[family] for family in _FAMILIES]
# The other events may move the odds of bimodality only so far, so that no label rests on them alone.
_MOST_SHIFT = 2.0

_CERTAINTY = 0.8
_INTERMEDIATE = 0.2
_TWICE_STEPS = 4


def kinds_of(n_inclusion: np.ndarray, n_exclusion: np.ndarray, seen_twice: np.ndarray) -> np.ndarray:
    """Return a row per event that says which table judges it: nI, nE, and the step of `seen_twice`."""
    steps = np.rint(seen_twice * _TWICE_STEPS) if len(seen_twice) else np.zeros(len(n_inclusion))
    return np.column_stack([n_inclusion, n_exclusion, steps]).astype(np.int64)


class Judge:
    """Judges blocks of events against tables that are built once."""

    def __init__(self, technical: Technical, kinds: np.ndarray) -> None:
        reach = np.ceil(2.2 * technical.event_spread)
        self.log2_steps = log2_steps = np.arange(-reach, reach + 1)
        self.log_prior = np.log(step_weights(log2_steps, 0, technical.event_spread or 1))
        self.ladder = evidence.ladder(technical.rates / mean_over_median(technical.event_spread), log2_steps)

        def tabulate(kind: tuple[int, ...]) -> Tables:
            n_inclusion, n_exclusion, step = kind
            return self.ladder.tables(
                technical.amplification, (n_inclusion, n_exclusion), seen_twice=step / _TWICE_STEPS
            )

        distinct = list(map(tuple, np.unique(kinds, axis=0).tolist()))
        self.tables = dict(zip(distinct, thread_map(tabulate, distinct, "Tables"), strict=True))

    def masses(self, block: Block, unmasked: np.ndarray, codes: np.ndarray, n_groups: int) -> np.ndarray:
        """Return prior times likelihood, events x groups x (bimodal, broad, peaked, one-sided)."""
        masses = np.empty((len(block.events), n_groups, len(_FAMILIES)))
        own = kinds_of(block.n_inclusion, block.n_exclusion, block.seen_twice)
        for kind, tables in self.tables.items():
            chosen = np.flatnonzero((own == kind).all(axis=1))
            fits, _ = evidence.likelihoods(
                block, chosen, codes, n_groups, self.ladder, tables, self.log_prior, unmasked=unmasked
            )
            masses[chosen] = fits[:, :, 0] @ _PRIOR
        return masses

    def rate_factor(self, block: Block, codes: np.ndarray) -> float:
        """Return the likeliest ratio of one event's coverage rate to that of the median event."""
        tables = self.tables[tuple(kinds_of(block.n_inclusion, block.n_exclusion, block.seen_twice)[0])]
        fits, _ = evidence.likelihoods(block, np.arange(1), codes, 1, self.ladder, tables, self.log_prior, by_step=True)
        return float(2 ** np.average(self.log2_steps, weights=fits[0, 0].sum(axis=1)))


def posterior(masses: np.ndarray) -> np.ndarray:
    """Return each family's probability, with the odds of bimodality leaning to its share among these events."""
    joined = np.eye(len(_FAMILIES))[[BIMODAL, _PEAKED, _PEAKED, _ONE_SIDED]][:, [BIMODAL, _PEAKED, _ONE_SIDED]]
    pooled, prior = masses.reshape(-1, len(_FAMILIES)) @ joined, _PRIOR.sum(axis=0) @ joined
    factors = np.ones(len(prior))
    for _ in range(30):  # Expectation-maximisation, with the prior worth about 90 events
        factors = 1 + factors * ((1 / (pooled @ factors)) @ pooled) / prior
    (bimodal, unimodal, _), shifted = factors, masses.copy()
    shifted[..., BIMODAL] *= np.clip(bimodal / unimodal, 1 / _MOST_SHIFT, _MOST_SHIFT)
    return shifted / shifted.sum(axis=-1, keepdims=True)


def label(probabilities: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """Return positions in `keys.MODALITIES`."""
    p_bimodal, p_broad = probabilities[..., BIMODAL], probabilities[..., _BROAD]
    cases = {
        "bimodal": p_bimodal >= _CERTAINTY,
        "undetermined": p_bimodal > 1 - _CERTAINTY,
        "excluded": psi < _INTERMEDIATE,
        "included": psi > 1 - _INTERMEDIATE,
        "multimodal": p_broad > 0.5,
    }
    positions = [keys.MODALITIES.index(name) for name in cases]
    return np.select(list(cases.values()), positions, keys.MODALITIES.index("middle"))
