"""The stored modalities and tests, as the report's tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, store
from scsplice.get._results import count_modalities, results

FDR = 0.05
# These limits keep the page small, however many events, groups and results there are.
_MOST_ROWS = 10_000
_MOST_GROUPS = 200
_MOST_CHARACTERS = 120
_NUMBERS = ("pval_adj", "pval", "delta_psi", "delta_low", "delta_high", "score", "n_cells")


class Hits(NamedTuple):
    """One test's best events. Each cell of `rows` is its text and, for a number, the value to sort by."""

    key: str
    record: store.Record
    n_tested: int
    n_significant: int
    best: pd.DataFrame
    columns: dict[str, bool]  # Whether each holds numbers
    rows: list[list[tuple[str, float | None]]]


def tabulate_hits(adata: AnnData) -> list[Hits]:
    """Return a table for each stored test."""
    tests, tables = store.tests(adata), []
    for key, record in tests.items():
        tested = results(adata, key).dropna(subset="pval")
        best = tested.head(_MOST_ROWS // len(tests))
        numbers, texts = [name for name in _NUMBERS if name in best], _descriptions(best)
        shown = pd.concat([texts.filter(["gene", "event"]), best[numbers], texts.filter(["type", "exon"])], axis=1)
        rows = [[_cell(value) for value in row] for row in shown.to_numpy(object).tolist()]
        columns = {str(name): name in numbers for name in shown}
        tables.append(Hits(key, record, len(tested), int((tested["pval_adj"] < FDR).sum()), best, columns, rows))
    return tables


def _descriptions(table: pd.DataFrame) -> pd.DataFrame:
    known = table.reindex(columns=["event", *keys.EVENT_DESCRIPTION]).astype(object)
    places = known[["chrom", "exon_start", "exon_end"]].dropna()
    texts = pd.DataFrame(
        {
            "gene": known[keys.GENE_NAME].where(known[keys.GENE_NAME].notna(), known[keys.GENE_ID]),
            "event": known["event"],
            "type": known["type"],
            "exon": pd.Series([f"{c}:{s:.0f}-{e:.0f}" for c, s, e in places.to_numpy()], places.index, dtype=object),
        }
    )
    texts = texts.loc[:, texts.notna().any()]
    return texts.map(lambda text: "" if pd.isna(text) else str(text)[:_MOST_CHARACTERS])


def _cell(value: str | float) -> tuple[str, float | None]:
    if isinstance(value, str):
        return value, None
    if np.isnan(value):
        return "", None
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}", value


def tabulate_modalities(adata: AnnData) -> list[dict[str, Any]]:
    """Return the events of each modality in each group, for each stored result."""
    found = []
    for key, record in store.records(adata).items():
        if record.tool == "modality" and key in adata.varm:
            counts = count_modalities(adata, key)
            counts = counts.loc[:, counts.any()]
            shown = {group: row.to_dict() for group, row in counts.head(_MOST_GROUPS).iterrows()}
            found.append({"key": key, "record": record, "names": list(counts), "groups": shown, "n": len(counts)})
    return found
