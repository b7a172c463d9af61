"""Whether the expression of an event's gene changes along with its splicing."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtr, stdtrit

from scsplice._core import keys, resolve
from scsplice._core.genes import match_genes
from scsplice._core.resolve import Data
from scsplice._math import fdr
from scsplice.tl._relative_expression import relative_expression

_LEAST_CHANGE, _MOST_STEADY = 0.5, 1.0  # log2 fold changes
_FEWEST_TO_CENTER, _PRECISE = 20, 0.5


class _Side(NamedTuple):
    """Each gene's mean share, the variance of that mean, and the units behind both."""

    mean: np.ndarray
    variance: np.ndarray
    n_units: int


class _Sums:
    """Sums of expression over the cells of each level, group and sample, from which any comparison follows."""

    def __init__(self, data: Data, params: dict[str, Any]) -> None:
        shares, total, _ = relative_expression(data, None)
        parts = [resolve.groups(data, params.get(name)) for name in ("within", "groupby", "replicate")]
        self.levels, self.groups, self.by_sample = parts[0].names, parts[1].names, bool(params.get("replicate"))
        codes = np.column_stack([part.codes for part in parts])
        cells = np.flatnonzero((codes >= 0).all(axis=1) & (total > 0))
        self.strata, stratum, self.n_cells = np.unique(codes[cells], axis=0, return_inverse=True, return_counts=True)
        member = sparse.csr_matrix((np.ones(len(cells)), (stratum.ravel(), cells)), (len(self.strata), len(total)))
        self.sums, self.squares = (member @ shares).tocsr(), (member @ shares.power(2)).tocsr()

    def side(self, level: str, groups: list[str]) -> _Side:
        chosen = np.isin(self.levels, level)[self.strata[:, 0]] & np.isin(self.groups, groups)[self.strata[:, 1]]
        rows = np.flatnonzero(chosen)
        if self.by_sample:
            sample = np.unique(self.strata[rows, 2], return_inverse=True)[1]
            n_cells = np.bincount(sample, self.n_cells[rows])
            entries = (1 / n_cells[sample], (sample, np.arange(len(rows))))
            sums = sparse.csr_matrix(entries, (len(n_cells), len(rows))) @ self.sums[rows]
            squares, n = sums.power(2), len(n_cells)
        else:
            sums, squares, n = self.sums[rows], self.squares[rows], int(self.n_cells[rows].sum())
        mean, square = (np.ravel(each.sum(axis=0)) / n for each in (sums, squares))
        return _Side(mean, np.maximum(square - mean**2, 0) / np.float64(n - 1), n)


def with_expression(data: Data, table: pd.DataFrame, params: dict[str, Any]) -> pd.DataFrame:
    """Compare the expression of each row's gene between the groups whose Psi the row compares."""
    adata, sums = resolve.splicing(data), _Sums(data, params)
    of_events = match_genes(adata.var, resolve.modality(data, keys.RNA).var)
    gene, tested = of_events[adata.var_names.get_indexer(table["event"])], np.unique(of_events[of_events >= 0])
    chosen = params.get("groups") or []
    compared = chosen if len(chosen) > 1 else sums.groups

    def members(name: str, other: str) -> list[str]:
        return [name] if name in sums.groups else [each for each in compared if each != other]

    if "group" not in table and "highest" not in table:
        raise ValueError("An earlier scsplice stored this result without its groups. Give `group=`, or test again.")
    questions = pd.DataFrame(
        {
            "first": table.get("group", table.get("highest")),
            "second": table.get("lowest", params.get("reference") or ""),  # No group's name stands for the rest.
            "level": table.get("within", sums.levels[0]),
        }
    )
    found = np.full((len(table), 3), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):  # Where a side lacks the gene, or has a single unit
        for (first, second, level), rows in questions.groupby([*questions], observed=True).indices.items():
            change = _compare(sums.side(level, members(first, second)), sums.side(level, members(second, first)))
            change[tested, 2] = fdr.adjust(change[tested, 2])
            found[rows] = np.where(gene[rows, None] >= 0, change[gene[rows]], np.nan)
    log_fold, reach, adjusted = found.T
    is_changed = (adjusted < 0.05) & (np.abs(log_fold) >= _LEAST_CHANGE)
    is_steady = np.abs(log_fold) + reach < _MOST_STEADY
    verdict = np.select([np.isnan(log_fold), is_changed & (log_fold > 0), is_changed, is_steady], [-1, 0, 1, 2], 3)
    return table.assign(
        expression=pd.Categorical.from_codes(verdict, ["up", "down", "steady", "unclear"]),
        expression_log2fc=log_fold,
        expression_pval_adj=adjusted,
    )


def _compare(first: _Side, second: _Side) -> np.ndarray:
    """Return genes x (log2 fold change, half of its 95% interval, p-value), by Welch's test of the means."""
    log_fold = np.log2(first.mean / second.mean)
    error = np.sqrt(first.variance / first.mean**2 + second.variance / second.mean**2) / np.log(2)
    # A few abundant genes that rise lower all other shares, so the typical gene is taken to be unchanged.
    precise = log_fold[error < _PRECISE]
    shift = np.median(precise) if len(precise) >= _FEWEST_TO_CENTER else 0
    own, other = first.variance, second.variance * 4.0**shift
    df = (own + other) ** 2 / (own**2 / (first.n_units - 1) + other**2 / (second.n_units - 1))
    statistic = (first.mean - second.mean * 2.0**shift) / np.sqrt(own + other)
    return np.column_stack([log_fold - shift, stdtrit(df, 0.975) * error, 2 * stdtr(df, -np.abs(statistic))])
