"""How much each observation says about mean Psi. Every test builds on these weights.

At depth t, an observed Psi has variance Psi (1 - Psi) [rho + (1 - rho) / m], where m = (t + kappa) / (1 + kappa)
is its worth in molecules and rho is the event's biological spread. Its weight is the inverse of the bracket.

An including molecule gives more reads than a skipping one, so weights taken from raw counts would tie the mean
to depth. The isoform with more junctions is therefore thinned to the other's scale, and each quantity is averaged
over that thinning. The weighted mean is then unbiased at every depth.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import comb

from scsplice._core.block import Block

_LARGEST_COUNT = 255  # Beyond this, the scatter that thinning adds is negligible.
_TYPICAL_RHO = 0.1
_TURNS = 2  # Sums that take the entries in turn, so that no addition waits for the one before it
# Where molecules are few, m takes some copies of one molecule for more molecules. With exponential amplification
# and one molecule a cell, this factor makes the variance exact.
_COPIES = 1.4
# Pseudo-observations behind the priors on rho and on dispersion, in units of Psi (1 - Psi).
_RHO_PRIOR, _POOLED_PRIOR, _LEVEL_PRIOR, _LEAST_PRIOR = 2.0, 1.0, 4.0, 0.2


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
    df: np.ndarray  # Degrees of freedom of the dispersion, for each event


def weigh(block: Block, kappa: np.ndarray, codes: np.ndarray, n_levels: int, *, pairs: bool = True) -> Weighted:
    """Weigh each entry, with the event's spread estimated within levels. All cells must have a level."""
    return thinned(block, kappa, *spread(block, kappa, codes, n_levels), pairs=pairs)


def thinned(block: Block, kappa: np.ndarray, rho: np.ndarray, mean: np.ndarray, *, pairs: bool = True) -> Weighted:
    """Weigh each entry, given each event's spread and rough mean. Only `levels` needs the `pairs`."""
    fewer, more = np.minimum(block.n_inclusion, block.n_exclusion), np.maximum(block.n_inclusion, block.n_exclusion)
    kept_shares, rule_of = np.unique(np.append(fewer / more, 1), return_inverse=True)
    rules = np.stack([_quadrature(share) for share in kept_shares])
    found = _thinned(block, kappa, rho, mean, rules, rule_of, 5 if pairs else 3)
    return Weighted._make([*found, found[0, :0], found[0, :0]][:5])


def levels(block: Block, weighted: Weighted, codes: np.ndarray, n_levels: int) -> Levels:
    """Estimate each level's mean and its precision. Levels have their own dispersion, shrunk to the event's."""
    sums = _level_sums(block, weighted, codes, n_levels).transpose(2, 0, 1)  # numba would take seconds to compile this.
    n_cells, total, psi_sum, variance, pairs, mixed, total2, cross, psi_sum2 = sums
    total, variance = np.where(n_cells > 0, total, 1), np.where(n_cells > 0, variance, 1)
    psi = np.clip(psi_sum / total, 0, 1)
    # The derivative of the mean with respect to one isoform's rate, found by removing a read, comes to this.
    shielded = np.clip((pairs - mixed / np.maximum(psi * (1 - psi), 1e-12)) / total, 0, 1)
    variance = variance * (1 + _COPIES * shielded)

    # Residuals show the dispersion in proportion to the cells and to Psi (1 - Psi).
    free_cells = np.where(n_cells > 1, total**2 / np.maximum(total2, 1e-300) - 1, 0)
    squares = np.maximum(psi_sum2 - 2 * psi * cross + psi**2 * total2, 0)
    expected, observed = free_cells * psi * (1 - psi), squares * (free_cells + 1) * (n_cells > 1) / variance
    of_event = (observed.sum(axis=1) + _POOLED_PRIOR) / (expected.sum(axis=1) + _POOLED_PRIOR)
    # Values that are nearly all 0 or 1 have a variance that their mean fixes, so they need little from other levels.
    binary = np.minimum(observed * variance / np.maximum(expected * total2, 1e-300), 1)
    borrowed = _LEVEL_PRIOR * (1 - binary) ** 3 + _LEAST_PRIOR
    dispersion = (observed + borrowed * of_event[:, None]) / (expected + borrowed)
    worth = total / (variance * dispersion)
    df = free_cells.sum(axis=1) + 4 * _POOLED_PRIOR
    psi, size = np.where(n_cells > 0, psi, np.nan), total * worth * (n_cells > 0)
    return Levels(n_cells.astype(np.int64), psi, size, worth, shielded, df)


