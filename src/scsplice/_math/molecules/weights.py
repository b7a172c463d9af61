"""How much each observation says about mean Psi. Every test builds on these weights.

At depth t, an observed Psi has variance Psi (1 - Psi) [rho + (1 - rho) / m], where m = (t + kappa) / (1 + kappa)
is its worth in molecules and rho is the event's biological spread. Its weight is the inverse of the bracket
(equation 7).

An including molecule gives more reads than a skipping one, so weights taken from raw counts would tie the mean
to depth. The isoform with more junctions is therefore thinned to the other's scale, and each quantity is averaged
over that thinning. The weighted mean is then unbiased at every depth.

Equations are those of docs/model.md. tests/helpers/plain_model.py has each kernel in plain NumPy.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from scsplice._core.block import Block
from scsplice._math.molecules.umis import umi_weights

_LARGEST_COUNT = 255  # Beyond this, the scatter that thinning adds is negligible.
_TYPICAL_RHO, _LEAST_RHO = 0.1, 0.01
_TURNS = 2  # Sums that take the entries in turn, so that no addition waits for the one before it
# Where molecules are few, m takes some copies of one molecule for more molecules. With exponential amplification
# and one molecule a cell, the variance would be 1.4 to 1.7 times too small without this factor.
_COPIES = 1.4
# Pseudo-observations behind the priors on rho and on dispersion, in units of Psi (1 - Psi).
_RHO_PRIOR, _POOLED_PRIOR, _LEVEL_PRIOR, _LEAST_PRIOR = 2.0, 1.0, 4.0, 0.2

# Places in the kernels' arrays. The first five are the fields of `Weighted`, and the next extend them to level sums.
_WEIGHT, _WEIGHTED_PSI, _VARIANCE, _PAIRS, _MIXED_PAIRS, _CELLS, _WEIGHT2, _CROSS, _WEIGHTED_PSI2 = range(9)
_TELLING, _TELLING_PSI, _TELLING_PSI2, _TELLING_SAMPLING, _TELLING2 = range(5)
_N_POINTS = 3
_KEPT, _CHANCE, _OTHER, _KAPPA = 0, _N_POINTS, 2 * _N_POINTS, 2 * _N_POINTS + 1  # The first two have a row per point.


class Weighted(NamedTuple):
    """Values for each entry of a block."""

    weight: np.ndarray
    weighted_psi: np.ndarray
    variance: np.ndarray  # Of the weighted residual, over Psi (1 - Psi); close to the weight
    pairs: np.ndarray  # How far the weight falls short of growing with depth, which pairs of reads account for
    mixed_pairs: np.ndarray  # The part of that from pairs of one including and one skipping read, halved


class Levels(NamedTuple):
    """Events x levels estimates, where a level is a set of cells taken to share a mean."""

    n_cells: np.ndarray
    psi: np.ndarray
    size: np.ndarray  # Independent draws that would give the mean the same precision
    worth: np.ndarray  # Those draws per unit of weight
    shielded: np.ndarray  # A lone molecule shows its isoform however well it amplifies, so this share has no bias
    df: np.ndarray  # Degrees of freedom of the dispersion, events x families


def weigh(block: Block, kappa: np.ndarray, codes: np.ndarray, n_levels: int, *, pairs: bool = True) -> Weighted:
    """Weigh each entry, with the event's spread estimated within levels. All cells must have a level."""
    return thinned(block, kappa, *spread(block, kappa, codes.astype(np.int32, copy=False), int(n_levels)), pairs=pairs)


