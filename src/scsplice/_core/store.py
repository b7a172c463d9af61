"""The result store. Values live in `varm`, so that they follow subsetting; parameters live in `uns`.

``varm[key]`` is a DataFrame. A column is named ``field``, or ``field@group`` with the group percent-encoded.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys
from scsplice._core.messages import logger, missing_step, unknown, warn

FORMAT_VERSION = 1
TESTS = ("differential", "kruskal", "trend", "autocorrelation", "psix")
TOOLS = (*TESTS, "modality", "waypoints", "modules", "binary_share", "correlated_genes")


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


def record(adata: AnnData, key: str, *, tool: str, params: Mapping[str, Any], rank_by: Sequence[str] = ()) -> None:
    """Note that a step ran. Records are JSON, which every file format keeps unchanged."""
    if not key or "/" in key:
        raise ValueError(f"{key!r} cannot be a key in a file. Choose a `key_added` without '/'.")
    made = records(adata) | {key: Record(tool, dict(params), list(rank_by), fingerprint(adata.obs_names))}
    texts = {name: json.dumps(each._asdict(), default=_plain) for name, each in made.items()}
    adata.uns[keys.RECORDS] = {"format_version": FORMAT_VERSION, "records": texts}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def write(
    adata: AnnData,
    key: str,
    *,
    tool: str,
    params: Mapping[str, Any],
    rank_by: Sequence[str],
    overall: Mapping[str, Any] | None = None,
    by_group: Mapping[str, Mapping[str, Any]] | None = None,
) -> None:
    """Store a value per event for each field of `overall`, and of each group in `by_group`."""
    columns = dict(overall or {})
    for group, fields in (by_group or {}).items():
        columns |= {f"{field}@{quote(group, safe='')}": values for field, values in fields.items()}
    table = pd.DataFrame(columns, index=adata.var_names)
    record(adata, key, tool=tool, params=params, rank_by=rank_by)
    adata.varm[key] = table
    if tool in TESTS and table[rank_by[0].lstrip("-")].isna().all():
        logger.warning(f"`sp.tl.{tool}` tested no event: none varies and is observed in enough cells. See `min_cells`.")


def split_groups(names: Sequence[str], **fields: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
    """Turn events x groups arrays into the `by_group` that `write` takes."""
    return {name: {field: values[:, at] for field, values in fields.items()} for at, name in enumerate(names)}


def find(adata: AnnData, key: str, *, tool: str | None = None) -> Record:
    """Return the record of a result, which must come from `tool` if that is given."""
    made = {name: each for name, each in records(adata).items() if name in adata.varm}
    if key not in made:
        raise (missing_step(f"result {key!r}", f"sp.tl.{key}") if key in TOOLS else unknown("result", key, made))
    found = made[key]
    if tool not in (None, found.tool):
        raise ValueError(f"The result {key!r} comes from `sp.tl.{found.tool}`. Give a key of `sp.tl.{tool}`.")
    if found.cells != fingerprint(adata.obs_names):
        warn(f"The cells have changed since {key!r} was computed. Run `sp.tl.{found.tool}` again.")
    return found


class Tables(Mapping[str | None, pd.DataFrame]):
    """A result's table for each group, and its overall table under `None`. Each is made when it is asked for."""

    def __init__(self, stored: pd.DataFrame) -> None:
        self._stored = stored
        self._fields: dict[str | None, dict[str, str]] = {}
        for name in stored.columns:
            field, at, group = name.partition("@")
            self._fields.setdefault(unquote(group) if at else None, {})[field] = name

    def __getitem__(self, group: str | None) -> pd.DataFrame:
        return pd.DataFrame({field: self._stored[name] for field, name in self._fields[group].items()})

    def __iter__(self) -> Iterator[str | None]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def tables(adata: AnnData, key: str) -> Tables:
    """Return a result's tables."""
    return Tables(adata.varm[key])
