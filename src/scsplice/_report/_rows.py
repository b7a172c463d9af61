"""A test's results as the text of the page's table."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scsplice._model.means import Means
from scsplice._report._scenes import Scene

Columns = dict[str, list[str]]


def columns_of(rows: pd.DataFrame, tool: str, scene: Scene, means: Callable[[], Means], min_cells: int) -> Columns:
    """Return each column under its heading. Headings of numbers end in a space, which sets them flush right."""
    found: Columns = {"within": _texts(rows["within"])} if "within" in rows else {}
    if tool == "trend":
        turns = rows["delta_psi"].abs() < rows["score"] / 2
        directions = np.select([turns, rows["delta_psi"] > 0, rows["delta_psi"] < 0], ["turns", "rises", "falls"], "")
        found |= {"direction": directions.tolist(), "end minus start ": _numbers(rows["delta_psi"], "{:+.2f}")}
        found["range of Psi "] = _numbers(rows["score"], "{:.2f}")
    elif len(scene.groups.names) > 1 or "highest" in rows:
        ends = rows if "highest" in rows else _extremes(means(), scene.groups.names, min_cells)
        found |= {"highest in": _texts(ends["highest"]), "highest Psi ": _numbers(ends["psi_highest"], "{:.2f}")}
        found |= {"lowest in": _texts(ends["lowest"]), "lowest Psi ": _numbers(ends["psi_lowest"], "{:.2f}")}
    if "delta_low" in rows:
        parts = zip(*(_numbers(rows[name], "{:.2f}") for name in ("delta_psi", "delta_low", "delta_high")), strict=True)
        found["difference (95% interval) "] = [delta and f"{delta} ({low} to {high})" for delta, low, high in parts]
    if tool in ("autocorrelation", "psix"):
        found["score "] = _numbers(rows["score"], "{:.3g}")
    found["adjusted p "] = _numbers(rows["pval_adj"], "{:.2g}")
    if "pval_interaction_adj" in rows:
        found["adjusted p, between levels "] = _numbers(rows["pval_interaction_adj"], "{:.2g}")
    return found | ({"cells ": _numbers(rows["n_cells"], "{:.0f}")} if "n_cells" in rows else {})


def _extremes(means: Means, names: list[str], min_cells: int) -> pd.DataFrame:
    enters = (means.n_cells >= min_cells) & np.isfinite(means.psi)
    ends: dict[str, np.ndarray] = {}
    rows = np.arange(len(enters))
    for name, sign in (("highest", 1), ("lowest", -1)):
        group = np.where(enters, sign * means.psi, -np.inf).argmax(axis=1)
        ends |= {name: np.array(names, object)[group], f"psi_{name}": means.psi[rows, group]}
    return pd.DataFrame(ends).where(pd.Series(enters.sum(axis=1) > 1), axis=0)


def _texts(values: pd.Series) -> list[str]:
    return ["" if pd.isna(value) else str(value) for value in values.tolist()]


def _numbers(values: pd.Series, layout: str) -> list[str]:
    return [layout.format(value) if value == value else "" for value in values.astype(float).tolist()]
