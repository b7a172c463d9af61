"""The figures of a run."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import Any

from mudata import MuData

import scsplice as sp
from scsplice._core import keys, resolve, store
from scsplice.cli._assistant import Mapper
from scsplice.cli._workflow import Analysis, Design
from scsplice.pl._dotplot import MOST_ROWS
from scsplice.pl._transcripts import MOST_GROUPS

_DPI = 150


def draw_figures(mdata: MuData, design: Design, analysis: Analysis, mapper: Mapper) -> Iterator[tuple[str, bytes]]:
    """Return the name and PNG of each plot that has something to show. `mapper` renders them."""
    plots = _plots(mdata, design, analysis)
    return zip(plots, mapper(_rendered, map(_figure, plots.values())), strict=True)


def _figure(plot: Callable[..., Any]) -> Any:
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    plt.close(figure := plot(show=False).figure)
    return figure


def _rendered(figure: Any) -> bytes:
    figure.savefig(png := BytesIO(), format="png", dpi=_DPI)
    return png.getvalue()


def _plots(mdata: MuData, design: Design, analysis: Analysis) -> dict[str, Callable[..., Any]]:
    adata, groupby = mdata[keys.SPLICING], analysis.groupby
    plots: dict[str, Callable[..., Any]] = {"binary_share": partial(sp.pl.binary_share, mdata)}
    if keys.COVERAGE_RATE in adata.obs:
        plots["coverage_rate"] = partial(sp.pl.coverage_rate, mdata, groupby)
    if keys.PRE_MRNA in adata.obs:
        plots["pre_mrna"] = partial(sp.pl.pre_mrna, mdata, groupby)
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
            if groupby and len(resolve.groups(mdata, groupby).names) <= MOST_ROWS:
                plots["differential_dotplot"] = partial(sp.pl.dotplot, mdata, groupby=groupby, key=test)
            plots["differential_heatmap"] = partial(sp.pl.heatmap, mdata, groupby=groupby, key=test)
            if keys.TRANSCRIPT_ID in adata.var and len(resolve.groups(mdata, groupby).names) <= MOST_GROUPS:
                genes = sp.get.results(mdata, test, level="gene").dropna(subset="transcript_up")[keys.GENE_ID]
                if len(genes):
                    plots["differential_best"] = partial(sp.pl.transcripts, mdata, genes.iloc[0], groupby)
        if test == "trend":
            plots["trend_best"] = partial(sp.pl.trend, mdata, best.iloc[0])
            plots["trend_heatmap"] = partial(sp.pl.heatmap, mdata, order_by=design.pseudotime, key=test)
    return plots
