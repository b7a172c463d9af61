"""Pools and bulk samples, whose rows vary far less than cells do (equation 20 of docs/model.md)."""

import numpy as np

from scsplice._core.block import Block

_INTERMEDIATE, _WELL_COVERED = 0.1, 20
_WELL_COVERED_SHARE = 0.15  # Single cells have a few such events too.
_KAPPAS = np.r_[0, 2.0 ** np.arange(-2, 9)]
_VARIANCES = 0.002 * 3.0 ** np.arange(7)  # On the logit scale
_PRIOR_DF = 6
_MOST_ENTRIES = 20_000


def spread(block: Block) -> float:
    """Return the variance of Psi over Psi (1 - Psi) in the typical well-covered event, or 1 if those are rare."""
    block, mean = _intermediate(block)
    n_rows = np.diff(block.indptr)
    depth = block.per_event(block.depth()) / n_rows
    if np.count_nonzero(depth >= _WELL_COVERED) <= _WELL_COVERED_SHARE * len(depth):
        return 1.0
    ratio = block.per_event((block.psi - block.per_entry(mean)) ** 2) / ((n_rows - 1) * mean * (1 - mean))
    return float(np.median(ratio[depth >= max(np.quantile(depth, 0.75), _WELL_COVERED)]))


def kappa(block: Block) -> float:
    """Return the kappa that best explains how the variance between rows falls with depth.

    Each event's variances may share a factor, whose prior is inverse chi-squared.
    """
    block = _intermediate(block)[0]
    block, mean = _intermediate(block.of_events(np.arange(0, len(block.events), len(block.psi) // _MOST_ENTRIES + 1)))
    bernoulli, depth = block.per_entry(mean * (1 - mean)), np.maximum(block.depth(), 1)
    squares, df = (block.psi - block.per_entry(mean)) ** 2 / bernoulli, np.diff(block.indptr) - 1

    def log_likelihood(kappa: float, between: float) -> float:
        variance = (1 + kappa) / (depth + kappa) * (1 - between * bernoulli) + between * bernoulli
        misfit = (df + _PRIOR_DF) * np.log(_PRIOR_DF + block.per_event(squares / variance))
        return -float((block.per_event(np.log(variance)) * df / (df + 1) + misfit).sum()) / 2

    return float(max(_KAPPAS, key=lambda each: max(log_likelihood(each, between) for between in _VARIANCES)))


def _intermediate(block: Block) -> tuple[Block, np.ndarray]:
    n_rows = np.diff(block.indptr)
    mean = block.per_event(block.psi) / np.maximum(n_rows, 1)
    chosen = np.flatnonzero((n_rows > 2) & (np.abs(mean - 0.5) < 0.5 - _INTERMEDIATE))
    return block.of_events(chosen), mean[chosen]
