"""Choose the events, groups and values that a plot shows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.block import Block
from scsplice._core.checks import as_psi
from scsplice._core.driver import Observations
from scsplice._core.messages import missing_step, unknown
from scsplice._core.resolve import Data, Groups
from scsplice._math.selection import share
from scsplice.get._results import results


def check_table(table: pd.DataFrame, source: str, *columns: str) -> None:
    """Refuse anything but the table that a function, such as ``tl.dataset_summary``, returns."""
    if not isinstance(table, pd.DataFrame) or table.empty or not set(columns) <= set(table):
        raise ValueError(f"This plot takes the table that `sp.{source}` returns. Run that, and pass its result.")


def named_events(adata: AnnData, events: str | Iterable[str], most: int | None = None) -> np.ndarray:
    """Return the positions of the events that the user named, unless they are none or too many to draw."""
    positions = resolve.events(adata, events)
    if not len(positions):
        raise ValueError("`events` is empty, so there is nothing to draw. Name at least one event or gene.")
    if most is not None and len(positions) > most:
        raise ValueError(f"{len(positions):,} events are more than the {most} that fit. Use `sp.pl.heatmap`.")
    return positions


def chosen_groups(data: Data, groupby: str | None, names: str | Iterable[str] | None) -> Groups:
    """Return the groups of a cell column; with `names`, only those, in that order."""
    groups = resolve.groups(data, groupby)
    if names is None:
        return groups
    wanted = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    kept = list(dict.fromkeys(groups.position(name) for name in wanted))
    if not kept:
        raise ValueError("`groups` is empty, so there is nothing to draw. Name at least one group.")
    codes = np.full(len(groups.names) + 1, -1, dtype=np.int32)  # The last is for the cells in no group.
    codes[kept] = np.arange(len(kept))
    return Groups(codes[groups.codes], [groups.names[at] for at in kept])


def shown_values(adata: AnnData, positions: np.ndarray, mask: str | None, layer: str | None) -> Observations:
    """Return the Psi of some events, or their values in a layer such as ``psi_smooth``."""
    observed = Observations(adata, mask=mask, events=positions)
    if layer is None:
        return observed
    if layer not in adata.layers:
        if step := {keys.PSI: "sp.tl.psi", "psi_smooth": "sp.tl.smooth"}.get(layer):
            raise missing_step(f"layer {layer!r}", step)
        raise unknown("layer", layer, filter(None, adata.layers))
    values = as_psi(adata.layers[layer][:, positions], f"The layer {layer!r}")
    if mask is not None:
        values = np.where(np.isnan(observed.dense_psi()), np.nan, values)
    return Observations(AnnData(shape=values.shape, layers={keys.PSI: values}))


def masked_record(adata: AnnData, key: str, tool: str, mask: str | None) -> store.Record:
    """Return a result's record. A plot cannot mask a stored result, so it can only insist on the mask used."""
    record = store.find(adata, key, tool=tool)
    if mask not in (None, record.params.get("mask")):
        raise ValueError(f"{key!r} was not computed with the mask {mask!r}. Run `sp.tl.{tool}(mask={mask!r})` first.")
    return record


def with_mask(title: str, record: store.Record) -> str:
    """Name a result's mask in a title."""
    return f"{title}, mask {mask!r}" if (mask := record.params.get("mask")) else title


def events_worth_showing(
    adata: AnnData, n_events: int, key: str | None, columns: Iterable[str | None], mask: str | None
) -> tuple[np.ndarray, np.ndarray, str]:
    """Return the best events of a test, preferably one on these cell columns, those that are no hits, and a title."""
    wanted = [column.rpartition(":")[2] for column in columns if column]

    def is_on(record: store.Record, column: str) -> bool:
        return str(record.params.get("groupby") or record.params.get("key")).rpartition(":")[2] == column

    tests = store.tests(adata)
    matching = [name for column in wanted for name, record in tests.items() if is_on(record, column)]
    for name in [*matching, *tests] if key is None else [key]:
        table = results(adata, name)
        if "pval_adj" not in table:
            raise ValueError(f"The result {name!r} is not a test, so it has no hits. Choose another `key`.")
        hits = table.dropna(subset="pval_adj").drop_duplicates("event").head(n_events)
        if len(hits):
            positions, is_hit = adata.var_names.get_indexer(hits["event"]), hits["pval_adj"].to_numpy() < 0.05
            title = f"Top {len(hits)} events by {name}; {is_hit.sum()} of them at FDR < 5%"
            return positions, positions[~is_hit], title if is_hit.all() else f"{title}, the others in grey"
    if key is not None:
        raise ValueError(f"The result {key!r} tested no event. Name the `events` to draw.")
    return _most_variable(adata, n_events, mask), np.empty(0, int), "Most variable of the well-observed events"


def _most_variable(adata: AnnData, n_events: int, mask: str | None) -> np.ndarray:
    def kernel(block: Block) -> tuple[np.ndarray, np.ndarray]:
        n_cells = np.diff(block.indptr)
        mean, square = (share(block.per_event(block.psi**k), n_cells) for k in (1, 2))
        return n_cells, square - mean**2

    n_cells, variance = Observations(adata, mask=mask).map(kernel, "Variance")
    if not n_cells.any():
        raise ValueError("No event is observed in any cell, so there is nothing to draw.")
    # Well observed: in half of the cells or, in sparse data, among the few that are seen most often.
    enough = min(adata.n_obs / 2, np.sort(n_cells)[-3 * n_events :][0])
    candidates = np.flatnonzero(n_cells >= max(enough, 1))
    return candidates[np.argsort(-variance[candidates], kind="stable")[:n_events]]
