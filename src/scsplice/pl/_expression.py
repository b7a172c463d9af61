"""Pictures of expression: the genes that follow an event, and outlier cells."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import missing_step
from scsplice._core.names import is_in
from scsplice._core.resolve import Data
from scsplice.get._results import results
from scsplice.pl._canvas import canvas, side_colorbar, side_legend
from scsplice.pl._colors import INK, MISSING, PSI_COLORMAP, group_colors
from scsplice.pl._labels import event_labels
from scsplice.pl._marks import tidy
from scsplice.pl._selection import chosen_groups
from scsplice.tl._expression.values import aligned_expression, gene_positions, gene_symbols, is_logged

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLUSTERED_CELLS = 500  # Ordering the leaves takes time in the cube of their number.


class _Observed(NamedTuple):
    """The cells in which an event is observed, with their Psi and the log expression of some genes."""

    cells: np.ndarray
    psi: np.ndarray
    expression: np.ndarray
    genes: list[str]
    title: str


@shared_params
def correlated_genes(
    data: Data,
    event: str,
    *,
    min_score: float = 0.5,
    max_fdr: float = 0.05,
    n_genes: int = 40,
    key: str = "correlated_genes",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the genes that follow an event as a clustered heatmap, under each cell's Psi (Song et al. 2017).

    Genes and cells are ordered by Ward's clustering of standardised log expression. Past 500 observed cells, a random
    500 are drawn. The genes were chosen for following Psi in these cells, so the picture is no further evidence.

    Parameters
    ----------
    data
        The MuData, after :func:`scsplice.tl.correlated_genes`.
    {event}
    min_score, max_fdr
        A gene is drawn if its absolute `score` is above the first, and its `pval_adj` at most the second.
    n_genes
        Most genes to draw, the best first.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.correlated_genes(mdata)
    >>> event = sp.get.results(mdata, "correlated_genes")["event"][0]
    >>> ax = sp.pl.correlated_genes(mdata, event, min_score=0.1, max_fdr=1)
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    found = _hits(data, event, min_score, max_fdr, n_genes, key)
    drawn = np.random.default_rng(0).permutation(len(found.psi))[:_MOST_CLUSTERED_CELLS]
    values = _standardised(found.expression)[drawn]
    cells, genes = _leaf_order(values), _leaf_order(values.T)
    psi_colors = ScalarMappable(Normalize(0, 1), PSI_COLORMAP)
    with canvas(ax, show, size=(6.5, max(3.2, 1.4 + 0.14 * len(genes)))) as ax:
        band = max(0.25, len(genes) / 20)
        options: dict[str, Any] = {"aspect": "auto", "interpolation": "none"}
        extent = (0, len(cells), len(genes), 0)
        image = ax.imshow(values[cells][:, genes].T, cmap="RdBu_r", vmin=-2.5, vmax=2.5, extent=extent, **options)
        psi = psi_colors.to_rgba(found.psi[None, drawn[cells]])
        ax.imshow(psi, extent=(0, len(cells), -0.3 * band, -1.3 * band), **options)
        ax.set_yticks([-0.8 * band, *np.arange(len(genes)) + 0.5], ["Psi", *np.take(found.genes, genes)], size="small")
        counted = f"{len(cells):,} of {len(found.psi):,}" if len(cells) < len(found.psi) else f"{len(cells):,}"
        ax.set(xticks=[], xlabel=f"{counted} observed cells", ylim=(len(genes), -1.3 * band))
        ax.set_title(found.title, fontsize="medium")
        ax.spines[:].set_visible(False)
        ax.grid(False)
        side_colorbar(ax, image, "Expression (z)")
        ax.figure.colorbar(psi_colors, cax=ax.inset_axes((1.02, 0.8, 0.024, 0.2))).set_label("Psi", size="small")
    return ax


@shared_params
def correlated_genes_pca(
    data: Data,
    event: str,
    *,
    min_score: float = 0.5,
    max_fdr: float = 0.05,
    n_genes: int = 200,
    key: str = "correlated_genes",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the observed cells on the principal components of the genes that follow an event (Song et al. 2017).

    The genes were chosen for following Psi in these cells, so the picture is no further evidence.

    Parameters
    ----------
    data
        The MuData, after :func:`scsplice.tl.correlated_genes`.
    {event}
    min_score, max_fdr
        A gene is used if its absolute `score` is above the first, and its `pval_adj` at most the second.
    n_genes
        Most genes to use, the best first.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.correlated_genes(mdata)
    >>> event = sp.get.results(mdata, "correlated_genes")["event"][0]
    >>> ax = sp.pl.correlated_genes_pca(mdata, event, min_score=0, max_fdr=1)
    """
    found = _hits(data, event, min_score, max_fdr, n_genes, key)
    if len(found.genes) < 2:
        raise ValueError(f"Only {found.genes[0]!r} passes, and components need two genes. Use `sp.pl.psi_vs_gene`.")
    values = _standardised(found.expression)
    x, y = np.linalg.svd(values, full_matrices=False)[2][:2] @ values.T
    with canvas(ax, show) as ax:
        dots = ax.scatter(x, y, c=found.psi, cmap=PSI_COLORMAP, vmin=0, vmax=1, **_dot_style(len(x)))
        ax.set(xlabel=f"PC1 of {len(found.genes)} genes", ylabel="PC2", xticks=[], yticks=[])
        ax.set_title(found.title, fontsize="medium")
        side_colorbar(ax, dots, "Psi")
    return ax


