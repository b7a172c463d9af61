"""The result store. Values live in `varm`, so that they follow subsetting; parameters live in `uns`.

``varm[key]`` is a DataFrame. A column is named ``field``, or ``field@group`` with the group percent-encoded.
A test within the levels of a column has ``field@group@level``, where ``*`` stands for all groups at once.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, labels, resolve, untested
from scsplice._core.messages import logger, missing_step, some, unknown, warn
from scsplice._core.resolve import Data

FORMAT_VERSION = 2
TESTS = ("differential", "kruskal", "trend", "autocorrelation", "psix")
TOOLS = (*TESTS, "modality", "waypoints", "modules", "binary_share", "correlated_genes")
# Steps that later ones look up by their key
_RESERVED = {"technical": "fit_technical"} | {
    step: step for step in ("coverage_rate", "find_events", "pool", "simulate")
}
NOTHING_TESTED = "`sp.tl.{}` tested no event: none varies and is observed in enough cells. See `min_cells`."
_ALL_GROUPS = "*"  # No percent-encoded name has it.


class Record(NamedTuple):
    """How a stored result was made. `rank_by` lists fields, with ``-`` before those where high is best."""

    tool: str
    params: dict[str, Any]
    rank_by: list[str]
    cells: str


def fingerprint(values: pd.Index | pd.Series | pd.DataFrame) -> str:
    """Digest names, or values with their names, whatever their order."""
    return f"{len(values)}:{int(pd.util.hash_pandas_object(values, categorize=False).to_numpy().sum()):x}"


def records(adata: AnnData) -> dict[str, Record]:
    """Return the record of every step that ran on a modality, by key."""
    stored = adata.uns.get(keys.RECORDS, {})
    if stored.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise ValueError(
            f"These results have format version {stored['format_version']}, but this scsplice reads up to "
            f"version {FORMAT_VERSION}. Upgrade scsplice to open them."
        )
    return {key: Record(**json.loads(text)) for key, text in stored.get("records", {}).items()}


def tests(adata: AnnData) -> dict[str, Record]:
    """Return the records of the stored tests, in the order of `TESTS`."""
    made = records(adata)
    return {key: each for tool in TESTS for key, each in made.items() if each.tool == tool and key in adata.varm}


def main_test(adata: AnnData) -> str:
    """Return the key of `differential` or, if that did not run, of the first test that did."""
    stored = tests(adata)
    return "differential" if "differential" in stored else next(iter(stored), "differential")


def record(adata: AnnData, key: str, *, tool: str, params: Mapping[str, Any], rank_by: Sequence[str] = ()) -> None:
    """Note that a step ran. Records are JSON, which every file format keeps unchanged."""
    if not key or "/" in key:
        raise ValueError(f"{key!r} cannot be a key in a file. Choose a `key_added` without '/'.")
    if _RESERVED.get(key, tool) != tool or key == keys.RECORDS:
        raise ValueError(f"scsplice keeps its own notes under the key {key!r}. Choose another `key_added`.")
    made = records(adata) | {key: Record(tool, dict(params), list(rank_by), fingerprint(adata.obs_names))}
    _save(adata, made)


def mark_old_umis(adata: AnnData) -> None:
    """Note that every result so far was computed from the UMI counts of format version 1."""
    made = records(adata)
    _save(adata, {key: each._replace(params=each.params | {"old_umis": True}) for key, each in made.items()})


def _save(adata: AnnData, made: Mapping[str, Record]) -> None:
    texts = {name: json.dumps(each._asdict(), default=_plain) for name, each in made.items()}
    adata.uns[keys.RECORDS] = {"format_version": FORMAT_VERSION, "records": texts}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def write(
    data: Data,
    key: str,
    *,
    tool: str,
    params: Mapping[str, Any],
    rank_by: Sequence[str],
    overall: Mapping[str, Any] | None = None,
    by_group: Mapping[str, Mapping[str, Any]] | None = None,
    by_level: Mapping[tuple[str | None, str], Mapping[str, Any]] | None = None,
    cells: np.ndarray | None = None,
) -> None:
    """Store a value per event for each field of `overall`, of each group, and of each (group or None, level).

    A test flags the `cells` that took part, from which the reasons for its untested events are found.
    """
    adata, columns = resolve.splicing(data), dict(overall or {})
    for group, fields in (by_group or {}).items():
        columns |= {f"{field}@{quote(group, safe='')}": values for field, values in fields.items()}
    for (among, level), fields in (by_level or {}).items():
        suffix = f"{_ALL_GROUPS if among is None else quote(among, safe='')}@{quote(level, safe='')}"
        columns |= {f"{field}@{suffix}": values for field, values in fields.items()}
    table = pd.DataFrame(columns, index=adata.var_names)
    if tool in TESTS:
        no_pval = np.flatnonzero(table.filter(regex="^pval(@|$)").isna().all(axis=1))
        table[untested.COLUMN] = untested.not_testable(adata, no_pval, cells, params)
        table = untested.without_retention(adata, table)
    write_table(data, key, table, Record(tool, dict(params), list(rank_by), ""))


def write_table(data: Data, key: str, table: pd.DataFrame, made: Record) -> None:
    """Store a table that already has the stored form."""
    adata = resolve.splicing(data)
    record(adata, key, tool=made.tool, params=made.params, rank_by=made.rank_by)
    labels.remember(data, key, made.params)
    adata.varm[key] = table
    if made.tool in TESTS and table.filter(regex=rf"^{made.rank_by[0].lstrip('-')}(@\*@|$)").isna().all(axis=None):
        logger.warning(NOTHING_TESTED.format(made.tool))


def split_groups(names: Sequence[str], **fields: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
    """Turn events x groups arrays into the `by_group` that `write` takes."""
    return {name: {field: values[:, at] for field, values in fields.items()} for at, name in enumerate(names)}


def find(data: Data, key: str, *, tool: str | None = None, with_cells: bool = False) -> Record:
    """Return the record of a result, which must come from `tool` if that is given.

    One whose cell columns were overwritten gets a warning, or an error if it is to be used `with_cells`.
    """
    adata = resolve.splicing(data)
    made = {name: each for name, each in records(adata).items() if name in adata.varm}
    if key not in made:
        raise (missing_step(f"result {key!r}", f"sp.tl.{key}") if key in TOOLS else unknown("result", key, made))
    found = made[key]
    if tool not in (None, found.tool):
        raise ValueError(f"The result {key!r} comes from `sp.tl.{found.tool}`. Give a key of `sp.tl.{tool}`.")
    if finding := outdated(data, key, found):
        if with_cells:
            raise ValueError(finding)
        warn(finding)
    elif found.cells != fingerprint(adata.obs_names):
        warn(f"The cells have changed since {key!r} was computed. Run `sp.tl.{found.tool}` again.")
    if found.params.get("old_umis") or resolve.has_old_umis(adata):
        logger.warning(f"{key!r} was computed from UMI counts that an earlier scsplice biased. Run its tool again.")
    return found


def outdated(data: Data, key: str, made: Record) -> str | None:
    """Say so if a result's cell columns were overwritten."""
    if not (columns := labels.changed(data, key, made.params)):
        return None
    return (
        f"The cell column {some(columns)} has changed since {key!r} was computed, so that result describes the "
        f"earlier values. Run `sp.tl.{made.tool}` again."
    )


