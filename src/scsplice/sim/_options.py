"""The values that the simulator's options may take."""

from collections.abc import Callable
from typing import Any

import numpy as np

type Seed = int | np.random.Generator | None
type Rule = tuple[Callable[[Any], object], str]


def _count(most: int) -> Rule:
    return lambda value: isinstance(value, int | np.integer) and 0 < value <= most, f"a whole number from 1 to {most:,}"


def _between(low: float, high: float) -> Rule:
    return lambda value: low <= value <= high, f"from {low:g} to {high:g}"


_RULES: dict[str, Rule] = {
    "n_cells": _count(100_000_000),
    "n_genes": _count(500_000),
    "n_groups": _count(1000),
    "n_donors": _count(10_000),
    "repeats": _count(10_000),
    "capture": (lambda value: 0 < value <= 1, "above 0 and at most 1"),
    "depth": _between(1, 1e9),
    "psi": _between(0, 1),
    "delta_psi": (lambda value: 0 <= value < 1, "at least 0 and below 1"),
    "changed_share": _between(0, 1),
    "expression_fold": _between(0.001, 1000),
    "expression_share": _between(0, 1),
    "seen_twice": _between(0, 1),
    "donor_sd": _between(0, 0.25),
}


def check_options(**options: Any) -> None:
    """Refuse a number outside its option's range. Options without a range, and those left at `None`, pass."""
    for name, (is_valid, allowed) in _RULES.items():
        if options.get(name) is not None and not is_valid(options[name]):
            raise ValueError(f"`{name}` must be {allowed}, not {options[name]!r}.")
