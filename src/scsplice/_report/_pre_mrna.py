"""Say where the groups that were analysed differ in their share of pre-mRNA."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.resolve import Data
from scsplice._model.design import as_list

_LEAST_RATIO, _CHANCE = 1.1, 0.001
_FEWEST_CELLS, _N_BINS = 3, 4


class Difference(NamedTuple):
    """The groups of a column with the lowest and the highest mean share."""

    column: str
    lowest: str
    low: float
    highest: str
    high: float


def pre_mrna_differences(data: Data) -> list[Difference]:
    """Compare the groups of each stored result, and the quarters of each trend's column."""
    if not resolve.has_column(data, keys.PRE_MRNA):
        return []
    shares, found = pd.Series(resolve.numbers(data, keys.PRE_MRNA)).dropna(), {}
    for key, record in store.records(resolve.splicing(data)).items():
        is_trend = record.tool == "trend"
        columns = as_list(record.params.get("key" if is_trend else "groupby"))
        if record.tool in store.TOOLS and columns and not store.outdated(data, key, record):
            name = " and ".join(columns)
            found[name] = _compare(name, shares, _quarters(data, name) if is_trend else _labels(data, columns))
    return [each for each in found.values() if each]


def _labels(data: Data, columns: list[str]) -> pd.Series:
    codes, names = resolve.groups(data, columns)
    return pd.Series(pd.Categorical.from_codes(codes, names))


def _quarters(data: Data, column: str) -> pd.Series:
    number = np.ceil(_N_BINS * pd.Series(resolve.numbers(data, column)).rank(pct=True))
    return number.map("quarter {:.0f}".format, na_action="ignore")


def _compare(column: str, shares: pd.Series, labels: pd.Series) -> Difference | None:
    from scipy.stats import kruskal  # scipy.stats is slow to import.

    groups = {str(name): own for name, own in shares.groupby(labels, observed=True) if len(own) >= _FEWEST_CELLS}
    means = pd.Series({name: own.mean() for name, own in groups.items()}, dtype=float)
    if means.max() > _LEAST_RATIO * means.min() and kruskal(*groups.values()).pvalue < _CHANCE:
        return Difference(column, means.idxmin(), means.min(), means.idxmax(), means.max())
    return None
