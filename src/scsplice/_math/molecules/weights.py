"""How much each observation says about mean Psi. Every test builds on these weights.

At depth t, an observed Psi has variance Psi (1 - Psi) [rho + (1 - rho) / m], where m = (t + kappa) / (1 + kappa)
is its worth in molecules and rho is the event's biological spread. Its weight is the inverse of the bracket.

An including molecule gives more reads than a skipping one, so weights taken from raw counts would tie the mean
to depth. The isoform with more junctions is therefore thinned to the other's scale, and each quantity is averaged
over that thinning. The weighted mean is then unbiased at every depth.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from scsplice._core.block import Block

_EXACT_UP_TO = 7  # Beyond this count, two points with the binomial's mean and variance stand in for it.
_TYPICAL_RHO = 0.1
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


def weigh(block: Block, kappa: np.ndarray, codes: np.ndarray, n_levels: int) -> Weighted:
    """Weigh each entry, with the event's spread estimated within levels. All cells must have a level."""
    return thinned(block, kappa, *spread(block, kappa, codes, n_levels))


def thinned(block: Block, kappa: np.ndarray, rho: np.ndarray, mean: np.ndarray) -> Weighted:
    """Weigh each entry, given each event's spread and rough mean."""
    return Weighted(*_thinned(block, kappa, rho, mean))


def levels(block: Block, weighted: Weighted, codes: np.ndarray, n_levels: int) -> Levels:
    """Estimate each level's mean and its precision. Levels have their own dispersion, shrunk to the event's."""
    n_cells, total, psi_sum, variance, pairs, mixed, total2, cross, psi_sum2 = _level_sums(
        block, weighted, codes, n_levels
    )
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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def spread(block: Block, kappa: np.ndarray, codes: np.ndarray, n_levels: int) -> np.ndarray:
    """Return two rows over events: rho, from what sampling leaves of the squared residuals, and the plain mean."""
    found, sums = np.zeros((2, len(block.events))), np.empty((n_levels, 5))
    for event in range(len(block.events)):
        sums.fill(0)
        fewer = min(block.n_inclusion[event], block.n_exclusion[event])
        per_inclusion, per_exclusion = fewer / block.n_inclusion[event], fewer / block.n_exclusion[event]
        for entry in range(block.indptr[event], block.indptr[event + 1]):
            cell, psi = block.cells[entry], block.psi[entry]
            depth = max(block.inclusion[entry] * per_inclusion + block.exclusion[entry] * per_exclusion, 1.0)
            sampling = (1 + fewer * kappa[cell]) / (depth + fewer * kappa[cell])
            telling, level = (1 - sampling) ** 2, codes[cell]  # A lone molecule says nothing about spread.
            found[1, event] += psi
            sums[level, 0] += telling
            sums[level, 1] += telling * psi
            sums[level, 2] += telling * psi * psi
            sums[level, 3] += telling * sampling
            sums[level, 4] += telling * telling
        excess, room = _RHO_PRIOR * _TYPICAL_RHO / 4, _RHO_PRIOR / 4
        for level in range(n_levels):
            telling = sums[level, 0]
            if telling > 0:
                mean = sums[level, 1] / telling
                most = mean * (1 - mean) * (1 - sums[level, 4] / telling**2)
                excess += sums[level, 2] - telling * mean * mean - most * sums[level, 3]
                room += most * (telling - sums[level, 3])
        found[0, event] = min(max(excess / room, 0.01), 1.0)
        found[1, event] /= max(block.indptr[event + 1] - block.indptr[event], 1)
    return found


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _thinned(block: Block, kappa: np.ndarray, spreads: np.ndarray, means: np.ndarray) -> np.ndarray:
    found = np.empty((5, len(block.psi)))
    chance, chance_for = np.zeros((_EXACT_UP_TO + 1, _EXACT_UP_TO + 1)), -1.0
    for event in range(len(block.events)):
        rho, fewer = spreads[event], min(block.n_inclusion[event], block.n_exclusion[event])
        thin_inclusion = block.n_inclusion[event] >= block.n_exclusion[event]
        keep = fewer / max(block.n_inclusion[event], block.n_exclusion[event])
        if keep != chance_for:  # Pascal's triangle: the binomial chance that `kept` of `count` reads remain
            chance[0, 0], chance_for = 1.0, keep
            for count in range(1, _EXACT_UP_TO + 1):
                chance[count, 0] = (1 - keep) * chance[count - 1, 0]
                for kept in range(1, count + 1):
                    chance[count, kept] = (1 - keep) * chance[count - 1, kept] + keep * chance[count - 1, kept - 1]
        averaged_out = (1 - keep) * (1 - means[event] if thin_inclusion else means[event])
        counts, others = (block.inclusion, block.exclusion) if thin_inclusion else (block.exclusion, block.inclusion)
        for entry in range(block.indptr[event], block.indptr[event + 1]):
            count, other, noise = counts[entry], others[entry], fewer * kappa[block.cells[entry]]
            is_exact, deviation = count <= _EXACT_UP_TO, np.sqrt(count * keep * (1 - keep))
            total, share, variance, pairs, mixed = 0.0, 0.0, 0.0, 0.0, 0.0
            for point in range(other == 0 if is_exact else 0, count + 1 if is_exact else 2):
                kept = float(point) if is_exact else count * keep + (2 * point - 1) * deviation
                depth, part = kept + other, chance[count, point] if is_exact else 0.5
                scale = rho * depth + 1 + noise - rho
                inverse = 1 / (depth * scale)
                per_read = (depth + noise) * inverse
                total += part * per_read * depth
                share += part * per_read * kept
                variance += part * per_read * depth * (1 - (1 - rho) * averaged_out * depth * inverse)
                fewer_reads = max(depth - 1, 1e-9)  # With one read there is no pair.
                fall = part * ((fewer_reads + noise) / (fewer_reads * max(scale - rho, 1e-9)) - per_read) * (depth > 1)
                pairs += fall * depth * fewer_reads
                mixed += fall * kept * other
            found[0, entry], found[1, entry] = total, share if thin_inclusion else total - share
            found[2, entry], found[3, entry], found[4, entry] = variance, pairs, mixed
    return found


@njit(cache=True, nogil=True)
def _level_sums(block: Block, weighted: Weighted, codes: np.ndarray, n_levels: int) -> np.ndarray:
    sums = np.zeros((len(block.events), n_levels, 9))
    for event in range(len(block.events)):
        for entry in range(block.indptr[event], block.indptr[event + 1]):
            level, weight, psi = codes[block.cells[entry]], weighted.weight[entry], weighted.weighted_psi[entry]
            sums[event, level, 0] += 1
            sums[event, level, 1] += weight
            sums[event, level, 2] += psi
            sums[event, level, 3] += weighted.variance[entry]
            sums[event, level, 4] += weighted.pairs[entry]
            sums[event, level, 5] += weighted.mixed_pairs[entry]
            sums[event, level, 6] += weight * weight
            sums[event, level, 7] += weight * psi
            sums[event, level, 8] += psi * psi
    return sums.transpose(2, 0, 1)
