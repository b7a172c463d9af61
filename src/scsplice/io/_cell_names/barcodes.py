"""Split a cell's name into its barcode and what stands around it: ``day0_AAACCTGA-1`` has the frame ``day0_*-1``."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scsplice._core.messages import logger
from scsplice._core.names import is_in
from scsplice.io._cell_names.spellings import BARCODE, bare, locate

_PARTS = r"^(?P<before>(?:.*?[^A-Z])??)(?P<barcode>[ACGTN]{6,}(?:[-_+][ACGTN]{6,})*)(?P<after>(?:[^A-Z].*)?)$"
_COMPLEMENT, _N_PROBES = str.maketrans("ACGT", "TGCA"), 200
_SEPARATOR = r"[-_.:#| ]"


def split(names: Sequence[str] | pd.Index) -> pd.DataFrame:
    """Return each name's `barcode` of bases and its `frame`. Both are missing where it has none."""
    parts = pc.extract_regex(pa.array(np.asarray(names, object), pa.string()), _PARTS)
    before, barcode, after = parts.flatten()
    columns = {"barcode": barcode, "frame": pc.binary_join_element_wise(before, after, "*")}
    return pd.DataFrame({key: values.to_numpy(zero_copy_only=False) for key, values in columns.items()}, dtype=object)


def split_own(names: pd.Index, runs: np.ndarray) -> pd.DataFrame:
    """Split the names that a reader gave. Without bases, the barcode is all before ``-run``, such as a well."""
    table = split(names)
    rest = np.flatnonzero(table["barcode"].isna())
    wells = [name.removesuffix(f"-{run}") if run else name for name, run in zip(names[rest], runs[rest], strict=True)]
    short = pd.Series(list(map(bare, wells)), dtype=object)
    # In `cell-1` beside `cell-2`, the number is no suffix of Cell Ranger's.
    is_suffix = all(well.endswith("-1") for well in wells)
    table.loc[rest, "barcode"], table.loc[rest, "frame"] = (
        short.to_numpy() if is_suffix else np.array(wells, object),
        "*",
    )
    return table


def split_users(names: pd.Index, barcodes: pd.Index) -> pd.DataFrame:
    """Split a user's names around some known, distinct barcodes."""
    table = split(names)
    rest = np.flatnonzero(~is_in(table["barcode"], barcodes))
    found = locate(names[rest], barcodes) if len(rest) and table["barcode"].iloc[rest].isna().any() else rest * 0 - 1
    table.loc[rest[found >= 0], "barcode"], table.loc[rest[found >= 0], "frame"] = barcodes[found[found >= 0]], "*"
    known = set(barcodes) if (found < 0).any() else set()
    n_bases = {len(each) for each in barcodes[:100] if re.fullmatch(BARCODE, each)}
    options = {at: list(_framed(names[at], known, n_bases)) for at in rest[found < 0]}
    # A frame that one name alone has is chance, as when the missing `cell_7_1` holds `cell_7`. Bases are not.
    uses = Counter(frame for each in options.values() for _, frame in each)
    fewest = min(2, len(names))
    best = {at: max(each, key=lambda option: (uses[option[1]], len(option[0]))) for at, each in options.items() if each}
    if best := {at: option for at, option in best.items() if uses[option[1]] >= fewest or len(option[0]) in n_bases}:
        table.loc[list(best)] = np.array(list(best.values()), object)
    return table


def as_users_spell(barcodes: pd.Series, names: pd.Index) -> pd.Series:
    """Return the barcodes, or their reverse complements if the user's names plainly have those, as for PacBio's."""

    def reversed_complement(bases: pd.Series) -> pd.Series:
        return bases.map(lambda text: text[::-1].translate(_COMPLEMENT))

    probes = split(names[:: len(names) // _N_PROBES + 1])["barcode"].dropna()
    straight, turned = (is_in(barcodes, each).sum() for each in (probes, reversed_complement(probes)))
    if turned <= max(10 * straight, len(probes) / 2):
        return barcodes
    logger.info("The barcodes are the reverse complements of yours, and are matched as such.")
    return reversed_complement(barcodes)


def _framed(name: str, known: Collection[str], n_bases: Collection[int]) -> Iterator[tuple[str, str]]:
    """Yield the known barcodes between a name's separators. One of bases needs none before it."""
    cuts = [match.start() for match in re.finditer(_SEPARATOR, name)]
    for stop in (*cuts, len(name)):
        for start in {0, *(cut + 1 for cut in cuts), *(stop - size for size in n_bases if size < stop)}:
            if name[start:stop] in known:
                yield name[start:stop], f"{name[:start]}*{name[stop:]}"


def label(text: str) -> str:
    """Return the sample that a frame or a run's name speaks of. Beside other words, Cell Ranger's -1 says nothing."""
    words = re.findall(r"[^\W_]+", re.sub(r"\*[-.]1(?![^\W_])", "*", text)) or re.findall(r"[^\W_]+", text)
    return " ".join(words).casefold()
