"""Which transcript of a gene rises and which falls, and what differs between the two."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys
from scsplice._events.transcripts.models import CDS, EXONS

_SAME_END = 50  # Bases. Long reads do not show the ends of a transcript more exactly.
Spans = list[tuple[int, ...]]


def with_switches(
    adata: AnnData, genes: pd.DataFrame, events: pd.DataFrame, tables: Mapping[str | None, pd.DataFrame]
) -> pd.DataFrame:
    """Add the columns on transcripts to a result by gene, from its rows of `events`."""
    scopes = [name for name in ("group", "within") if name in genes]
    rows = events.loc[events["type"] == "TX", ["event", keys.GENE_ID, *scopes, "delta_psi"]].dropna()
    rows = rows.merge(genes.filter([keys.GENE_ID, *scopes, "highest", "lowest"]).reset_index(names="row"))
    if "highest" in rows:
        rows["delta_psi"] = _psi_in(rows, rows["highest"], tables) - _psi_in(rows, rows["lowest"], tables)
    found, var = {}, adata.var.reindex(columns=[keys.TRANSCRIPT_ID, "strand", EXONS, *CDS]).astype(object)
    for name, sign in (("up", 1), ("down", -1)):
        moved = rows[sign * rows["delta_psi"] > 0].sort_values("delta_psi", ascending=sign < 0, kind="stable")
        moved = moved.drop_duplicates("row").set_index("row").reindex(genes.index)
        found[name] = var.reindex(moved["event"]).assign(delta=moved["delta_psi"].to_numpy()).set_axis(genes.index)
    added = pd.DataFrame({f"transcript_{name}": each[keys.TRANSCRIPT_ID] for name, each in found.items()})
    added = added.assign(**{f"delta_{name}": each["delta"] for name, each in found.items()})
    added["differs"] = [
        _differences(*pair) for pair in zip(*(each.itertuples() for each in found.values()), strict=True)
    ]
    at = genes.columns.get_loc("event")
    return pd.concat([genes.iloc[:, :at], added, genes.iloc[:, at:]], axis=1)


def _psi_in(rows: pd.DataFrame, groups: pd.Series, tables: Mapping[str | None, pd.DataFrame]) -> np.ndarray:
    """Return each row's Psi in a group. A reference has no table of its own, and stands in the others'."""
    psi, named = np.full(len(rows), np.nan), {name: table for name, table in tables.items() if name is not None}
    for group in groups.dropna().unique():
        own = (groups == group).to_numpy()
        for table in [named[group]] if group in named else named.values():
            values = rows[own].filter(["event", "within"]).merge(table.rename_axis("event").reset_index(), how="left")
            psi[own] = np.where(np.isnan(psi[own]), values["psi" if group in named else "psi_reference"], psi[own])
    return psi


def _differences(first: tuple, second: tuple) -> str | None:
    """List what differs between two rows of `var`: their start, end, exons or coding sequence."""
    (_, _, strand, one, *first_cds, _), (_, _, _, other, *second_cds, _) = first, second
    if pd.isna(one) or pd.isna(other):
        return None
    one, other = ([tuple(map(int, exon.split("-"))) for exon in each.split(",")] for each in (one, other))
    left, right = (abs(one[at][at] - other[at][at]) > _SAME_END for at in (0, -1))
    parts = {
        "start": right if strand == "-" else left,
        "end": left if strand == "-" else right,
        "exons": _introns(one) != _introns(other),
        "coding sequence": pd.notna([*first_cds, *second_cds]).all()
        and _within(one, *first_cds) != _within(other, *second_cds),
    }
    return ", ".join(name for name, differs in parts.items() if differs)


def _introns(exons: Spans) -> Spans:
    return [(before[1], after[0]) for before, after in pairwise(exons)]


def _within(exons: Spans, low: float, high: float) -> list[tuple[float, float]]:
    return [(max(start, low), min(end, high)) for start, end in exons if start <= high and end >= low]
