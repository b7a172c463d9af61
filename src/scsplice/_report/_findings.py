"""What the stored tests and modalities found."""

from itertools import zip_longest
from typing import Any, NamedTuple

import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.resolve import Data
from scsplice.get._levels import levels_of
from scsplice.get._results import count_modalities, results

FDR = 0.05
_MOST_GROUPS = 200


class Finding(NamedTuple):
    """A test's results at each level that the data have, best first, and the groups that it compared."""

    key: str
    record: store.Record
    levels: dict[str, pd.DataFrame]
    groups: list[str]

    @property
    def rows(self) -> pd.DataFrame:
        """Return the results by event."""
        return self.levels["event"]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each level's results, by the name of their file."""
        return {self.key if level == "event" else f"{self.key}_by_{level}": rows for level, rows in self.levels.items()}

    def hits(self, level: str) -> pd.DataFrame:
        """Return a level's significant rows, each unit once however many levels of `within` have it."""
        table = self.levels[level]
        return table[table["pval_adj"] < FDR].drop_duplicates(_naming(level))

    def n_tested(self, level: str) -> int:
        """Count a level's units that have a p-value."""
        table = self.levels[level]
        return len(table.dropna(subset="pval").drop_duplicates(_naming(level)))

    def genes(self) -> list[str]:
        """Name the significant genes."""
        if "gene" not in self.levels:
            return []
        names, ids = (self.hits("gene")[key].astype(object) for key in (keys.GENE_NAME, keys.GENE_ID))
        return names.where(names.notna(), ids).tolist()


def _naming(level: str) -> list[str]:
    return [keys.GENE_ID, keys.GENE_NAME] if level == "gene" else [level]


def findings_of(data: Data) -> list[Finding]:
    """Return each stored test that is not outdated."""
    adata, found = resolve.splicing(data), []
    for key, record in store.tests(adata).items():
        if not store.outdated(data, key, record):
            levels = {level: results(adata, key, level=level) for level in levels_of(adata)}
            found.append(Finding(key, record, levels, _groups(data, key, record)))
    return found


def _groups(data: Data, key: str, record: store.Record) -> list[str]:
    if stored := [name for name in store.tables(resolve.splicing(data), key) if name is not None]:
        return stored
    try:
        return resolve.groups(data, record.params["groupby"]).names
    except KeyError:  # The test has no groups, or their column is gone.
        return []


def best_rows(findings: list[Finding], n_top: int) -> list[tuple[str, pd.Series]]:
    """Return the test and the row of the best events, which the tests name in turn."""
    chosen: dict[str, tuple[str, pd.Series]] = {}
    ranked = [each.rows.dropna(subset="pval").head(n_top).iterrows() for each in findings]
    for turn in zip_longest(*ranked):
        for finding, entry in zip(findings, turn, strict=True):
            if entry is not None:
                chosen.setdefault(entry[1]["event"], (finding.key, entry[1]))
    return sorted(chosen.values(), key=lambda each: not each[1]["pval_adj"] < FDR)[:n_top]


def tables_of(data: Data, findings: list[Finding]) -> dict[str, dict[str, pd.DataFrame]]:
    """Return each test's tables for download, by file name."""
    tables = {}
    for each in findings:
        own = each.tables()
        if each.record.tool == "differential" and each.groups and len(hits := each.hits("event")):
            by_group = results(resolve.splicing(data), each.key, group=each.groups, events=hits["event"])
            own[f"{each.key}_hits_by_group"] = by_group
        tables[each.key] = own
    return tables


def tabulate_modalities(data: Data) -> list[dict[str, Any]]:
    """Return the events of each modality in each group, for each stored result."""
    adata, found = resolve.splicing(data), []
    for key, record in store.records(adata).items():
        if record.tool == "modality" and key in adata.varm and not store.outdated(data, key, record):
            counts = count_modalities(adata, key)
            counts = counts.loc[:, counts.any()]
            shown = {group: row.to_dict() for group, row in counts.head(_MOST_GROUPS).iterrows()}
            found.append({"key": key, "record": record, "names": list(counts), "groups": shown, "n": len(counts)})
    return found
