"""The figures of a run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mudata import MuData

import scsplice as sp
from scsplice._core import keys, store
from scsplice.cli._workflow import Analysis, Design

_DPI = 150


def save_figures(mdata: MuData, design: Design, analysis: Analysis, folder: Path) -> None:
    """Save a PNG of each plot that has something to show."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    folder.mkdir()
    for name, plot in _plots(mdata, design, analysis).items():
        figure = plot(show=False).figure
        figure.savefig(folder / f"{name}.png", dpi=_DPI)
        plt.close(figure)


def _plots(mdata: MuData, design: Design, analysis: Analysis) -> dict[str, Callable[..., Any]]:
    adata, groupby = mdata[keys.SPLICING], analysis.groupby
    plots: dict[str, Callable[..., Any]] = {"binary_share": partial(sp.pl.binary_share, mdata)}
    if keys.COVERAGE_RATE in adata.obs:
        plots["coverage_rate"] = partial(sp.pl.coverage_rate, mdata, groupby)
    if sp.get.results(mdata, "modality")["modality"].notna().any():
        plots["modality"] = partial(sp.pl.modality, mdata)
        plots["waypoints"] = partial(sp.pl.waypoints, mdata)
    if analysis.basis and groupby:
        plots["pca"] = partial(sp.pl.embedding, mdata, analysis.basis, groupby)
    for test in store.tests(adata):
        best = sp.get.results(mdata, test).dropna(subset="pval")["event"]
        if best.empty:
            continue
        plots[f"{test}_qq"] = partial(sp.pl.qq, mdata, test)
        if test == "differential":
            plots["differential_volcano"] = partial(sp.pl.volcano, mdata)
            plots["differential_heatmap"] = partial(sp.pl.heatmap, mdata, groupby=groupby, key=test)
        if test == "trend":
            plots["trend_best"] = partial(sp.pl.trend, mdata, best.iloc[0])
            plots["trend_heatmap"] = partial(sp.pl.heatmap, mdata, order_by=design.pseudotime, key=test)
    return plots
