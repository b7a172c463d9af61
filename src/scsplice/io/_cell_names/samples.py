"""Find a user's cells among those of several runs, which may share barcodes.

The user's names fall into samples, by a column or by their frames; ours fall into sources, by run and frame. A sample
belongs to the source that it names, or that plainly has its barcodes. Nothing goes by the order of the runs.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core.messages import logger, some
from scsplice.io._cell_names.barcodes import as_users_spell, label, split_own, split_users

_FEWEST_FOUND = 0.2  # Two 10x runs have a few hundredths of their barcodes in common.
_EMPTY = 0.1  # A barcode with less than this share of a typical cell's counts is taken for an empty droplet.
_ODDS, _FEWEST_TELLING = 4, 0.1  # Plates that differ in a few failed wells cannot be told apart.


class Wanted(NamedTuple):
    """A user's cells. `source` and `remedy` are for messages."""

    names: pd.Index
    samples: np.ndarray | None
    source: str
    remedy: str
    may_repeat: bool = False  # Bare barcodes carry no annotation, so one may stand for a cell in each run.


class Offered(NamedTuple):
    """The cells that were read. A run may have several names, from columns such as `run` and `experiment`."""

    names: pd.Index
    runs: Sequence[np.ndarray]
    depths: Callable[[], np.ndarray]
    remedy: str = ""  # For cells that are missing


def match_samples(wanted: Wanted, offered: Offered) -> tuple[np.ndarray, np.ndarray]:
    """Return positions among the wanted cells, ascending, and the offered cell that each of those is."""
    cells, rows = _matches(wanted, offered)
    _report(cells, rows, wanted, offered)
    return cells, rows


def _matches(wanted: Wanted, offered: Offered) -> tuple[np.ndarray, np.ndarray]:
    runs = [np.asarray(pd.Series(each, dtype=object).fillna("").map(str), object) for each in offered.runs]
    exact = offered.names.get_indexer(wanted.names)
    # A run that is called 1 has names like those of any run of Cell Ranger.
    is_doubtful = any((each == "1").any() for each in runs) and wanted.names.str.endswith("-1").all()
    if (exact >= 0).all() and not is_doubtful and (wanted.samples is None or not runs):
        return np.arange(len(exact)), exact
    theirs, names = _sources(offered, runs)
    theirs["barcode"] = as_users_spell(theirs["barcode"], wanted.names)
    cells = split_users(wanted.names, pd.Index(theirs["barcode"].unique(), dtype=object))
    cells["sample"] = "" if wanted.samples is None else wanted.samples
    cells = cells.dropna().rename_axis("cell").reset_index()
    pairs, n_cells = cells.merge(theirs, on="barcode"), theirs.groupby("source")["is_cell"].sum()
    for by in [["sample", "frame"]] if wanted.samples is None else [["sample"], ["sample", "frame"]]:
        sizes = cells.groupby(by)["cell"].transform("size").set_axis(cells["cell"])
        pairs = _narrowed(pairs.assign(size=pairs["cell"].map(sizes)), by, n_cells, names, wanted)
    # Where no source stands out, a barcode that is a cell in one only still does.
    pairs = pairs[pairs["is_cell"] | ~pairs.groupby("cell")["is_cell"].transform("any")].sort_values(["cell", "row"])
    _check_found(cells, pairs, wanted, offered)
    _check_distinct(pairs, wanted, offered)
    firsts = pairs.drop_duplicates("source")
    matched = zip(wanted.names[firsts["cell"]], offered.names[firsts["row"]], strict=True)
    if examples := [f"{theirs} = {ours}" for theirs, ours in matched if theirs != ours]:
        logger.info(f"Matched the cells of {wanted.source}, as in {some(examples, 8)}.")
    return pairs["cell"].to_numpy(), pairs["row"].to_numpy()


def _sources(offered: Offered, runs: list[np.ndarray]) -> tuple[pd.DataFrame, list[set[str]]]:
    """Return each offered cell's `barcode`, `source` and `is_cell`; and the labels by which each source is known."""
    joined = np.array(
        ["-".join(filter(None, each)) for each in zip(*runs, strict=True)] or [""] * len(offered.names), object
    )
    table = split_own(offered.names, joined)
    source = table.groupby([joined, table["frame"]]).ngroup().to_numpy()
    firsts = np.unique(source, return_index=True)[1]
    names = [{label(each[at]) for each in (*runs, joined, table["frame"].to_numpy())} - {""} for at in firsts]
    is_cell = likely_cells(offered.depths(), source)
    return table[["barcode"]].assign(row=np.arange(len(table)), source=source, is_cell=is_cell), names


