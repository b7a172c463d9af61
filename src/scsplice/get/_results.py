"""Stored results as tidy tables."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, pairs, resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.messages import unknown
from scsplice._core.resolve import Data


@shared_params
def results(
    data: Data, key: str, *, group: str | None = None, events: str | Iterable[str] | None = None
) -> pd.DataFrame:
    """Return a tool's result with each event's gene and coordinates: best hits first, untested events last.

    There is a row per event, or per event and group. `correlated_genes` has one per event and gene, and
    `compare_bulk` one per event and bulk sample.

    Parameters
    ----------
    {data}
    key
        The tool's name, or the `key_added` that it was given.
    group
        Return only this group. For `differential`, this selects the group's comparison with the reference
        in place of the test of all groups at once.
    {events}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.kruskal(mdata, "group")
    >>> hits = sp.get.results(mdata, "kruskal").query("pval_adj < 0.05")
    """
    adata = resolve.splicing(data)
    record = store.find(adata, key)
    if pairs.PARTNERS in record.params:
        rows = _pairs(adata, key, record, group, resolve.events(adata, events))
    else:
        rows = _rows(adata, key, group)
        if events is not None:
            rows = rows[rows.index.isin(adata.var_names[resolve.events(adata, events)])]
    described = adata.var[[name for name in keys.EVENT_DESCRIPTION if name in adata.var]].loc[rows.index]
    table = pd.concat([rows.reset_index(drop=True), described.reset_index(drop=True)], axis=1)
    table.insert(0, "event", rows.index.to_numpy())

    outcomes = rows.select_dtypes(["floating", "category"]).drop(columns="group", errors="ignore")
    first = rows[record.rank_by[0].lstrip("-")]
    untested = outcomes.isna().all(axis=1).to_numpy() | first.isna().to_numpy()
    ranks = [-rows[name[1:]] if name.startswith("-") else rows[name] for name in reversed(record.rank_by)]
    return table.iloc[np.lexsort([*ranks, untested])].reset_index(drop=True)


def count_modalities(adata: AnnData, key: str, events: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Count the labelled events of a modality result, as groups x modalities."""
    positions = resolve.events(adata, events)
    tables = {group: table for group, table in store.tables(adata, key).items() if group is not None}
    counts = {group: table["modality"].iloc[positions].value_counts().to_dict() for group, table in tables.items()}
    return pd.DataFrame(counts).T.reindex(columns=list(keys.MODALITIES), fill_value=0)


def _rows(adata: AnnData, key: str, group: str | None) -> pd.DataFrame:
    """Return the stored rows, indexed by event."""
    tables = store.tables(adata, key)
    if group is None and None in tables:
        return tables[None]
    names = [name for name in tables if name is not None]
    if group is not None and str(group) not in names:
        raise unknown(f"group in the result {key!r} named", group, names)
    chosen = names if group is None else [str(group)]
    rows = pd.concat([tables[name] for name in chosen])
    rows.insert(0, "group", pd.Categorical.from_codes(np.repeat(range(len(chosen)), adata.n_vars), chosen))
    return rows


def _pairs(adata: AnnData, key: str, record: store.Record, group: str | None, events: np.ndarray) -> pd.DataFrame:
    """Return the stored pairs, indexed by event."""
    rows = pairs.rows(adata, key, record, events)
    if group is None:
        return rows
    names = record.params[pairs.PARTNERS].get("group") or [record.params.get("group")]
    if str(group) not in map(str, names):
        raise unknown(f"group in the result {key!r} named", group, (name for name in names if name is not None))
    return rows[rows["group"] == str(group)] if "group" in rows else rows
