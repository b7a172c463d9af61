"""anchor's modalities (Song et al. 2017): Bayes factors of four Beta families against the uniform density."""

import numpy as np
from numba import njit
from scipy.special import betaln

from scsplice._core import keys
from scsplice._core.block import Block

FAMILIES = keys.MODALITIES[:4]
_STEPS, _ONES = np.arange(2.0, 21.0), np.ones(19)
_ALPHA = np.stack([_ONES, _STEPS, _STEPS, 1 / (_STEPS + 10)])
_BETA = np.stack([_STEPS, _ONES, _STEPS, 1 / (_STEPS + 10)])
_LOG_NORM = betaln(_ALPHA, _BETA)


def log_bayes_factors(block: Block, codes: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Return observed cells (events x groups) and natural-log Bayes factors (events x groups x families)."""
    return _log_bayes_factors(block, codes, n_groups, _ALPHA, _BETA, _LOG_NORM)


def label(log_factors: np.ndarray, threshold: float) -> np.ndarray:
    """Return positions in `keys.MODALITIES`. The one-sided families are tried first, as anchor does."""
    one_sided, two_sided = log_factors[..., :2], log_factors[..., 2:]
    return np.select(
        [one_sided.max(axis=-1) > threshold, two_sided.max(axis=-1) >= threshold],
        [one_sided.argmax(axis=-1), 2 + two_sided.argmax(axis=-1)],
        keys.MODALITIES.index("multimodal"),
    )


@njit(cache=True, nogil=True)
def _log_bayes_factors(
    block: Block, codes: np.ndarray, n_groups: int, alpha: np.ndarray, beta: np.ndarray, log_norm: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_cells = np.zeros((len(block.events), n_groups), np.int64)
    factors = np.zeros((len(block.events), n_groups, len(alpha)))
    fits = np.empty(alpha.shape[1])
    log_near, log_far = np.log(0.999), np.log(0.001)  # anchor moves only exact 0 and 1 inwards.
    for event in range(len(block.events)):
        log_psi, log_rest = np.zeros(n_groups), np.zeros(n_groups)
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            group, psi = codes[np.uint32(block.cells[entry])], block.psi[entry]
            if group >= 0:
                n_cells[event, group] += 1
                log_psi[group] += log_near if psi == 1 else log_far if psi == 0 else np.log(psi)
                log_rest[group] += log_far if psi == 1 else log_near if psi == 0 else np.log(1 - psi)
        for group in range(n_groups):
            for family in range(len(alpha)):
                best, total = -np.inf, 0.0
                for model in range(len(fits)):
                    fits[model] = (
                        (alpha[family, model] - 1) * log_psi[group]
                        + (beta[family, model] - 1) * log_rest[group]
                        - n_cells[event, group] * log_norm[family, model]
                    )
                    best = max(best, fits[model])
                for fit in fits:
                    if fit > best - 37:  # Smaller terms vanish in float64.
                        total += np.exp(fit - best)
                factors[event, group, family] = best + np.log(total / len(fits))
    return n_cells, factors
