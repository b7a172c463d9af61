"""The spellings that one cell's name gets from files, Cell Ranger and R."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from scsplice._core.messages import logger, some
from scsplice.io._paths import COMPRESSED, names_of

BAM_ENDING = r"(Aligned(\.\w+)?\.out|sorted)?\.[bs]am"
BARCODE = r"[ACGTN]{8,}"
_FILE_ENDING = rf"{BAM_ENDING}|\.(genes|isoforms)\.results|SJ\.out\.tab|ReadsPerGene\.out\.tab|\.junc"
_FILE_NAME = re.compile(rf"[._-]*({_FILE_ENDING}){COMPRESSED}")


def without_paths(headers: Sequence[str]) -> list[str]:
    """Return the cells' names where a tool has headed its columns with the paths of their files."""
    if all(map(_FILE_NAME.search, headers)):
        return names_of([Path(header) for header in headers], _FILE_ENDING)
    return list(headers)


def bare(name: str) -> str:
    """Return a name without its file's ending or Cell Ranger's suffix."""
    if _FILE_NAME.search(name):
        name = Path(_FILE_NAME.sub("", name)).name
    return re.sub(r"-1$|[._-]*SJ$", "", name)  # Cell Ranger's suffix, and what is left of SJ.out.tab


def _as_in_r(name: str) -> str:
    return re.sub(r"^X(?=\d)", "", re.sub(r"\W", ".", name))


def locate(cells: Iterable[str], names: Iterable[str]) -> np.ndarray:
    """Return each cell's position among `names`, or -1. A spelling that several names share matches none."""
    wanted, offered = pd.Series(list(cells), dtype=object), pd.Series(list(names), dtype=object)
    found = np.full(len(wanted), -1)
    spellings: list[Callable[[str], str]] = [str, bare, _as_in_r]
    for spell in spellings:
        if (found >= 0).all():
            break
        left = wanted[found < 0].map(spell).drop_duplicates(keep=False)
        right = offered.drop(found[found >= 0]).map(spell).drop_duplicates(keep=False)
        found[left.index] = np.append(right.index, -1)[pd.Index(right).get_indexer(pd.Index(left))]
    return found


def match_cells(cells: pd.Index, names: pd.Index, source: object) -> np.ndarray:
    """Return each cell's position among `names`, or -1. One of the two lists must hold all of the other."""
    found = locate(cells, names)
    lacking, extra = cells[found < 0], names.delete(found[found >= 0])
    if len(lacking) and (len(extra) or not len(names)):
        raise ValueError(
            f"The cells of {source} do not match: it lacks {some(lacking, 3)}, and has {some(extra, 3)} instead. "
            "Give the cells the same names in both, or remove those that only it has. "
            "Names with their samples' prefixes or suffixes are matched by `sp.pp.attach`, and by a reader's `cells=`."
        )
    if len(lacking):
        logger.warning(f"{len(lacking):,} of {len(cells):,} cells are missing from {source}: {some(lacking, 3)}.")
    if len(extra):
        logger.info(f"Left out {len(extra):,} cells that only {source} has: {some(extra, 3)}.")
    return found
