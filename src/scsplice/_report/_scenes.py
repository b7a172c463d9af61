"""The groups in which a test's events are shown, and their Psi there."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import resolve, store
from scsplice._core.resolve import Data, Groups
from scsplice._model.means import Means, group_means

_N_BINS = 6


class Scene(NamedTuple):
    """Cells in `groups`, within `levels`. Their Psi is that of the `stored` result, or else is computed."""

    groups: Groups
    levels: Groups
    stored: str | None
    mask: str | None
    is_ordered: bool
    note: str


def scenes_of(data: Data, tests: dict[str, store.Record]) -> dict[str, Scene]:
    """Give each test its scene. Tests of the same groups share one, and a test without groups borrows the first."""
    scenes: dict[str, Scene] = {}
    for key, record in tests.items():
        if record.tool == "kruskal" and (twin := next((k for k in scenes if _asks_same(tests[k], record)), None)):
            scenes[key] = scenes[twin]
        elif record.tool in ("differential", "kruskal", "trend"):
            scenes[key] = _own_scene(data, key, record)
    everywhere = resolve.groups(data, None)
    plain = [scene for key, scene in scenes.items() if not tests[key].params.get("within")]
    borrowed = plain[0] if plain else Scene(everywhere._replace(names=["all cells"]), everywhere, None, None, False, "")
    return {key: scenes.get(key, borrowed) for key in tests}


def _asks_same(first: store.Record, second: store.Record) -> bool:
    return all(first.params.get(name) == second.params.get(name) for name in ("groupby", "groups", "within", "mask"))


def _own_scene(data: Data, key: str, record: store.Record) -> Scene:
    adata, params, everywhere = resolve.splicing(data), record.params, resolve.groups(data, None)
    mask = params.get("mask") if params.get("mask") in adata.layers else None
    try:
        if record.tool == "trend":
            return Scene(
                _bins(data, params["key"]), everywhere, None, mask, True, f"Cells are binned by {params['key']}."
            )
        groups, levels = (resolve.groups(data, params.get(name)) for name in ("groupby", "within"))
    except KeyError:
        note = "The cell column that was tested is now missing."
        return Scene(everywhere._replace(names=["all cells"]), everywhere, None, mask, False, note)
    tables = store.tables(adata, key)
    names = [name for name in tables if name is not None]
    if not names or "psi_low" not in tables[names[0]]:
        return Scene(groups, levels, None, mask, False, "The intervals take cells as the units.")
    if reference := params.get("reference") or (f"not {names[0]}" if len(names) == 1 else None):
        names.append(reference)
    position = pd.Index(names).get_indexer(groups.names)
    if reference and not params.get("reference"):
        position[position < 0] = 1
    return Scene(Groups(np.append(position, -1)[groups.codes], names), levels, key, mask, False, "")


def _bins(data: Data, column: str) -> Groups:
    values = pd.Series(resolve.numbers(data, column))
    ranks = values if values.nunique() <= _N_BINS else pd.qcut(values, _N_BINS, False, duplicates="drop")
    codes = pd.factorize(ranks, sort=True)[0].astype(np.int32)
    spans = values.groupby(codes).agg(["min", "max"]).dropna().to_numpy()
    return Groups(codes, [f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}" for low, high in spans])


def means_of(data: Data, scene: Scene, rows: pd.DataFrame) -> Means:
    """Return rows x groups arrays, for rows of results."""
    adata = resolve.splicing(data)
    if scene.stored is None:
        positions, row = np.unique(adata.var_names.get_indexer(rows["event"]), return_inverse=True)
        return Means._make(field[row] for field in group_means(data, positions, scene.groups, scene.mask))
    tables, scope = store.tables(adata, scene.stored), list(rows.filter(["event", "within"]))
    wanted, compared, found = pd.MultiIndex.from_frame(rows[scope].astype(object)), list(tables), []
    for name in scene.groups.names:
        side = "" if name in compared else "_reference"
        table = tables[name if name in compared else scene.groups.names[0]].rename_axis("event").reset_index()
        fields = [f"psi{side}", f"psi{side}_low", f"psi{side}_high", f"n_cells{side}"]
        at = pd.MultiIndex.from_frame(table[scope].astype(object)).get_indexer(wanted)
        found.append(table[fields].to_numpy(float)[at].T)
    return Means._make(np.stack(found, axis=-1))