@njit(cache=True, nogil=True, error_model="numpy")
def spread(block: Block, kappa: np.ndarray, codes: np.ndarray, n_levels: int) -> np.ndarray:
    """Return two rows over events: rho, from what sampling leaves of the squared residuals, and the plain mean."""
    found, sums = np.zeros((2, len(block.events))), np.empty((_TURNS * n_levels, 5))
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
            sums[own, 0] += telling
            sums[own, 1] += telling * psi
            sums[own, 2] += telling * psi * psi
            sums[own, 3] += telling * sampling
            sums[own, 4] += telling * telling
        for row in range(n_levels, len(sums)):
            for field in range(5):
                sums[row % n_levels, field] += sums[row, field]
        excess, room = _RHO_PRIOR * _TYPICAL_RHO / 4, _RHO_PRIOR / 4
        for level in range(n_levels):
            telling = sums[level, 0]
            if telling > 1e-9:
                mean = sums[level, 1] / telling
                most = mean * (1 - mean) * (1 - sums[level, 4] / telling**2)
                excess += sums[level, 2] - telling * mean * mean - most * sums[level, 3]
                room += most * (telling - sums[level, 3])
        found[0, event] = min(max(excess / room, 0.01), 1.0)
        found[1, event] = psi_sum / max(int(n), 1)
    return found


@cache
def _quadrature(keep: float) -> np.ndarray:
    """Return three points (less the mean) and their chances that stand in for Binomial(count, `keep`).

    This is Gauss's rule, by the method of Golub and Welsch. The array is (points, chances) x (2 count + alone). An
    observation is alone if the other isoform has no read; it then vanishes when all of its own are thinned away.
    """
    kept, count = np.arange(_LARGEST_COUNT + 1.0), np.repeat(np.arange(_LARGEST_COUNT + 1.0), 2)[:, None]
    chance = comb(count, kept) * keep**kept * (1 - keep) ** np.maximum(count - kept, 0)
    chance[1::2, 0] = 0
    offset = kept - keep * count
    basis, triangle = np.linalg.qr(np.sqrt(chance)[..., None] * offset[..., None] ** np.arange(3))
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
    inputs = np.empty((8, min(block.n_cells, len(block.psi))), np.float32)
    for event in range(len(block.events)):
        start, n = block.indptr[event], block.indptr[event + 1] - block.indptr[event]
        fewer, rule = min(block.n_inclusion[event], block.n_exclusion[event]), rules[rule_of[event]]
        thin_inclusion = block.n_inclusion[event] >= block.n_exclusion[event]
        keep = fewer / max(block.n_inclusion[event], block.n_exclusion[event])
        counts, others = (block.inclusion, block.exclusion) if thin_inclusion else (block.exclusion, block.inclusion)
        for at in range(np.uint64(n)):
            entry = np.uint64(start) + at
            row = np.uint64(2 * min(counts[entry], _LARGEST_COUNT) + (others[entry] == 0))
            for point in range(3):
                inputs[point, at], inputs[3 + point, at] = keep * counts[entry] + rule[point, row], rule[3 + point, row]
            inputs[6, at], inputs[7, at] = others[entry], fewer * kappa[np.uint64(block.cells[entry])]
        averaged_out = np.float32((1 - keep) * (1 - means[event] if thin_inclusion else means[event]))
        for point in range(3):
            _add_point(inputs, point, np.float32(spreads[event]), averaged_out, found, np.uint64(start), np.uint64(n))
        if not thin_inclusion:
            for flipped in range(start, start + n):
                found[1, flipped] = found[0, flipped] - found[1, flipped]
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _add_point(
    inputs: np.ndarray, point: int, rho: float, averaged_out: float, found: np.ndarray, start: int, n: int
) -> None:
    """Add one outcome of the thinning to `found`. Straight float32 loops let the processor take many at once."""
    one, tiny = np.float32(1), np.float32(1e-3)
    kept, chance, other, noise = inputs[point], inputs[3 + point], inputs[6], inputs[7]
    total, share, variance = found[0, start:], found[1, start:], found[2, start:]
    for at in range(n):
        own = kept[at] if kept[at] > tiny else np.float32(0)
        depth = max(own + other[at], tiny)
        scale = rho * depth + one + noise[at] - rho
        inverse = one / (depth * scale)
        per_read = (depth + noise[at]) * inverse
        total[at] += chance[at] * per_read * depth
        share[at] += chance[at] * per_read * own
        variance[at] += chance[at] * per_read * depth * (one - (one - rho) * averaged_out * depth * inverse)
    if len(found) == 3:
        return
    pairs, mixed = found[3, start:], found[4, start:]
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
    sums = np.zeros((len(block.events), n_levels, 9))
    for event in range(len(block.events)):
        for entry in range(np.uint64(block.indptr[event]), np.uint64(block.indptr[event + 1])):
            level = np.uint32(codes[np.uint32(block.cells[entry])])
            weight, psi = np.float64(weighted.weight[entry]), np.float64(weighted.weighted_psi[entry])
            sums[event, level, 0] += 1
            sums[event, level, 1] += weight
            sums[event, level, 2] += psi
            sums[event, level, 3] += weighted.variance[entry]
            sums[event, level, 4] += weighted.pairs[entry]
            sums[event, level, 5] += weighted.mixed_pairs[entry]
            sums[event, level, 6] += weight * weight
            sums[event, level, 7] += weight * psi
            sums[event, level, 8] += psi * psi
    return sums