def thinned(block: Block, kappa: np.ndarray, rho: np.ndarray, mean: np.ndarray, *, pairs: bool = True) -> Weighted:
    """Weigh each entry, given each event's spread and rough mean (equations 8 and 10). `levels` needs the `pairs`."""
    if len(block.seen_twice):
        weight, weighted_psi, variance = umi_weights(block, rho, mean)
        return Weighted(weight, weighted_psi, variance, np.zeros_like(weight), np.zeros_like(weight))
    fewer, more = np.minimum(block.n_inclusion, block.n_exclusion), np.maximum(block.n_inclusion, block.n_exclusion)
    kept_shares, rule_of = np.unique(np.append(fewer / more, 1), return_inverse=True)
    rules = np.array([_quadrature(share) for share in kept_shares], order="C")
    found = _thinned(block, kappa, rho, mean, rules, rule_of, len(Weighted._fields) if pairs else _PAIRS)
    nothing = found[_WEIGHT, :0]
    return Weighted._make(found if pairs else [*found, nothing, nothing])


def levels(
    block: Block, weighted: Weighted, codes: np.ndarray, n_levels: int, family: np.ndarray | None = None
) -> Levels:
    """Estimate each level's mean and its precision (equations 11 to 13).

    Levels have their own dispersion, shrunk to that of their `family`; by default all form one.
    """
    family = np.zeros(n_levels, int) if family is None else family
    member = np.eye(family.max() + 1)[family]
    sums = _level_sums(block, weighted, codes, n_levels).transpose(2, 0, 1)  # numba would take seconds to compile this.
    total, psi_sum, variance, pairs, mixed, n_cells, total2, cross, psi_sum2 = sums
    total, variance = np.where(n_cells > 0, total, 1), np.where(n_cells > 0, variance, 1)
    psi = np.clip(psi_sum / total, 0, 1)
    # The derivative of the mean with respect to one isoform's rate, found by removing a read, comes to this.
    shielded = np.clip((pairs - mixed / np.maximum(psi * (1 - psi), 1e-12)) / total, 0, 1)
    variance = variance * (1 + _COPIES * shielded)

    # Residuals show the dispersion in proportion to the cells and to Psi (1 - Psi).
    free_cells = np.where(n_cells > 1, total**2 / np.maximum(total2, 1e-300) - 1, 0)
    squares = np.maximum(psi_sum2 - 2 * psi * cross + psi**2 * total2, 0)
    expected, observed = free_cells * psi * (1 - psi), squares * (free_cells + 1) * (n_cells > 1) / variance
    pooled = (observed @ member + _POOLED_PRIOR) / (expected @ member + _POOLED_PRIOR)
    # Values that are nearly all 0 or 1 have a variance that their mean fixes, so they need little from other levels.
    binary = np.minimum(observed * variance / np.maximum(expected * total2, 1e-300), 1)
    borrowed = _LEVEL_PRIOR * (1 - binary) ** 3 + _LEAST_PRIOR
    dispersion = (observed + borrowed * pooled[:, family]) / (expected + borrowed)
    worth = total / (variance * dispersion)
    df = free_cells @ member + 4 * _POOLED_PRIOR
    psi, size = np.where(n_cells > 0, psi, np.nan), total * worth * (n_cells > 0)
    return Levels(n_cells.astype(np.int64), psi, size, worth, shielded, df)


