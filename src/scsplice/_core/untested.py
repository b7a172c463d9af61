"""Say why a test gave an event no p-value."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core.criteria import is_testable
from scsplice._core.driver import Observations
from scsplice._core.resolve import is_of_type
from scsplice._math import fdr
from scsplice._math.summaries import summarise_all

COLUMN = "untested"
REASONS = pd.Index(
    [
        "no reads",
        "too few cells",
        "one isoform only",
        "too few cells or replicates in a group",
        "outside the test's limits",
        "retention, which this test cannot tell from pre-mRNA",
    ],
    dtype=object,
)
_NO_READS, _FEW_CELLS, _ONE_ISOFORM, _FEW_IN_GROUP, _LIMITS, _RETENTION = range(len(REASONS))


def not_testable(
    adata: AnnData, events: np.ndarray, cells: np.ndarray | None, params: Mapping[str, Any]
) -> pd.Categorical:
    """Say which of some events no test could take, whatever its design. All others are missing."""
    codes = np.full(adata.n_vars, -1, np.int8)
    if len(events):
        observations = Observations(adata, mask=params.get("mask"), cells=cells, events=events)
        (n_cells, _, n_low, n_high, _), min_cells = (
            observations.map(summarise_all, "Untested"),
            params.get("min_cells", 0),
        )
        faults = [n_cells == 0, n_cells < min_cells, ~is_testable(n_cells, n_low, n_high, min_cells)]
        codes[events] = np.select(faults, [_NO_READS, _FEW_CELLS, _ONE_ISOFORM], -1)
    return pd.Categorical.from_codes(codes, REASONS)


def without_retention(adata: AnnData, table: pd.DataFrame) -> pd.DataFrame:
    """Take retained introns out of a test's stored table, unless it has corrected them for pre-mRNA."""
    is_intron = is_of_type(adata.var, "RI")
    if not is_intron.any() or len(table.filter(regex="^pval_raw").columns):
        return table
    table.loc[is_intron, table.select_dtypes(float).columns] = np.nan
    table.loc[is_intron, COLUMN] = REASONS[_RETENTION]
    return table.assign(pval_adj=fdr.adjust(table["pval"].to_numpy())) if "pval_adj" in table else table


def reasons(rows: pd.DataFrame, stored: pd.Series | None, params: Mapping[str, Any]) -> pd.Categorical:
    """Give each row without a p-value its event's stored reason, or else the one that the row itself shows."""
    known = np.full(len(rows), -1) if stored is None else REASONS.get_indexer(stored.loc[rows.index].astype(object))
    # Sides that could be compared have a difference, and lack a p-value only if it cannot vary.
    is_flat = rows["delta_psi"].notna() if "delta_psi" in rows else np.zeros(len(rows), bool)
    lacks_groups = rows["n_groups"] < 2 if "n_groups" in rows else np.full(len(rows), "groupby" in params)
    is_sparse = rows.get("n_cells", np.inf) < params.get("min_cells", 0)
    cases = [rows["pval"].notna(), known >= 0, is_flat, lacks_groups, is_sparse]
    return pd.Categorical.from_codes(
        np.select(cases, [-1, known, _ONE_ISOFORM, _FEW_IN_GROUP, _FEW_CELLS], _LIMITS), REASONS
    )