class Tables(Mapping[str | None, pd.DataFrame]):
    """A result's table for each group, and its overall table under `None`. Each is made when it is asked for.

    A test within levels has a row per level and event, and the column `within`.
    """

    def __init__(self, stored: pd.DataFrame) -> None:
        self._stored = stored
        self._fields: dict[str | None, dict[str | None, dict[str, str]]] = {}
        for name in stored.columns.drop(untested.COLUMN, errors="ignore"):
            field, *scope = name.split("@")
            group, level = [None if part == _ALL_GROUPS else unquote(part) for part in scope] + [None] * (
                2 - len(scope)
            )
            self._fields.setdefault(group, {}).setdefault(level, {})[field] = name

    def __getitem__(self, group: str | None) -> pd.DataFrame:
        by_level = {
            level: pd.DataFrame({field: self._stored[name] for field, name in fields.items()})
            for level, fields in self._fields[group].items()
        }
        if None in by_level:
            return by_level[None]
        rows = pd.concat(by_level.values())
        rows.insert(
            0, "within", pd.Categorical.from_codes(np.repeat(range(len(by_level)), len(self._stored)), [*by_level])
        )
        return rows

    def __iter__(self) -> Iterator[str | None]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def tables(adata: AnnData, key: str) -> Tables:
    """Return a result's tables."""
    return Tables(adata.varm[key])