@njit(cache=True, nogil=True, error_model="numpy")
def spread(block: Block, kappa: np.ndarray, codes: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each event's rho, from what sampling leaves of the squared residuals (equation 9), and its plain mean."""
    rho, plain_mean = np.zeros(len(block.events)), np.zeros(len(block.events))
    sums = np.empty((_TURNS * n_levels, _TELLING2 + 1))
    samplings = np.empty(min(block.n_cells, len(block.psi)), np.float32)
    for event in range(len(block.events)):
        sums.fill(0)
        start, n = np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1] - block.indptr[event])
        fewer = min(block.n_inclusion[event], block.n_exclusion[event])
        per_inclusion = np.float32(fewer / block.n_inclusion[event])
        per_exclusion, one = np.float32(fewer / block.n_exclusion[event]), np.float32(1)
        for at in range(n):
            samplings[at] = fewer * kappa[np.uint32(block.cells[start + at])]
        for at in range(n):
            included, skipped = np.float32(block.inclusion[start + at]), np.float32(block.exclusion[start + at])
            depth = max(included * per_inclusion + skipped * per_exclusion, one)
            samplings[at] = (one + samplings[at]) / (depth + samplings[at])
        psi_sum = 0.0
        for at in range(n):
            psi = block.psi[start + at]
            own = np.uint32(codes[np.uint32(block.cells[start + at])] + n_levels * np.int64(at % np.uint64(_TURNS)))
            sampling = np.float64(samplings[at])
            telling = (1 - sampling) ** 2  # A lone molecule says nothing about spread.
            psi_sum += psi
            sums[own, _TELLING] += telling
            sums[own, _TELLING_PSI] += telling * psi
            sums[own, _TELLING_PSI2] += telling * psi * psi
            sums[own, _TELLING_SAMPLING] += telling * sampling
            sums[own, _TELLING2] += telling * telling
        for row in range(n_levels, len(sums)):
            for field in range(_TELLING2 + 1):
                sums[row % n_levels, field] += sums[row, field]
        excess, room = _RHO_PRIOR * _TYPICAL_RHO / 4, _RHO_PRIOR / 4
        for level in range(n_levels):
            telling = sums[level, _TELLING]
            if telling > 1e-9:
                mean = sums[level, _TELLING_PSI] / telling
                most = mean * (1 - mean) * (1 - sums[level, _TELLING2] / telling**2)
                excess += sums[level, _TELLING_PSI2] - telling * mean * mean - most * sums[level, _TELLING_SAMPLING]
                room += most * (telling - sums[level, _TELLING_SAMPLING])
        rho[event] = min(max(excess / room, _LEAST_RHO), 1.0)
        plain_mean[event] = psi_sum / max(int(n), 1)
    return rho, plain_mean


