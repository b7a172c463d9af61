"""Choose the events, groups and values that a plot shows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.block import Block
from scsplice._core.checks import as_psi
from scsplice._core.driver import Observations
from scsplice._core.messages import missing_step, unknown, warn
from scsplice._core.resolve import Data, Groups
from scsplice._math.summaries import share
from scsplice._model.design import as_list
from scsplice.get._markers import markers
from scsplice.get._results import results
from scsplice.pl._of_each_group import in_turns, most_distinct

_USUAL_EVENTS = 30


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


def masked_record(data: Data, key: str, tool: str, mask: str | None) -> store.Record:
    """Return a result's record. A plot cannot mask a stored result, so it can only insist on the mask used."""
    record = store.find(data, key, tool=tool)
    if mask not in (None, record.params.get("mask")):
        raise ValueError(f"{key!r} was not computed with the mask {mask!r}. Run `sp.tl.{tool}(mask={mask!r})` first.")
    return record


def with_mask(title: str, record: store.Record) -> str:
    """Name a result's mask in a title."""
    return f"{title}, mask {mask!r}" if (mask := record.params.get("mask")) else title


class Shown(NamedTuple):
    """The events that a plot chose, those of them that are no hits, and a title that says how it chose."""

    positions: np.ndarray
    doubtful: np.ndarray
    title: str
    is_by_group: bool = False


def events_worth_showing(
    data: Data,
    n_events: int | None,
    key: str | None,
    columns: Sequence[str | None],
    mask: str | None,
    groups: Groups,
    *,
    fill: bool = True,
) -> Shown:
    """Choose from a test, preferably one on these cell columns, the first of which has the `groups`.

    Each group gets its turn. With `fill`, the test's best events take the places that remain.
    """
    n_events = max(_USUAL_EVENTS, len(groups.names)) if n_events is None else n_events
    if n_events < 1:
        raise ValueError(f"`n_events` must be 1 or more, not {n_events!r}.")

    def bare(names: str | Iterable[str] | None) -> set[str]:
        return {name.rpartition(":")[2] for name in as_list(names)}

    def is_on(record: store.Record, column: set[str]) -> bool:
        tested = bare(record.params.get("groupby") or record.params.get("key"))
        return column in (tested, tested | bare(record.params.get("within")))

    wanted = [bare(column) for column in columns if column]
    adata, tests = resolve.splicing(data), {}
    if key is not None:
        store.find(data, key, with_cells=True)
    else:
        for name, record in store.tests(adata).items():
            if finding := store.outdated(data, name, record):
                warn(f"{finding} Its hits are not drawn.")
            else:
                tests[name] = record
    matching = [name for column in wanted for name, record in tests.items() if is_on(record, column)]
    for name in [*matching, *tests] if key is None else [key]:
        table = results(data, name)
        if "pval_adj" not in table:
            raise ValueError(f"The result {name!r} is not a test, so it has no hits. Choose another `key`.")
        tested = table.dropna(subset="pval_adj").drop_duplicates("event")
        if tested.empty:
            continue
        best = adata.var_names.get_indexer(tested["event"])
        hits, record = best[tested["pval_adj"].to_numpy() < 0.05], store.records(adata)[name]
        has_markers = record.tool == "differential" and bare(record.params["groupby"]) == bare(columns[0])
        own, what = _of_each_group(data, name if has_markers else None, hits, groups, n_events, mask)
        positions = own if len(own) and not fill else pd.unique(np.append(own, best))[:n_events]
        is_hit = np.isin(positions, np.append(hits, own))
        title = f"Top {len(positions)} events by {name}; {is_hit.sum()} of them at FDR < 5%"
        if len(own) == len(positions) and is_hit.all():
            title = f"{what} of each group by {name}; FDR < 5%"
        title += "" if is_hit.all() else ", the others in grey"
        return Shown(positions, positions[~is_hit], title, is_by_group=len(own) > 0 and len(groups.names) > 2)
    if key is not None:
        raise ValueError(f"The result {key!r} tested no event. Name the `events` to draw.")
    return Shown(_most_variable(adata, n_events, mask), np.empty(0, int), "Most variable of the well-observed events")


def _of_each_group(
    data: Data, key: str | None, hits: np.ndarray, groups: Groups, n_events: int, mask: str | None
) -> tuple[np.ndarray, str]:
    """Return the markers of the result `key`, with hits for the groups that have none, and a word for them."""
    queues = _markers_by_group(data, key, groups, n_events) if key else [[] for _ in groups.names]
    what = "Markers" if all(queues) else "Markers or best hits" if any(queues) else "Best hits"
    if len(hits) and len(queues) > 2 and not all(queues):
        n_each = 1 if any(queues) else -(-n_events // len(queues))
        others = most_distinct(resolve.splicing(data), hits, groups, mask)
        queues = [queue or other[:n_each] for queue, other in zip(queues, others, strict=True)]
    return in_turns(queues, n_events), what


def _markers_by_group(data: Data, key: str, groups: Groups, n: int) -> list[list[int]]:
    adata = resolve.splicing(data)
    if adata.varm[key].filter(regex="^psi@").empty:  # As in format version 1
        return [[] for _ in groups.names]
    table = markers(data, key, n=n).sort_values("score", ascending=False, kind="stable")
    positions = adata.var_names.get_indexer(table["event"])
    return [positions[table["group"] == name].tolist() for name in groups.names]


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
