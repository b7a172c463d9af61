"""Spearman's correlation of one event's Psi with every gene, and a p-value that read depth cannot earn."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from scsplice._math.gene_ranks import SortedGenes, rank_sums

_MOST_SKEW = 0.05  # Up to here, the t distribution is close enough.
_CELLS_PER_TERM = 15
_MOST_CHANCE_CORRELATION = 0.5


class Depth(NamedTuple):
    """What the guard needs, with a row per observed cell. Reads are given both per junction and in all."""

    residual: np.ndarray  # Psi's, with a mean of 0 at every depth
    own_reads: np.ndarray
    other_reads: np.ndarray  # On the cell's other events
    n_events: np.ndarray


def correlate(
    genes: SortedGenes, cells: np.ndarray, psi: np.ndarray, depth: Depth | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return rho and its p-value for each gene, NaN where the gene is constant. Psi must vary.

    With `depth`, the p-value is the largest of Spearman's and those of score tests that each hold some depth fixed.
    """
    n, ranks = len(cells), _centred_ranks(psi)
    guards = [] if depth is None else [(q, depth.residual - q @ (q.T @ depth.residual)) for q in _depth_bases(depth)]
    parts = [ranks[:, None], *(np.column_stack([rest, q, q * rest[:, None] ** 2]) for q, rest in guards)]
    square_weights = np.array([rest**2 for _, rest in guards]).reshape(-1, n).T
    sums, square_sums, spread, third = rank_sums(genes, cells, np.hstack(parts), np.ascontiguousarray(square_weights))
    products, *of_guards = np.split(sums, np.cumsum([part.shape[1] for part in parts[:-1]], dtype=int), axis=1)

    spread = np.where(spread > 0, spread, np.nan)
    rho = np.clip(products[:, 0] / np.sqrt(spread * (ranks @ ranks)), -1, 1)
    skew = np.sqrt(n) * third / spread**1.5 * (ranks**3).sum() / (ranks @ ranks) ** 1.5
    pval = _spearman_pval(rho, skew, n)
    if guards:
        scores = [_score(of_guards[at], square_sums[:, at], spread, *guard) for at, guard in enumerate(guards)]
        pval = np.maximum(pval, 2 * ndtr(-np.min(scores, axis=0)))
    return rho, pval


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties + len(values)) / 2)[which]


def _spearman_pval(rho: np.ndarray, skew: np.ndarray, n: int) -> np.ndarray:
    """Return the usual t test, but allow for the `skew` that ties on both sides give rho under permutation.

    Otherwise a gene seen in just the one cell with an odd Psi would have rho = 1 and p = 0.
    """
    size, towards = np.abs(rho), skew * np.sign(rho)
    skewed = towards > _MOST_SKEW
    z, gamma = size[skewed] * np.sqrt(n - 1), towards[skewed]
    normal = 6 / gamma * (np.cbrt(1 + gamma * z / 2) - 1) + gamma / 6  # Wilson and Hilferty's transform.
    size[skewed] = np.minimum(z, normal) / np.sqrt(n - 1)
    with np.errstate(divide="ignore"):
        return 2 * stdtr(n - 2, -size * np.sqrt((n - 2) / (1 - size**2)))


def _depth_bases(depth: Depth) -> list[np.ndarray]:
    """Return orthonormal smooth functions of the cell's depth, and of each count of the event's own reads.

    These are held fixed one at a time. Holding the event's reads fixed clears a gene that follows those very reads,
    but ties Psi to the molecules behind them, so it cannot stand in for the first test.
    """
    n = len(depth.residual)

    def follows_psi(reads: np.ndarray) -> float:
        ranks = _centred_ranks(reads)
        return abs(ranks @ depth.residual) / max(np.linalg.norm(ranks) * np.linalg.norm(depth.residual), 1e-300)

    def orthonormal(reads: np.ndarray, *more: np.ndarray) -> np.ndarray:
        terms = [np.ones(n), _centred_ranks(reads) / n, np.log1p(reads), *more][: 2 + n // _CELLS_PER_TERM]
        vectors, sizes, _ = np.linalg.svd(np.column_stack(terms), full_matrices=False)
        return vectors[:, sizes > 1e-9 * sizes[0]]

    # Isoforms differ in junctions, so where depth hardly varies, one way of counting reads is Psi in disguise.
    other = min(depth.other_reads.T, key=follows_psi)
    own = [reads for reads in depth.own_reads.T if follows_psi(reads) < _MOST_CHANCE_CORRELATION]
    place = _centred_ranks(other) / n
    return [orthonormal(other, _centred_ranks(depth.n_events) / n, place**2, place**3), *map(orthonormal, own)]


def _score(
    sums: np.ndarray, square_sums: np.ndarray, spread: np.ndarray, basis: np.ndarray, residual: np.ndarray
) -> np.ndarray:
    """Return |z| for the product of Psi and the gene's rank, both less what `basis` explains of them.

    Psi's spread follows depth too, so the variance is the larger of the pooled one and the sandwich.
    """
    (n, n_terms), noise = basis.shape, residual @ residual
    if noise < 1e-18:
        return np.zeros(len(sums))
    score, fit, weighted_fit = sums[:, 0], sums[:, 1 : 1 + n_terms], sums[:, 1 + n_terms :]
    unexplained = spread + (fit @ basis.sum(axis=0)) ** 2 / n - (fit**2).sum(axis=1)
    sandwich = square_sums + ((fit @ ((basis.T * residual**2) @ basis) - 2 * weighted_fit) * fit).sum(axis=1)
    variance = np.maximum(n * sandwich, unexplained * noise) / (n - n_terms)
    # A gene that depth explains in full leaves only rounding errors.
    return np.abs(score) / np.sqrt(np.where(unexplained > 1e-9 * spread, variance, np.inf))
