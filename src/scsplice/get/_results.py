"""Stored results as tidy tables."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api.types import is_list_like

from scsplice._core import event_labels, keys, pairs, resolve, store, untested
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice, some, unknown
from scsplice._core.names import is_in
from scsplice._core.resolve import Data
from scsplice.get._expression import with_expression
from scsplice.get._levels import by_level, information
from scsplice.get._transcript_switches import with_switches

_DESCRIPTION = [*keys.EVENT_DESCRIPTION, keys.TRANSCRIPT_ID, keys.CONSEQUENCE, keys.MICROEXON]


@shared_params
def results(
    data: Data,
    key: str,
    *,
    group: str | Iterable[str] | None = None,
    events: str | Iterable[str] | None = None,
    level: Literal["event", "locus", "gene"] = "event",
    weighted: bool = False,
    expression: bool = False,
) -> pd.DataFrame:
    """Return a tool's result with each event's label, gene and coordinates: best hits first, untested events last.

    There is a row per event, or per event and group. `correlated_genes` has one per event and gene, and
    `compare_bulk` one per event and bulk sample. In a test's result, `untested` says why a row has no p-value.

    Parameters
    ----------
    {data}
    key
        The tool's name, or the `key_added` that it was given.
    group
        Return only this group, or these. For `differential`, this selects a group's comparison with the reference
        in place of the test of all groups at once.
    {events}
    level
        One change often moves several events. For a test, ``"locus"`` and ``"gene"`` give one row each, with
        `n_events`, `n_tested`, a `pval` that combines theirs by Simes' rule, and a `pval_adj` over all loci or genes.
        The best `event` follows with its columns, its own p-values as `event_pval` and `event_pval_adj`.

        On transcripts, `differential` and `trend` by gene also name `transcript_up` and `transcript_down`, whose shares
        change most, by `delta_up` and `delta_down`: from the reference to the group, from `lowest` to `highest`, or
        from start to end. `differs` lists what separates the two: start, end, exons or coding sequence.
    weighted
        For loci and genes: in Simes' rule and in the FDR, favour those with enough cells of both isoforms to show a
        change. The weights are blind to the groups. This finds more where many are too shallow, as with long reads.
    expression
        For `differential`: also compare the gene's expression in `rna`, between the row's group and its reference, or
        `highest` and `lowest`. This adds `expression_log2fc`, `expression_pval_adj` and `expression`: ``"up"``,
        ``"down"``, ``"steady"`` (shown to change less than twofold) or ``"unclear"``. See :doc:`/hits`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.kruskal(mdata, "group")
    >>> hits = sp.get.results(mdata, "kruskal").query("pval_adj < 0.05")
    >>> genes = sp.get.results(mdata, "kruskal", level="gene")
    """
    check_choice("level", level, ("event", "locus", "gene"))
    adata = resolve.splicing(data)
    record, wanted = store.find(data, key, with_cells=expression), resolve.events(adata, events)
    groups = None if group is None else [str(name) for name in (group if is_list_like(group) else [group])]
    if groups == []:
        raise ValueError("`group` is empty. Name a group, or leave it out.")
    if level != "event" and record.tool not in store.TESTS:
        raise ValueError(f"`level={level!r}` is for the tests {some(store.TESTS)}, and {key!r} comes from none.")
    if weighted and level == "event":
        raise ValueError("`weighted` is for loci and genes. Give `level='locus'` or `level='gene'` too.")
    if expression and record.tool != "differential":
        raise ValueError(f"`expression=True` is for results of `sp.tl.differential`, and {key!r} is none.")
    if pairs.PARTNERS in record.params:
        table = with_descriptions(adata, _pairs(adata, key, record, groups, wanted), record)
    elif level != "event":
        rows = with_descriptions(adata, _rows(adata, key, groups), record, key)
        weights = information(adata, record.params.get("mask")) if weighted else None
        table = by_level(adata, rows, level, adata.var_names[wanted], weights)
        if level == "gene" and record.tool in ("differential", "trend") and keys.TRANSCRIPT_ID in rows:
            table = with_switches(adata, table, rows, store.tables(adata, key))
    else:
        rows = _rows(adata, key, groups)
        rows = rows if events is None else rows[is_in(rows.index, adata.var_names[wanted])]
        table = with_descriptions(adata, rows, record, key)
    if expression:
        table = with_expression(data, table, record.params)
    return finished(data, key, record, table)


def finished(data: Data, key: str, record: store.Record, table: pd.DataFrame) -> pd.DataFrame:
    """Mark the table of an outdated result, since a saved table outlives the warning."""
    return table.assign(outdated=finding) if (finding := store.outdated(data, key, record)) else table


def with_descriptions(adata: AnnData, rows: pd.DataFrame, record: store.Record, key: str | None = None) -> pd.DataFrame:
    """Add what describes each row's event, and sort."""
    described = adata.var.filter(_DESCRIPTION).loc[rows.index.unique()]
    described.insert(0, event_labels.COLUMN, event_labels.labels_of(described))
    described = described.loc[rows.index]
    table = pd.concat([rows.reset_index(drop=True), described.reset_index(drop=True)], axis=1)
    table.insert(0, "event", rows.index.to_numpy())
    if key is not None and record.tool in store.TESTS:
        table[untested.COLUMN] = untested.reasons(rows, adata.varm[key].get(untested.COLUMN), record.params)

    outcomes = rows.select_dtypes(["floating", "category"]).drop(columns=["group", "within"], errors="ignore")
    first = rows[record.rank_by[0].lstrip("-")]
    is_last = outcomes.isna().all(axis=1).to_numpy() | first.isna().to_numpy()
    ranks = [-rows[name[1:]] if name.startswith("-") else rows[name] for name in reversed(record.rank_by)]
    return table.iloc[np.lexsort([*ranks, is_last])].reset_index(drop=True)


def count_modalities(adata: AnnData, key: str, events: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Count the labelled events of a modality result, as groups x modalities."""
    positions = resolve.events(adata, events)
    tables = {group: table for group, table in store.tables(adata, key).items() if group is not None}
    counts = {group: table["modality"].iloc[positions].value_counts().to_dict() for group, table in tables.items()}
    return pd.DataFrame(counts).T.reindex(columns=list(keys.MODALITIES), fill_value=0)


def _rows(adata: AnnData, key: str, groups: list[str] | None) -> pd.DataFrame:
    """Return the stored rows, indexed by event."""
    tables = store.tables(adata, key)
    if groups is None and None in tables:
        return tables[None]
    names = [name for name in tables if name is not None]
    _check_groups(groups, names, key)
    chosen = {name: tables[name] for name in groups or names}
    rows = pd.concat(chosen.values())
    codes = np.repeat(range(len(chosen)), [len(table) for table in chosen.values()])
    rows.insert(0, "group", pd.Categorical.from_codes(codes, list(chosen)))
    return rows


def _pairs(
    adata: AnnData, key: str, record: store.Record, groups: list[str] | None, events: np.ndarray
) -> pd.DataFrame:
    """Return the stored pairs, indexed by event."""
    rows = pairs.rows(adata, key, record, events)
    names = record.params[pairs.PARTNERS].get("group") or [record.params.get("group")]
    _check_groups(groups, [str(name) for name in names if name is not None], key)
    return rows[rows["group"].isin(groups)] if groups and "group" in rows else rows


def _check_groups(groups: list[str] | None, names: list[str], key: str) -> None:
    for group in groups or []:
        if group not in names:
            raise unknown(f"group in the result {key!r} named", group, names)
