"""Find the columns of a matrix that describe its rows, and are neither cells nor features."""

import numpy as np
import pandas as pd

from scsplice._core.messages import logger, some
from scsplice.io._cell_names.spellings import locate
from scsplice.io._tables.headers import CELL_NAME, DESCRIPTION, MEASURES
from scsplice.io._tables.numbers import MISSING, NUMBER, is_value
from scsplice.io._tables.read import begin_with


def text_columns(table: pd.DataFrame, source: object) -> np.ndarray:
    """Flag the columns with a header such as `gene_name`, or with words and not one number."""
    described, flags = begin_with(table.columns, f"({DESCRIPTION})$"), np.zeros(table.shape[1], bool)
    for at in np.flatnonzero((table.dtypes != np.float64).to_numpy() & ~described):
        if table.columns[at] and ((first := table.iat[0, at]) in MISSING or not is_value(first)):
            given = pd.Series(table.iloc[:, at].unique())
            flags[at] = given[~given.isin(MISSING)].str.match(r"\w").any() and not given.str.fullmatch(NUMBER).any()
    if flags.any() and not (flags | described).all():
        logger.warning(f"The columns {some(table.columns[flags])} of {source} hold no numbers, so they are no data.")
    return described | flags


def measure_columns(columns: pd.Index, rows: str, known: list[str], source: object) -> np.ndarray:
    """Flag the columns of numbers that describe the rows, such as an intron's width or a cell's reads.

    `rows` is ``"features"`` or ``"cells"``. A column that is a `known` cell stays one.
    """
    flags = begin_with(columns, f"({MEASURES[rows]})$")
    if rows == "features":
        is_cell = begin_with(columns, CELL_NAME)
        is_word = begin_with(columns, r"\D*$") & ~is_cell
        odd, usual = is_word & ~flags, ~is_word & ~flags
        if odd.any() and not known and (2 * is_cell.sum() > (~flags).sum() or usual.sum() >= 5 * odd.sum()):
            logger.warning(
                f"Taking {some(columns[odd])} of {source} for cells, though the others are named like "
                f"{some(columns[usual], 1)}. Remove any column that describes the rows."
            )
        flags &= ~is_cell
        if flags.any():
            flags &= ~np.isin(np.arange(len(columns)), locate(known, columns))
    if flags.all():
        raise ValueError(f"The columns {some(columns)} of {source} describe its rows. Give a value per cell too.")
    if flags.any():
        logger.warning(f"Left out the columns {some(columns[flags], 10)} of {source}, which describe its {rows}.")
    return flags
