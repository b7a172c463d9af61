"""Whether Psi follows a neighbour graph."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.columns import converts_once, runs
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_choice, logger, some
from scsplice._core.parallel import thread_map
from scsplice._core.resolve import Data, Graph
from scsplice._math import fdr, geary
from scsplice._math.molecules import autocorrelation as weighted_test
from scsplice._math.molecules import weights
from scsplice._math.summaries import summarise_all
from scsplice._model.circular import warn_if_circular
from scsplice._model.design import numbered
from scsplice._model.graph import FEWEST_SAMPLES, between_samples, sample_axes
from scsplice._model.reading import announce, read_counts, slope_on_graph
from scsplice._model.retention import beyond_pre_mrna_on_graph
from scsplice._model.samples import no_samples, of_cells
from scsplice._model.technical import technical_model

Columns = dict[str, np.ndarray]
_ENTRIES_AT_ONCE = 10_000_000


@converts_once
@shared_params
def autocorrelation(
    data: Data,
    *,
    method: Literal["molecules", "geary"] = "molecules",
    neighbors_key: str | None = None,
    replicate: str | None = "auto",
    min_cells: int = 10,
    mask: str | None = None,
    cell_norm: bool | pd.DataFrame = True,
    n_permutations: int = 2000,
    rng: int | np.random.Generator | None = 0,
    key_added: str = "autocorrelation",
    copy: bool = False,
) -> Data | None:
    """Test whether neighbouring cells have similar Psi, with no need for clusters. Missing cells are left out.

    Parameters
    ----------
    {data}
    method
        ``"molecules"`` weighs each cell by the molecules behind its reads, with analytic p-values (equation 22
        of :doc:`/model`). ``"geary"`` is the test of Buen Abad Najar et al. 2020. It needs no counts, but finds
        graphs that follow depth.
    {neighbors_key}
    replicate
        For ``"molecules"``: cell column that names the samples. `score` and `z` are then those within samples,
        and `pval` adds a test between them, with samples as its units. ``"auto"`` looks for such a column. `None`
        takes all cells as one sample.
    {min_cells}
    {mask}
    cell_norm
        For Geary's C: whether to standardise each cell over all of its events first, as the paper does; or a table
        indexed by cell, with the `centre` and `scale` to use.
    n_permutations
        For Geary's C: null draws for each bin of events with similar mean Psi and missingness.
    {rng}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `score`, `pval`, `pval_adj` and `n_cells`. The score is the correlation of
    neighbours' weighted residuals (with its `z`), or 1 - C. Read it with :func:`scsplice.get.results`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, trajectory=True, delta_psi=0.3, rng=0)
    >>> mdata["rna"].obsm["X_time"] = mdata["splicing"].obs[["pseudotime"]].to_numpy()
    >>> sp.pp.gaussian_neighbors(mdata, use_rep="X_time", n_neighbors=15)
    >>> sp.tl.autocorrelation(mdata)
    >>> best = sp.get.results(mdata, "autocorrelation").head()
    """
    check_choice("method", method, ("molecules", "geary"))
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    params: dict[str, Any] = {"method": method, "neighbors_key": neighbors_key, "min_cells": min_cells, "mask": mask}
    if method == "molecules":
        resolve.require_counts(
            adata, "`method='molecules'`", "`method='geary'` works on Psi alone, and so does `sp.tl.kruskal`."
        )
        graph = resolve.graph(data, neighbors_key)
        columns, chosen = _by_molecules(data, graph, replicate, mask, min_cells)
        columns = beyond_pre_mrna_on_graph(data, graph, columns, replicate, mask)
        params |= chosen
    else:
        if n_permutations < 1:
            raise ValueError(f"`n_permutations` must be at least 1, not {n_permutations}.")
        graph = resolve.graph(data, neighbors_key)
        columns = _by_geary(adata, graph, mask, min_cells, cell_norm, n_permutations, np.random.default_rng(rng))
        params |= {"n_permutations": n_permutations, "cell_norm": cell_norm if isinstance(cell_norm, bool) else "given"}
    columns["pval_adj"] = fdr.adjust(columns["pval"])
    warn_if_circular(data, graph.embedding)
    store.write(
        data,
        key_added,
        tool="autocorrelation",
        params=params,
        rank_by=["pval", "-score"],
        overall=columns,
        cells=graph.cells,
    )
    return data if copy else None


def _by_molecules(
    data: Data, graph: Graph, replicate: str | None, mask: str | None, min_cells: int
) -> tuple[Columns, dict[str, Any]]:
    samples, cautions = of_cells(data, replicate, graph.cells), []
    axes = sample_axes(graph, samples.codes) if samples.column else np.empty((0, 0))
    if axes.size and len(np.unique(samples.codes[graph.cells & (samples.codes >= 0)])) < FEWEST_SAMPLES:
        axes = axes[:, :0]
        if replicate == "auto":
            samples, cautions = no_samples(len(graph.cells)), [samples.caution]
    sample = numbered(samples.codes)
    edges, kappa = weighted_test.edges(graph.weights), technical_model(data).kappa()
    inside = weighted_test.within(edges, sample) if samples.column else None
    region, slope = slope_on_graph(data, graph)
    # Where no side of an event is free of the slope, each region of like slope has a mean of its own too.
    regional = weighted_test.within(edges, numbered(sample, region)) if slope.end else None

    def test(block: Block, centred: weighted_test.Samples | None) -> np.ndarray:
        weighted = weights.weigh(block, kappa, sample, sample.max() + 1, pairs=False)
        return np.array(weighted_test.test(block, weighted, edges, centred))

    def kernel(block: Block, exposure: np.ndarray | None) -> np.ndarray:
        found = test(block, inside)
        if exposure is not None and len(exposed := np.flatnonzero(exposure[block.events])):
            found[:, exposed] = test(block.of_events(exposed), regional)
        n_cells = np.diff(block.indptr)
        return np.vstack([np.where(n_cells >= min_cells, found, np.nan), n_cells])

    reading = read_counts(data, graph.cells, mask, slope.end)
    score, z, pval, n_cells = np.hstack(list(reading.each(kernel, "Autocorrelation")))[:, reading.order()]
    if axes.size:
        between = between_samples(data, graph, samples, axes, mask)
        pval = np.where(np.isnan(pval), np.nan, np.fmin(2 * np.fmin(pval, between), np.fmax(pval, between)))
    announce(slope.end)
    if samples.column:
        logger.info(f"Differences between the samples in {samples.column!r} count only where several samples agree.")
    for caution in cautions:
        logger.warning(caution)
    chosen = {"replicate": samples.column, "coverage_end": slope.end, "cautions": cautions}
    return {"score": score, "z": z, "pval": pval, "n_cells": n_cells.astype(np.int64)}, chosen


def _by_geary(
    adata: AnnData,
    graph: Graph,
    mask: str | None,
    min_cells: int,
    cell_norm: bool | pd.DataFrame,
    n_permutations: int,
    rng: np.random.Generator,
) -> Columns:
    centre, scale = _cell_norm(adata, graph.cells, mask, cell_norm)
    cells = graph.cells & np.isfinite(scale)
    if lost := (graph.cells & ~cells).sum():
        if not cells.any():
            raise ValueError(
                "No cell's Psi varies between events, so cells cannot be standardised. Pass `cell_norm=False`."
            )
        logger.info(
            f"Left out {lost:,} cells whose Psi does not vary between events, so that they cannot be standardised."
        )
    pairs = geary.pairs(graph.weights)

    def kernel(block: Block) -> tuple[np.ndarray, ...]:
        summary = summarise_all(block)
        return geary.scores(block, centre, scale, pairs), summary.n_cells, summary.mean(summary.psi_sum)

    score, n_cells, mean = Observations(adata, mask=mask, cells=cells).map(kernel, "Geary's C")
    # An event that shows one isoform only would be scored on the cells' centres and scales alone.
    tested = np.flatnonzero((n_cells >= min_cells) & np.isfinite(score) & (mean > 0) & (mean < 1))
    bins = geary.null_bins(mean[tested], n_cells[tested] / cells.sum())
    members = [tested[bins == number] for number in np.unique(bins)]
    draws = [(rng.permutation(each)[: geary.MOST_NULL_EVENTS], rng.spawn(1)[0]) for each in members]

    def samples() -> Iterator[tuple[Block, np.random.Generator]]:
        """Read many bins' events at once, since each reading passes over a whole store."""
        for run in runs(np.array([n_cells[events].sum() for events, _ in draws]), _ENTRIES_AT_ONCE) if draws else ():
            wanted = np.sort(np.concatenate([events for events, _ in draws[run]]))
            block = Observations(adata, mask=mask, cells=cells, events=wanted).collect()
            yield from ((block.of_events(wanted.searchsorted(events)), own) for events, own in draws[run])

    def null(sample: tuple[Block, np.random.Generator]) -> np.ndarray:
        return geary.null_scores(sample[0], centre, scale, pairs, np.flatnonzero(cells), n_permutations, sample[1])

    pval = np.full(adata.n_vars, np.nan)
    for events, scores in zip(members, thread_map(null, samples(), "Permutations"), strict=True):
        pval[events] = geary.pvalues(score[events], scores)
    return {"score": np.where(np.isnan(pval), np.nan, score), "pval": pval, "n_cells": n_cells}


def _cell_norm(
    adata: AnnData, cells: np.ndarray, mask: str | None, cell_norm: bool | pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(cell_norm, pd.DataFrame):
        if cell_norm:
            return geary.cell_norm(Observations(adata, mask=mask).sum(geary.cell_moments, "Standardising cells"))
        return np.zeros(adata.n_obs), np.ones(adata.n_obs)
    centre, scale = cell_norm.reindex(index=adata.obs_names, columns=["centre", "scale"]).to_numpy(dtype=float).T
    if (unusable := cells & ~(np.isfinite(centre) & (scale > 0))).any():
        raise ValueError(
            f"`cell_norm` has no `centre` and positive `scale` for the cells {some(adata.obs_names[unusable])}. "
            "Give a table with these two columns, indexed by cell name."
        )
    return centre, scale
