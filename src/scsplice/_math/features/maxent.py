"""Splice-site strength by MaxEntScan (Yeo and Burge 2004), in bits."""

from collections.abc import Sequence

import numpy as np

from scsplice._math.features.bases import UNKNOWN, word_numbers

# The two nearly fixed bases of a site are scored on their own, as A, C, G, T against the background.
_BACKGROUND = np.array([0.27, 0.23, 0.23, 0.27])
_DONOR_PAIR = np.array([[0.004, 0.0032, 0.9896, 0.0032], [0.0034, 0.0039, 0.0042, 0.9884]])
_ACCEPTOR_PAIR = np.array([[0.9903, 0.0032, 0.0034, 0.0030], [0.0027, 0.0037, 0.9905, 0.0030]])
# An acceptor's other 21 bases: (start, length, sign) of five overlapping words, and of their four overlaps.
ACCEPTOR_WORDS = (
    *((start, 7, 1) for start in (0, 7, 14, 4, 11)),
    *((start, length, -1) for start, length in ((4, 3), (7, 4), (11, 3), (14, 4))),
)


def donor_scores(bases: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Score rows of 3 exonic and 6 intronic bases. A row with an unknown base is NaN."""
    pair, rest = _split(bases, 3, _DONOR_PAIR)
    return pair + np.log2(table[word_numbers(rest)])


def acceptor_scores(bases: np.ndarray, tables: Sequence[np.ndarray]) -> np.ndarray:
    """Score rows of 20 intronic and 3 exonic bases. A row with an unknown base is NaN."""
    scores, rest = _split(bases, 18, _ACCEPTOR_PAIR)
    for table, (start, length, sign) in zip(tables, ACCEPTOR_WORDS, strict=True):
        scores += sign * np.log2(table[word_numbers(rest[:, start : start + length])])
    return scores


def _split(bases: np.ndarray, at: int, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the score of the pair that begins `at`, and the other bases."""
    odds = np.pad(np.log2(shares / _BACKGROUND), ((0, 0), (0, 1)))
    scores = odds[0, bases[:, at]] + odds[1, bases[:, at + 1]]
    return np.where((bases == UNKNOWN).any(axis=1), np.nan, scores), np.delete(bases, [at, at + 1], axis=1)
