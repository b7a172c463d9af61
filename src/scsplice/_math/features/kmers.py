"""Counts of k-mers, and the k-mers that a motif matches."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from scsplice._math.features.bases import BASES, word_numbers

# A letter's position has one bit for each of A, C, G and T that it allows.
IUPAC = "-ACMGRSVTWYHKDBN"


def kmer_names(lengths: Sequence[int]) -> list[str]:
    """List the k-mers of each length in alphabetical order."""
    return ["".join(word) for k in lengths for word in product(BASES, repeat=k)]


def count_kmers(bases: np.ndarray, lengths: Sequence[int]) -> sparse.csr_matrix:
    """Count, in each row, the k-mers that have no unknown base. Columns follow `kmer_names`."""
    parts = []
    for k in lengths:
        words = np.sort(word_numbers(sliding_window_view(bases, k, axis=1)), axis=1)
        known = words >= 0
        indptr = np.concatenate([[0], np.cumsum(known.sum(axis=1))])
        counts = sparse.csr_matrix((np.ones(indptr[-1], np.int16), words[known], indptr), (len(bases), 4**k))
        counts.sum_duplicates()
        parts.append(counts)
    return sparse.hstack(parts, format="csr")


def motif_pattern(probabilities: np.ndarray, threshold: float) -> str:
    """Spell, in IUPAC letters, the bases that reach the threshold at each position of a positions x 4 matrix."""
    return "".join(IUPAC[bits] for bits in (probabilities >= threshold) @ [1, 2, 4, 8])


def matching_kmers(patterns: Sequence[str], lengths: Sequence[int]) -> np.ndarray:
    """Flag, as k-mers x patterns, where the shorter of the two fits inside the longer with only allowed bases."""
    parts = []
    for k in lengths:
        words = 1 << np.indices((4,) * k, np.uint8).reshape(k, -1)
        matches = np.zeros((4**k, len(patterns)), bool)
        for column, pattern in enumerate(patterns):
            padding = "N" * (k - len(pattern))
            allowed = np.array([IUPAC.index(letter) for letter in padding + pattern + padding], np.uint8)
            matches[:, column] = (sliding_window_view(allowed, k)[:, :, None] & words).all(axis=1).any(axis=0)
        parts.append(matches)
    return np.concatenate(parts)


def set_statistics(scores: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return the one-sample t of each set's k-mer scores against the mean of all. NaN scores are left out."""
    known = np.isfinite(scores)
    if not known.any():
        return np.full(members.shape[1], np.nan)
    centred, members = scores[known] - scores[known].mean(), members[known].astype(np.float64)
    sizes = members.sum(axis=0)
    sizes[sizes < 2] = np.nan
    means = centred @ members / sizes
    variances = (centred**2 @ members - sizes * means**2) / (sizes - 1)
    return means / np.sqrt(np.where(variances > 1e-12, variances, np.nan) / sizes)
