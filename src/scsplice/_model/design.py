"""Turn cell columns into the strata and covariates of a regression."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import resolve
from scsplice._core.messages import some
from scsplice._core.resolve import Data
from scsplice._math.molecules.regression import Term
from scsplice._math.molecules.strata import NUMBERS

_MOST_CATEGORIES = 200
_FEWEST_BINS, _MOST_BINS = 5, 16


class Question(NamedTuple):
    """What a test asks of the cells, each of which lies in one part: a group, or a bin of a numeric column."""

    columns: list[str]
    part: np.ndarray  # For each cell; -1 for those left out
    level: np.ndarray  # For each part: its group, or its segment of the column
    contrasts: np.ndarray  # Parts x the directions that are tested
    family: np.ndarray  # For each cell: its level of `within`, else 0
    within: Sequence[str] = ()


class Covariates(NamedTuple):
    """Covariates of each cell: a code for each categorical one (-1 if missing), and scaled numeric ones."""

    categorical: dict[str, np.ndarray]
    numeric: list[str]
    numbers: np.ndarray

    @property
    def names(self) -> list[str]:
        """Return the columns."""
        return [*self.categorical, *self.numeric]

    def known(self) -> np.ndarray:
        """Flag the cells that have every covariate."""
        return np.all([np.isfinite(self.numbers).all(axis=1), *(codes >= 0 for codes in self.categorical.values())], 0)

    def terms(self, cells: np.ndarray, family: np.ndarray) -> dict[str, Term]:
        """Return each covariate's term for strata like these `cells`, with coefficients of its own in each family."""
        factors = {name: Term(numbered(family, codes[cells])) for name, codes in self.categorical.items()}
        return factors | {name: Term(family, mean=NUMBERS + at) for at, name in enumerate(self.numeric)}


class Partition(NamedTuple):
    """Cells, or strata, split by their distinct rows of some columns."""

    codes: np.ndarray  # For each cell; -1 for those left out
    example: np.ndarray  # One cell of each part


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """Return the cell columns that an argument names."""
    return [] if names is None else list(dict.fromkeys(names)) if pd.api.types.is_list_like(names) else [str(names)]


def read_covariates(data: Data, names: str | Sequence[str] | None) -> Covariates:
    """Read covariates: numeric columns as slopes, all others as categories."""
    categorical, numeric = {}, {}
    for name in as_list(names):
        column = resolve.column(data, name)
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2:
            values = resolve.numbers(data, name)
            numeric[name] = (values - np.nanmean(values)) / np.nanstd(values)
            continue
        groups = resolve.groups(data, name)
        if len(groups.names) > _MOST_CATEGORIES:
            raise ValueError(
                f"The covariate {name!r} has {len(groups.names):,} categories, above the limit of "
                f"{_MOST_CATEGORIES}. If it holds numbers, make the column numeric."
            )
        categorical[name] = groups.codes
    no_numbers = np.empty((resolve.splicing(data).n_obs, 0))
    return Covariates(categorical, list(numeric), np.column_stack([no_numbers, *numeric.values()]))


def numbered(*columns: np.ndarray) -> np.ndarray:
    """Number the distinct rows of columns of codes, in their sorted order."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = pd.factorize(codes * (column.max(initial=0) + 2) + column, sort=True)[0]
    return codes


def partition(keep: np.ndarray, *columns: np.ndarray) -> Partition:
    """Split the kept cells by their codes in these columns."""
    codes, parts = np.full(len(keep), -1, np.int32), numbered(*(column[keep] for column in columns))
    codes[keep] = parts
    example = np.empty(parts.max(initial=-1) + 1, np.int64)
    example[parts] = np.flatnonzero(keep)
    return Partition(codes, example)


def bin_numbers(numbers: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Put cells with similar numeric covariates into bins, by halving the most varied bin again and again.

    A stratum enters the regression at the exact mean of its observed cells, so coarse bins cost precision of the
    covariates' slopes, but leave no confounding. More cells get finer bins.
    """
    bins = np.zeros(len(keep), np.int64)
    if not numbers.shape[1]:
        return bins
    axes, scales, _ = np.linalg.svd(numbers[keep] - numbers[keep].mean(axis=0), full_matrices=False)
    points = axes[:, scales >= 1e-9 * scales[0]]  # Whitened, so that correlated covariates are told apart
    members, squares = [np.arange(len(points))], [(points**2).sum(axis=0)]
    n_bins = int(np.clip(len(points) ** (1 / 3) / 2.5, _FEWEST_BINS, _MOST_BINS) * (1 + points.shape[1]) / 2)
    while len(members) < n_bins and np.max(squares) > 1e-12:
        at, axis = np.unravel_index(np.argmax(squares), np.shape(squares))
        own, _ = members.pop(at), squares.pop(at)
        is_low = points[own, axis] < points[own, axis].mean()
        for half in (own[is_low], own[~is_low]):
            members.append(half)
            squares.append(points[half].var(axis=0) * len(half))
    bins[np.flatnonzero(keep)[np.concatenate(members)]] = np.repeat(np.arange(len(members)), list(map(len, members)))
    return bins


def confounded(tested: Sequence[str], clashing: Sequence[str]) -> ValueError:
    """Make the error for a design whose covariates explain what it should test."""
    return ValueError(
        f"The effect of {some(tested)} cannot be estimated, since it is confounded with {some(clashing)}: "
        "knowing the one tells the other. Drop that covariate, or keep to cells in which the two vary apart. "
        "If it names animals or donors, pass it as `replicate=`."
    )
