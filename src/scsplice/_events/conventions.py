"""Tell by the annotated introns how a table counts the positions of its junctions."""

from itertools import product

import numpy as np
import pandas as pd

from scsplice._events.axis import on_strand, positions
from scsplice._events.contigs import PLUS

# What to add to a table's start and end, to get the intron's first and last base, 1-based
SHIFTS = {"intron": (0, 0), "bed": (1, 0), "exon": (1, -1)}
_TRIED = list(product(range(-2, 3), range(-2, 3)))
_MOST_JUNCTIONS = 20_000


def better_shift(junctions: pd.DataFrame, introns: pd.DataFrame) -> tuple[int, int] | None:
    """Return the shift that makes most junctions annotated introns, or None if too few are. Both lie on the axis."""
    junctions = on_strand(junctions.iloc[:: len(junctions) // _MOST_JUNCTIONS + 1], PLUS).drop_duplicates()
    start, end, introns = junctions["start"].to_numpy(), junctions["end"].to_numpy(), on_strand(introns, PLUS)
    if 3 * (as_they_are := (positions(start, end, introns) >= 0).sum()) > len(start):
        return 0, 0
    starts, ends = (
        np.add.outer(steps, sites).ravel() for steps, sites in zip(np.transpose(_TRIED), (start, end), strict=True)
    )
    n_annotated = (positions(starts, ends, introns) >= 0).reshape(len(_TRIED), len(start)).sum(axis=1)
    if n_annotated.max() > 2 * as_they_are and n_annotated.max() >= min(2, len(start)):
        return _TRIED[n_annotated.argmax()]
    return (0, 0) if as_they_are else None


def check_convention(junctions: pd.DataFrame, introns: pd.DataFrame, annotation: object) -> None:
    """Refuse junctions that are all a base or two off the annotated introns."""
    if (shift := better_shift(junctions, introns)) and any(shift):
        raise ValueError(
            f"The junctions' coordinates follow another convention: they become introns of {annotation} with "
            f"{shift[0]:+} on each start and {shift[1]:+} on each end. Read them again with `annotation=`, which "
            "sets `coordinates` in `sp.io.read_junctions` and `sp.io.from_junctions`."
        )


def name_of(shift: tuple[int, int]) -> str:
    """Describe a shift to the user."""
    named = [f"`coordinates={name!r}`" for name, each in SHIFTS.items() if each == shift]
    return named[0] if named else f"{shift[0]:+} on each start and {shift[1]:+} on each end"
