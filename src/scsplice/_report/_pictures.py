"""A picture for each of the top events."""

import base64
import io
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve
from scsplice._core.container import new_mudata
from scsplice._core.coordinates import parse_junctions
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice._math.summaries import summarise
from scsplice._report._findings import FDR, Hits
from scsplice.pl._embedding import embedding
from scsplice.pl._labels import event_labels
from scsplice.pl._sashimi._plot import sashimi
from scsplice.pl._violin import violin

_MOST_GROUPS = 8
_FEWEST_CELLS = 10
_ALONG_BINS = 6


class Picture(NamedTuple):
    """An event's picture as base64 PNG, with the test that ranked it."""

    event: str
    label: str
    test: str
    pval_adj: float
    is_significant: bool
    note: str
    png: str


def draw_top_events(data: Data, tests: list[Hits], n_top: int) -> list[Picture]:
    """Draw the best events, which the tests name in turn."""
    chosen: dict[str, tuple[Hits, float]] = {}
    ranked = [test.best[["event", "pval_adj"]].head(n_top).to_numpy().tolist() for test in tests]
    for turn in zip_longest(*ranked):
        for test, hit in zip(tests, turn, strict=True):
            if hit is not None:
                chosen.setdefault(hit[0], (test, hit[1]))
    top = sorted(chosen, key=lambda event: not chosen[event][1] < FDR)[:n_top]
    adata = resolve.splicing(data)
    labels = event_labels(adata, adata.var_names.get_indexer(top))
    return [_draw(data, event, label, *chosen[event]) for event, label in zip(top, labels, strict=True)]


def _draw(data: Data, event: str, label: str, test: Hits, pval_adj: float) -> Picture:
    from matplotlib.figure import Figure

    adata, params = resolve.splicing(data), test.record.params
    mask = params.get("mask") if params.get("mask") in adata.layers else None
    view, groupby, note = _cells_in_groups(data, test)
    groups = _extreme_groups(view, event, groupby, mask)
    if groups is not None:
        note += f" Only the {len(groups)} groups with the lowest and highest mean Psi are drawn."
    n_tracks = len(groups or resolve.groups(view, groupby).names)
    has_exons = resolve.has_counts(adata) and _has_coordinates(adata, event)
    basis = _basis(data) if groupby is None else None

    # A bare Figure leaves pyplot's figures and backend alone.
    figure = Figure(figsize=(11 if has_exons else 6, max(3.3, 1.7 + 0.75 * n_tracks * has_exons)), layout="constrained")
    axes = figure.subplots(1, 1 + has_exons, squeeze=False, width_ratios=[2, 3][: 1 + has_exons])[0]
    if basis is None:
        violin(view, event, groupby, mask=mask, groups=groups, ax=axes[0], show=False)
    else:
        embedding(data, basis, event, mask=mask, ax=axes[0], show=False)
    if has_exons:
        sashimi(view, event, groupby, mask=mask, groups=groups, ax=axes[1], show=False)
    for ax in axes:
        ax.set_title("")
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=96, facecolor="white", metadata={"Software": None})
    return Picture(event, label, test.key, pval_adj, pval_adj < FDR, note, base64.b64encode(png.getvalue()).decode())


def _has_coordinates(adata: AnnData, event: str) -> bool:
    sides = adata.var.loc[event].reindex([keys.INCLUSION_JUNCTIONS, keys.EXCLUSION_JUNCTIONS])
    return all(len(parse_junctions(sides.iloc[[at]])) for at in range(2))


def _basis(data: Data) -> str | None:
    parts = resolve.modalities(data)
    stored = {key for name in (keys.RNA, keys.SPLICING) if name in parts for key in parts[name].obsm}
    return next((basis for basis in ("X_umap", "X_tsne", "X_pca") if basis in stored), None)


def _cells_in_groups(data: Data, test: Hits) -> tuple[Data, str | None, str]:
    """Return the data to draw from, the column that groups its cells as the test did, and a note."""
    params = test.record.params
    column = params.get("key") if test.record.tool == "trend" else params.get("groupby")
    if column is None:
        return data, None, ""
    try:
        resolve.column(data, column)
    except (KeyError, ValueError):
        return data, None, f"The column {column!r} that was tested is now missing or ambiguous."
    if test.record.tool != "trend":
        return data, column, ""
    return _binned(data, column), "bin", f"Cells are binned by {column}."


def _binned(data: Data, column: str) -> Data:
    """Return new modalities over the same matrices, with the column's quantile bins in `obs["bin"]`."""
    adata, values = resolve.splicing(data), pd.Series(resolve.numbers(data, column))
    distinct = values.nunique() <= _ALONG_BINS
    codes = pd.factorize(values, sort=True)[0] if distinct else pd.qcut(values, _ALONG_BINS, False, duplicates="drop")
    spans = values.groupby(codes).agg(["min", "max"]).dropna()
    names = {
        code: f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}" for code, (low, high) in spans.iterrows()
    }
    bins = pd.Categorical(pd.Series(codes).map(names), categories=list(dict.fromkeys(names.values())), ordered=True)
    layers = {name: layer for name, layer in adata.layers.items() if name is not None}
    obs = pd.DataFrame({"bin": bins}, index=adata.obs_names)
    parts = {keys.SPLICING: AnnData(obs=obs, var=adata.var, layers=layers, uns={keys.UMI: resolve.is_umi(adata)})}
    if (junctions := resolve.modalities(data).get(keys.JUNCTIONS)) is not None:
        parts[keys.JUNCTIONS] = AnnData(junctions.X, obs=junctions.obs[[]], var=junctions.var)
    return new_mudata(parts)


def _extreme_groups(data: Data, event: str, groupby: str | None, mask: str | None) -> list[str] | None:
    """Return the groups to draw if there are too many for all, preferring those with enough observed cells."""
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    if len(groups.names) <= _MOST_GROUPS:
        return None
    observations = Observations(adata, mask=mask, events=resolve.events(adata, event))
    summary = observations.map(lambda block: summarise(block, groups.codes, len(groups.names)), "Mean Psi")
    n_cells = summary.n_cells[0]
    seen = np.flatnonzero(n_cells >= min(_FEWEST_CELLS, np.sort(n_cells)[-_MOST_GROUPS]))
    ranked = seen[np.argsort(summary.mean(summary.psi_sum)[0, seen], kind="stable")]
    return [groups.names[at] for at in np.union1d(ranked[: _MOST_GROUPS // 2], ranked[-_MOST_GROUPS // 2 :])]