@shared_params
def psi_vs_gene(
    data: Data,
    event: str,
    gene: str,
    *,
    groupby: str | None = None,
    groups: str | list[str] | None = None,
    layer: str | None = None,
    mask: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw an event's Psi against a gene's expression, for the observed cells.

    Parameters
    ----------
    data
        The MuData, with `rna`.
    {event}
    gene
        A gene's name in `rna`, or its symbol.
    {groupby}
    groups
        Draw only these groups.
    layer
        Layer of `rna` with the expression; by default `X`. Values that are not logs yet are drawn as log2(x + 1).
    {mask}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> ax = sp.pl.psi_vs_gene(mdata, mdata["splicing"].var_names[0], mdata["rna"].var_names[1], groupby="group")
    """
    from matplotlib.colors import to_rgba_array

    chosen, palette = chosen_groups(data, groupby, groups), group_colors(data, groupby)
    found = _observed(data, event, [gene], chosen.codes >= 0, layer, mask)
    if len(found.genes) > 1:
        raise ValueError(f"{len(found.genes)} genes have the symbol {gene!r}. Give one's name in `rna.var_names`.")
    colors = {name: INK if groupby is None else palette[name] for name in chosen.names}
    order = np.random.default_rng(0).permutation(len(found.psi))  # So that no group is always on top.
    with canvas(ax, show, size=(4.2 if groupby is None else 5.2, 3.5)) as ax:
        fills = to_rgba_array(list(colors.values()))[chosen.codes[found.cells[order]]]
        ax.scatter(found.expression[order, 0], found.psi[order], c=fills, alpha=0.7, **_dot_style(len(order)))
        ax.set(xlabel=f"{found.genes[0]} (log expression)", ylabel="Psi", ylim=(-0.04, 1.04))
        tidy(ax, f"{found.title}\n{len(order):,} observed cells")
        if groupby is not None:
            side_legend(ax, colors)
    return ax


@shared_params
def kmeans_outliers(data: Data, *, key: str = "kmeans", ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw the clustered cells on the principal components of expression, with a ring around each outlier.

    Parameters
    ----------
    data
        The MuData, after :func:`scsplice.tl.kmeans_outliers`.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.kmeans_outliers(mdata, "group", min_genes=10, n_starts=10)
    >>> ax = sp.pl.kmeans_outliers(mdata)
    """
    from matplotlib.colors import to_rgba_array

    adata = resolve.splicing(data)
    record = store.records(adata).get(key)
    if record is None or record.tool != "kmeans_outliers":
        raise missing_step(f"k-means outliers {key!r}", "sp.tl.kmeans_outliers")
    groupby, points, outlier = (
        record.params["groupby"],
        adata.obsm[f"X_{key}_pca"],
        adata.obs[f"{key}_outlier"].to_numpy(),
    )
    colors, style = group_colors(data, groupby), _dot_style(adata.n_obs)
    with canvas(ax, show, size=(5.2, 3.5)) as ax:
        fills = to_rgba_array([*colors.values(), MISSING])[resolve.groups(data, groupby).codes]
        ax.scatter(points[:, 0], points[:, 1], c=fills, **style)
        ring: dict[str, Any] = style | {"s": 3 * style["s"], "linewidths": min(0.8, style["s"] / 10)}
        ax.scatter(points[outlier, 0], points[outlier, 1], facecolors="none", edgecolors=INK, **ring)
        ax.set(xlabel="PC1 of expression", ylabel="PC2", xticks=[], yticks=[])
        ax.set_title(f"{outlier.sum():,} outliers (ringed)", fontsize="medium")
        side_legend(ax, colors)
    return ax


def _hits(data: Data, event: str, min_score: float, max_fdr: float, n_genes: int, key: str) -> _Observed:
    adata = resolve.splicing(data)
    params = store.find(data, key, tool="correlated_genes", with_cells=True).params
    rows = results(data, key, events=adata.var_names[resolve.event(adata, event)]).dropna(subset="score")
    if rows.empty:
        raise ValueError(f"{event!r} was not tested in {key!r}. Run `sp.tl.correlated_genes` on it.")
    kept = is_in(rows["gene"], resolve.modality(data, keys.RNA).var_names)
    hits = rows[kept & (rows["score"].abs() > min_score) & (rows["pval_adj"] <= max_fdr)].head(n_genes)
    if hits.empty:
        raise ValueError(
            f"No gene follows {event!r}: the best has a score of {rows['score'].iloc[0]:.2f} and an FDR of "
            f"{rows['pval_adj'].iloc[0]:.2g}. Lower `min_score`, or raise `max_fdr`."
        )
    cells = resolve.cells_of_group(data, params["groupby"], params["group"])
    return _observed(data, event, hits["gene"], cells, params["layer"], params["mask"])


def _observed(
    data: Data, event: str, genes: list[str] | pd.Series, cells: np.ndarray, layer: str | None, mask: str | None
) -> _Observed:
    adata, rna = resolve.splicing(data), resolve.modality(data, keys.RNA)
    position, columns = np.array([resolve.event(adata, event)]), gene_positions(rna, genes)
    expression, measured = aligned_expression(data, layer, columns)
    block = Observations(adata, mask=mask, cells=cells & measured, events=position).collect()
    values = expression[block.cells].toarray()
    logs = values if is_logged(rna.X if layer is None else rna.layers[layer]) else np.log2(values + 1)
    return _Observed(
        block.cells, block.psi, logs, gene_symbols(rna).iloc[columns].tolist(), *event_labels(adata, position)
    )


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)


def _leaf_order(rows: np.ndarray) -> np.ndarray:
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import pdist

    return np.arange(len(rows)) if len(rows) < 3 else leaves_list(linkage(pdist(rows), "ward", optimal_ordering=True))


def _dot_style(n_cells: int) -> dict[str, Any]:
    return {"s": float(np.clip(20_000 / max(n_cells, 1), 1, 18)), "linewidths": 0, "rasterized": True}
