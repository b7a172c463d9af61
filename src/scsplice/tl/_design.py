"""Turn cell columns into the strata and covariates of a regression."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import resolve
from scsplice._core.messages import logger, some
from scsplice._core.resolve import Data

_MOST_CATEGORIES = 200


class Covariates(NamedTuple):
    """Covariates of each cell: a code for each categorical one (-1 if missing), and scaled numeric ones."""

    names: list[str]
    codes: np.ndarray
    numbers: np.ndarray

    def known(self) -> np.ndarray:
        """Flag the cells that have every covariate."""
        return (self.codes >= 0).all(axis=1) & np.isfinite(self.numbers).all(axis=1)

    def matrix(self, cells: np.ndarray) -> np.ndarray:
        """Return these cells' rows of the design, without an intercept."""
        indicators = [codes[cells, None] == np.arange(1, codes.max() + 1) for codes in self.codes.T]
        return np.column_stack([*indicators, self.numbers[cells]])


class Partition(NamedTuple):
    """Cells split by their distinct rows of some columns."""

    codes: np.ndarray  # For each cell; -1 for those left out
    example: np.ndarray  # One cell of each part


def read_covariates(data: Data, names: str | Sequence[str] | None) -> Covariates:
    """Read covariates: numeric columns as slopes, all others as categories."""
    names = [] if names is None else [names] if isinstance(names, str) else list(names)
    n_cells = resolve.splicing(data).n_obs
    codes, numbers = [np.empty((n_cells, 0), np.int32)], [np.empty((n_cells, 0))]
    for name in names:
        column = resolve.column(data, name)
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2:
            values = resolve.numbers(data, name)
            numbers.append((values - np.nanmean(values)) / np.nanstd(values))
            continue
        groups = resolve.groups(data, name)
        if len(groups.names) > _MOST_CATEGORIES:
            raise ValueError(
                f"The covariate {name!r} has {len(groups.names):,} categories, above the limit of "
                f"{_MOST_CATEGORIES}. If it holds numbers, make the column numeric."
            )
        codes.append(groups.codes)
    covariates = Covariates(names, np.column_stack(codes), np.column_stack(numbers))
    if lacking := (~covariates.known()).sum():
        logger.info(f"Left out {lacking:,} cells that lack a value of {some(names)}.")
    return covariates


def partition(keep: np.ndarray, *columns: np.ndarray) -> Partition:
    """Split the kept cells by the values of these columns, or blocks of columns."""
    table = pd.DataFrame(np.column_stack(columns)[keep])
    parts = table.groupby(list(table)).ngroup().to_numpy()
    codes = np.full(len(keep), -1, np.int32)
    codes[keep] = parts
    return Partition(codes, np.flatnonzero(keep)[np.unique(parts, return_index=True)[1]])


def rank(matrix: np.ndarray) -> int:
    """Return how many columns of a design can be estimated."""
    return int(np.linalg.matrix_rank(matrix.T @ matrix, rtol=1e-11, hermitian=True))


def confounded(tested: str, covariates: Sequence[str]) -> ValueError:
    """Make the error for a design whose covariates explain what it should test."""
    return ValueError(
        f"The effect of {tested!r} cannot be estimated, since it is confounded with {some(covariates)}: "
        "knowing the covariates tells its value. Drop that covariate. If it names animals or donors, "
        "pass it as `replicate=`."
    )
