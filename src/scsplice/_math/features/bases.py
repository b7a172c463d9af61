"""Sequences as arrays of numbers."""

from collections.abc import Sequence

import numpy as np

BASES = "ACGT"
UNKNOWN = len(BASES)


def encode(text: str, alphabet: str = BASES) -> np.ndarray:
    """Return each letter's position in the alphabet, or the alphabet's length for any other letter."""
    codes = np.full(256, len(alphabet), np.uint8)
    codes[list(alphabet.encode())] = range(len(alphabet))
    return codes[np.frombuffer(text.encode("ascii", "replace"), np.uint8)]


def encode_rows(sequences: Sequence[str], width: int) -> np.ndarray:
    """Encode sequences of one length as the rows of a matrix."""
    return encode("".join(sequences)).reshape(len(sequences), width)


def word_numbers(bases: np.ndarray) -> np.ndarray:
    """Number the words along the last axis alphabetically. A word with an unknown base is -1."""
    numbers = np.zeros(bases.shape[:-1], np.int32)
    unknown = np.zeros(bases.shape[:-1], bool)
    for base in np.moveaxis(bases, -1, 0):
        numbers = 4 * numbers + base
        unknown |= base == UNKNOWN
    return np.where(unknown, -1, numbers)


def gc_content(sequences: Sequence[str]) -> np.ndarray:
    """Return the share of G and C among each sequence's known bases, NaN where it has none."""
    counts = np.array([[sequence.count(base) for base in BASES] for sequence in sequences]).reshape(-1, 4)
    known = counts.sum(axis=1)
    return (counts[:, 1] + counts[:, 2]) / np.where(known > 0, known, np.nan)