def likely_cells(depths: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Flag the barcodes that are no empty droplets. Sources are numbered from 0."""
    depth = pd.Series(depths, dtype=float).sort_values(ascending=False)
    by_source = depth.groupby(source[depth.index])
    # The cell that holds the middle read is a typical one, however many empty droplets there are.
    lower_half = depth[2 * by_source.cumsum() >= by_source.transform("sum")]
    return depths > _EMPTY * lower_half.groupby(source[lower_half.index]).max().to_numpy()[source]


def _narrowed(
    pairs: pd.DataFrame, by: list[str], n_cells: pd.Series, names: list[set[str]], wanted: Wanted
) -> pd.DataFrame:
    """Keep, for each group of cells that shows its source, only the pairs with that source."""
    guesses = [_guess(key, own, n_cells, names, wanted) for key, own in pairs.groupby(by)]
    claimed = [source for _, source in guesses if source is not None]
    kept = [pairs[:0]]
    for own, source in guesses:
        if source is not None:
            # Cells that the source lacks are the user's own calls, unless they turn up in a source that no group has.
            is_there = own["is_cell"] & (own["source"] == source)
            lacking = own[~own["cell"].isin(own.loc[is_there, "cell"])]
            n_elsewhere = lacking.loc[lacking["is_cell"] & ~lacking["source"].isin(claimed), "cell"].nunique()
            if 2 * n_elsewhere <= own["size"].iloc[0] - is_there.sum():
                own = own[own["source"] == source]
        kept.append(own)
    return pd.concat(kept)


def _guess(
    key: tuple[Hashable, ...], pairs: pd.DataFrame, n_cells: pd.Series, names: list[set[str]], wanted: Wanted
) -> tuple[pd.DataFrame, int | None]:
    """Return a group's pairs with the sources that its sample or frame allows, and its source if one stands out."""
    words = [label(str(part)) for part in key]
    named = [[source for source, known in enumerate(names) if word in known] for word in words]
    best, held = _plain_source(pairs, n_cells), pairs["source"].value_counts()
    # A number in a name may count the samples in any order, so it only breaks a tie.
    if trusted := named[0] or ([] if words[-1].isdecimal() else named[-1]):
        if best is not None and best not in trusted and held[best] > held.reindex(trusted, fill_value=0).sum():
            raise ValueError(
                f"The cells {some(wanted.names[pairs['cell'].unique()], 2)} of {wanted.source} have the label of "
                f"{max(names[trusted[0]], key=len)!r}, but the barcodes of {max(names[best], key=len, default='')!r}. "
                "Check the labels."
            )
        pairs = pairs[pairs["source"].isin(trusted)]
        return pairs, pairs["source"].iloc[0] if pairs["source"].nunique() == 1 else _plain_source(pairs, n_cells)
    if best is None and len(named[-1]) == 1 and named[-1][0] in held.index:
        return pairs, named[-1][0]
    return pairs, best


def _plain_source(pairs: pd.DataFrame, n_cells: pd.Series) -> int | None:
    """Return the source that has most of a sample's cells, if its lead over each other one is beyond doubt."""
    pairs = pairs[pairs["is_cell"]]
    held = pairs["source"].value_counts()
    if held.empty or 2 * held.iloc[0] < min(pairs["size"].iloc[0], n_cells[held.index[0]]):
        return None
    in_best = pairs["cell"].isin(pairs.loc[pairs["source"] == held.index[0], "cell"])
    in_both = in_best.groupby(pairs["source"]).sum()[held.index[1:]]
    only_best, only_other = held.iloc[0] - in_both, held.iloc[1:] - in_both
    is_plain = (only_best > _ODDS * only_other) & (only_best >= _FEWEST_TELLING * held.iloc[0])
    return int(held.index[0]) if is_plain.all() else None


def _check_found(cells: pd.DataFrame, pairs: pd.DataFrame, wanted: Wanted, offered: Offered) -> None:
    """Refuse a sample of which next to nothing was read: zeros would pass for its data."""
    cells = cells.assign(
        is_found=cells["cell"].isin(pairs["cell"]), is_cell=cells["cell"].isin(pairs.loc[pairs["is_cell"], "cell"])
    )
    by_sample = cells.groupby("frame" if wanted.samples is None else "sample")
    everything = [(wanted.names, cells), *((wanted.names[own["cell"]], own) for _, own in by_sample)]
    for names, own in everything:
        if (n_found := own["is_found"].sum()) < max(1, _FEWEST_FOUND * min(len(names), len(offered.names))):
            lacking = names.difference(wanted.names[pairs["cell"]], sort=False)
            raise ValueError(
                f"The input lacks the cells {some(lacking, 3)} of {wanted.source}: it has {n_found or 'none'} of the "
                f"cells of their sample, and its own are {some(offered.names, 3)}. Read the run that they are from, "
                "or leave them out."
            )
    for names, own in everything[1:]:
        if own["is_cell"].sum() < _FEWEST_FOUND * own["is_found"].sum():
            logger.warning(f"Most of the cells {some(names, 3)} look like empty droplets here. Is this their run?")


def _check_distinct(pairs: pd.DataFrame, wanted: Wanted, offered: Offered) -> None:
    several = pairs[pairs["cell"].duplicated(keep=False)]
    if len(several) and not (
        wanted.may_repeat and several["is_cell"].all() and several["frame"].isin(["*", "*-1"]).all()
    ):
        cell = several["cell"].iloc[0]
        raise ValueError(
            f"{several['cell'].nunique():,} cells of {wanted.source} are ambiguous: {wanted.names[cell]!r} may be "
            f"any of {some(offered.names[several.loc[several['cell'] == cell, 'row']], 3)}. {wanted.remedy}"
        )
    if len(twins := pairs[pairs["row"].duplicated(keep=False)]):
        row = twins["row"].iloc[0]
        raise ValueError(
            f"The cells {some(wanted.names[twins.loc[twins['row'] == row, 'cell']], 3)} of {wanted.source} are "
            f"ambiguous: each may be {offered.names[row]!r}. Check that the runs of all samples were read. "
            f"{wanted.remedy}"
        )


def _report(cells: np.ndarray, rows: np.ndarray, wanted: Wanted, offered: Offered) -> None:
    """Say which cells either side has alone."""
    if len(lacking := wanted.names.delete(cells)):
        logger.warning(
            f"{len(lacking):,} of the {len(wanted.names):,} cells of {wanted.source} are missing from the input, and "
            f"are kept without reads: {some(lacking, 3)}. {offered.remedy}".rstrip()
        )
    if n_extra := len(offered.names) - len(rows):
        example = some(offered.names.delete(rows)[:3])
        logger.info(
            f"Left out the cells or barcodes that {wanted.source} lacks, {n_extra:,} in all, such as {example}."
        )
