"""One row for each locus or gene, from a test's rows for its events (equation 29 of docs/model.md)."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys
from scsplice._core.driver import Observations
from scsplice._core.messages import logger
from scsplice._core.names import is_in
from scsplice._events.axis import largest_of
from scsplice._events.loci import loci_of
from scsplice._math import fdr
from scsplice._math.summaries import summarise_all

_SCOPES = ["group", "within"]
_LEAST, _AMPLE = 0.01, 30  # Information. Beyond the second, a change of two- or threefold is found anyway.


def levels_of(adata: AnnData) -> dict[Any, str]:
    """Return the levels that the events have, each with its plural."""
    has_genes = adata.var.filter([keys.GENE_ID, keys.GENE_NAME]).notna().any(axis=None)
    return {"event": "events", "locus": "loci"} | ({"gene": "genes"} if has_genes else {})


def by_level(
    adata: AnnData, table: pd.DataFrame, level: str, wanted: pd.Index, weights: pd.Series | None
) -> pd.DataFrame:
    """Combine a table of events, which is sorted best first. Keep the units that have a `wanted` event."""
    if level == "locus":
        named = [keys.LOCUS]
        table = table.assign(**{keys.LOCUS: loci_of(adata.var)[adata.var_names.get_indexer(table["event"])]})
    else:
        named = [keys.GENE_ID, keys.GENE_NAME]
        table = _with_genes(table)
    scopes = [name for name in _SCOPES if name in table]
    # A gene is its id, and its name only where it has no id.
    unit = table[named[0]].astype(object).where(table[named[0]].notna(), table[named[-1]].astype(object))
    codes = table.groupby([*scopes, unit], observed=True, sort=False).ngroup().to_numpy()

    pvals = table["pval"].to_numpy(float)
    of_events = np.ones(len(table)) if weights is None else weights[table["event"]].to_numpy()
    of_units = np.minimum(largest_of(codes, of_events * np.isfinite(pvals)), _AMPLE) ** 2
    firsts = np.unique(codes, return_index=True)[1]
    best = table.iloc[firsts].reset_index(drop=True)
    own = best[[*scopes, *named]].assign(
        n_events=np.bincount(codes),
        n_tested=np.bincount(codes, np.isfinite(pvals)).astype(int),
        pval=fdr.simes(pvals, codes, of_events),
    )
    # As for events, each group has its own FDR, and the levels of `within` share one.
    own["pval_adj"] = (
        own["pval"]
        .groupby(best.get("group", np.zeros(len(own))), observed=True)
        .transform(lambda each: fdr.adjust(each.to_numpy(), of_units[firsts[each.index]]))
    )
    of_event = best.drop(columns=[*scopes, *named]).rename(columns={"pval": "event_pval", "pval_adj": "event_pval_adj"})
    rows = pd.concat([own, of_event], axis=1)[np.bincount(codes, is_in(table["event"], wanted)) > 0]
    # Below this, p-values are all the smallest float, and the order of the events' statistics stands.
    return rows.sort_values("pval", key=lambda pval: pval.clip(1e-290), kind="stable", ignore_index=True)


def information(adata: AnnData, mask: str | None) -> pd.Series:
    """Return each event's observed cells times Psi (1 - Psi), which says what a test could show, not what it did."""
    n_cells, psi_sum, *_ = Observations(adata, mask=mask).map(summarise_all, "Weights")
    return pd.Series(np.maximum(psi_sum * (1 - psi_sum / np.maximum(n_cells, 1)), _LEAST), adata.var_names)


def _with_genes(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(**{name: table.get(name, np.nan) for name in (keys.GENE_ID, keys.GENE_NAME)})
    is_named = table[[keys.GENE_ID, keys.GENE_NAME]].notna().any(axis=1)
    if not is_named.any():
        raise ValueError("No event has a gene. Give `sp.pp.find_events` an annotation, or use `level='locus'`.")
    if n_unnamed := table.loc[~is_named & table["pval"].notna(), "event"].nunique():
        logger.info(f"Left out {n_unnamed:,} tested events that lie in no gene; `level='locus'` has them.")
    return table[is_named]
