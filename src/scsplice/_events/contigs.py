"""Names of contigs and strands."""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

STRANDS = pd.Index([".", "+", "-"], dtype=object)  # In the order of STAR's codes
UNKNOWN, PLUS, MINUS = range(3)

_PREFIX = re.compile(
    r"(?i)^(chr(omosome|om)?[_-]?)+(?=.)"
)  # rMATS adds its own to any name that lacks a lower-case one.
_CHROMOSOME = re.compile(r"\d+[A-Za-z]?|[IVX]+|[MYZW]")
_MITOCHONDRION = ("MT", "MITO", "MTDNA")


def standard_contigs(contigs: ArrayLike) -> np.ndarray:
    """Return keys by which contigs match, whatever their prefix and case: ``1`` is ``Chr1``, and ``Mt`` is ``chrM``."""
    return _respelled(contigs, _as_key)


def id_contigs(contigs: ArrayLike) -> np.ndarray:
    """Spell contigs for the ids of events: chromosomes as ``chr1``, and scaffolds without a prefix."""
    return _respelled(contigs, _in_ids)


@lru_cache(maxsize=1 << 16)
def _as_key(name: str) -> str:
    return _in_ids(re.sub(r"^0+(?=\d)", "", _PREFIX.sub("", name).upper()))


def _in_ids(name: str) -> str:
    bare = _PREFIX.sub("", name)
    bare = "M" if bare.upper() in _MITOCHONDRION else bare.upper() if bare in ("x", "y", "m") else bare
    return f"chr{bare}" if _CHROMOSOME.fullmatch(bare) else bare


def _respelled(contigs: ArrayLike, spell: Callable[[str], str]) -> np.ndarray:
    codes, names = pd.factorize(pd.Series(contigs))
    return np.array([spell(str(name)) for name in names], dtype=object)[codes]