@cache
def _quadrature(keep: float) -> np.ndarray:
    """Return three points (less the mean) and their chances that stand in for Binomial(count, `keep`).

    This is Gauss's rule, by the method of Golub and Welsch. The array is (points, chances) x (2 count + alone). An
    observation is alone if the other isoform has no read; it then vanishes when all of its own are thinned away.
    """
    kept, count = np.arange(_LARGEST_COUNT + 1.0), np.repeat(np.arange(_LARGEST_COUNT + 1.0), 2)[:, None]
    binomial = np.eye(len(kept))  # Each row after the first follows from the one before.
    for n in range(1, len(kept)):
        binomial[n] = np.convolve(binomial[n - 1, :-1], [1 - keep, keep])
    chance = np.repeat(binomial, 2, axis=0)
    chance[1::2, 0] = 0
    offset = kept - keep * count
    basis, triangle = np.linalg.qr(np.sqrt(chance)[..., None] * offset[..., None] ** np.arange(_N_POINTS))
    basis *= np.abs(np.diagonal(triangle, axis1=1, axis2=2))[:, None] > 1e-9  # Fewer outcomes need fewer points.
    points, vectors = np.linalg.eigh(basis.swapaxes(1, 2) @ (offset[..., None] * basis))
    return np.hstack([points, vectors[:, 0] ** 2 * chance.sum(axis=1, keepdims=True)]).T.astype(np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def _thinned(
    block: Block,
    kappa: np.ndarray,
    spreads: np.ndarray,
    means: np.ndarray,
    rules: np.ndarray,
    rule_of: np.ndarray,
    n_fields: int,
) -> np.ndarray:
    found = np.zeros((n_fields, len(block.psi)), np.float32)
    inputs = np.empty((_KAPPA + 1, min(block.n_cells, len(block.psi))), np.float32)
    for event in range(len(block.events)):
        start, n = block.indptr[event], block.indptr[event + 1] - block.indptr[event]
        fewer, rule = min(block.n_inclusion[event], block.n_exclusion[event]), rules[rule_of[event]]
        thin_inclusion = block.n_inclusion[event] >= block.n_exclusion[event]
        keep = fewer / max(block.n_inclusion[event], block.n_exclusion[event])
        counts, others = (block.inclusion, block.exclusion) if thin_inclusion else (block.exclusion, block.inclusion)
        for at in range(np.uint64(n)):
            entry = np.uint64(start) + at
            row = np.uint64(2 * min(counts[entry], _LARGEST_COUNT) + (others[entry] == 0))
            for point in range(_N_POINTS):
                inputs[_KEPT + point, at] = keep * counts[entry] + rule[_KEPT + point, row]
                inputs[_CHANCE + point, at] = rule[_CHANCE + point, row]
            inputs[_OTHER, at], inputs[_KAPPA, at] = others[entry], fewer * kappa[np.uint64(block.cells[entry])]
        averaged_out = np.float32((1 - keep) * (1 - means[event] if thin_inclusion else means[event]))
        for point in range(_N_POINTS):
            _add_point(inputs, point, np.float32(spreads[event]), averaged_out, found, np.uint64(start), np.uint64(n))
        if not thin_inclusion:
            for flipped in range(start, start + n):
                found[_WEIGHTED_PSI, flipped] = found[_WEIGHT, flipped] - found[_WEIGHTED_PSI, flipped]
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _add_point(
    inputs: np.ndarray, point: int, rho: float, averaged_out: float, found: np.ndarray, start: int, n: int
) -> None:
    """Add one outcome of the thinning to `found`. Straight float32 loops let the processor take many at once."""
    one, tiny = np.float32(1), np.float32(1e-3)
    kept, chance, other, noise = inputs[_KEPT + point], inputs[_CHANCE + point], inputs[_OTHER], inputs[_KAPPA]
    total, share, variance = found[_WEIGHT, start:], found[_WEIGHTED_PSI, start:], found[_VARIANCE, start:]
    for at in range(n):
        own = kept[at] if kept[at] > tiny else np.float32(0)
        depth = max(own + other[at], tiny)
        scale = rho * depth + one + noise[at] - rho
        inverse = one / (depth * scale)
        per_read = (depth + noise[at]) * inverse
        total[at] += chance[at] * per_read * depth
        share[at] += chance[at] * per_read * own
        variance[at] += chance[at] * per_read * depth * (one - (one - rho) * averaged_out * depth * inverse)
    if len(found) == _PAIRS:
        return
    pairs, mixed = found[_PAIRS, start:], found[_MIXED_PAIRS, start:]
    for at in range(n):
        own = kept[at] if kept[at] > tiny else np.float32(0)
        depth = max(own + other[at], tiny)
        per_read = (depth + noise[at]) / (depth * (rho * depth + one + noise[at] - rho))
        # With fewer than two reads there is hardly a pair.
        rest = max(depth - one, one)
        fall = (rest + noise[at]) / (rest * (rho * rest + one + noise[at] - rho)) - per_read
        fall = chance[at] * max(fall, np.float32(0)) * np.float32(depth > 1.5)
        pairs[at] += fall * depth * rest
        mixed[at] += fall * own * other[at]


@njit(cache=True, nogil=True)
def _level_sums(block: Block, weighted: Weighted, codes: np.ndarray, n_levels: int) -> np.ndarray:
    sums = np.zeros((len(block.events), n_levels, _WEIGHTED_PSI2 + 1))
    for event in range(len(block.events)):
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            level = np.uint32(codes[np.uint32(block.cells[entry])])
            weight, psi = np.float64(weighted.weight[entry]), np.float64(weighted.weighted_psi[entry])
            sums[event, level, _CELLS] += 1
            sums[event, level, _WEIGHT] += weight
            sums[event, level, _WEIGHTED_PSI] += psi
            sums[event, level, _VARIANCE] += weighted.variance[entry]
            sums[event, level, _PAIRS] += weighted.pairs[entry]
            sums[event, level, _MIXED_PAIRS] += weighted.mixed_pairs[entry]
            sums[event, level, _WEIGHT2] += weight * weight
            sums[event, level, _CROSS] += weight * psi
            sums[event, level, _WEIGHTED_PSI2] += psi * psi
    return sums
