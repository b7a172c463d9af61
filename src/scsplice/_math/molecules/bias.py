"""How unequally an event's two isoforms turn into reads, as through their lengths (equation 6 of docs/model.md)."""

import numpy as np
from scipy.special import softmax

from scsplice._core.block import Block
from scsplice._math.molecules import weights

TYPICAL_BIAS = 0.2
# Where Psi truly follows expression, the estimate runs high, so it is capped.
_BIASES = np.linspace(0, 0.3, 31)


def isoform_bias(sample: Block) -> float:
    """Estimate the root mean square, over events, of the log ratio of the two isoforms' rates.

    Such a bias moves the mean over reads in full, and the mean over cells only where a cell holds several
    molecules. The gap between the two means measures it.
    """
    n_events, no_noise = len(sample.events), np.zeros(sample.n_cells)
    event = sample.per_entry(np.arange(n_events))

    def mean_and_influence(weighted: weights.Weighted) -> tuple[np.ndarray, np.ndarray]:
        total = np.bincount(event, weighted.weight)
        mean = np.bincount(event, weighted.weighted_psi) / total
        return mean, (weighted.weighted_psi - mean[event] * weighted.weight) / total[event]

    one_level, plain_mean = np.zeros(sample.n_cells, np.int32), np.bincount(event, sample.psi) / np.bincount(event)
    by_cell = weights.thinned(sample, no_noise, np.ones(n_events), plain_mean)
    cell_mean, cell_influence = mean_and_influence(by_cell)
    read_mean, read_influence = mean_and_influence(weights.thinned(sample, no_noise, np.zeros(n_events), plain_mean))
    noise = np.bincount(event, (read_influence - cell_influence) ** 2) + 1e-6

    shielded = weights.levels(sample, by_cell, one_level, 1).shielded[:, 0]
    variance = noise + np.outer(_BIASES, cell_mean * (1 - cell_mean) * shielded) ** 2
    log_likelihood = -0.5 * (np.log(variance) + (read_mean - cell_mean) ** 2 / variance).sum(axis=1)
    return float(np.sqrt(softmax(log_likelihood - 0.5 * (_BIASES / TYPICAL_BIAS) ** 2) @ _BIASES**2))
