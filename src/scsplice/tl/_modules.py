"""Modules of events that change together."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_range, logger, missing_step, warn
from scsplice._core.resolve import Data
from scsplice._math import modules as clustering
from scsplice._math.neighbor_mean import neighbor_mean
from scsplice.tl._neighborhoods import neighborhoods

_SOURCES = ("psix", "autocorrelation", "trend")
# The correlations take memory with the square of this.
_MOST_HITS = 5_000


@shared_params
def modules(
    data: Data,
    key: str | None = None,
    *,
    fdr: float = 0.05,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    n_neighbors: int | None = None,
    min_size: int | None = None,
    min_correlation: float = 0.3,
    join_above: float | None = 0.8,
    key_added: str = "modules",
    copy: bool = False,
) -> Data | None:
    """Cluster the hits of a test into modules that change together, as Psix does (Buen Abad Najar et al. 2022).

    Each hit's Psi is averaged over neighbouring cells, and the hits are clustered by the correlation of those
    averages. Events that move in opposite directions fall into different modules. Psix's own settings are
    ``n_neighbors=100, min_size=30, join_above=None``.

    Parameters
    ----------
    {data}
    key
        Result of `psix`, `autocorrelation` or `trend`; by default the first of these that is stored.
    fdr
        Hits have a `pval_adj` up to this. Of more than 5,000 hits, the best 5,000 are clustered.
    use_rep, n_pcs
        Embedding in which to find neighbours, and how many of its columns. The default is the one that `psix`
        used, the cell column that `trend` used, or else ``"X_pca"``.
    n_neighbors
        Other cells to average over; by default a tenth of the cells, from 10 to 100, or to 250 where so few cells
        observe the hits that 100 would be too noisy.
    min_size
        Fewest events in a module; by default a fortieth of the hits, from 5 to 30.
    min_correlation
        Least mean correlation at which events are put together.
    join_above
        Two modules become one if the mean correlation between them is at least this share of that within them.
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`. `module` counts from 0 for the largest; it is -1 for a hit that fits no module, and
    NaN for the other events. `module_size` is its number of events, and `correlation` the event's mean correlation
    with the rest of them. Read it with :func:`scsplice.get.results`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=200, n_genes=300, trajectory=True, delta_psi=0.5, rng=0)
    >>> sp.tl.trend(mdata, "pseudotime")
    >>> sp.tl.modules(mdata)
    >>> sizes = sp.get.results(mdata, "modules")["module"].value_counts()
    """
    check_range("fdr", fdr, 0, 1)
    check_range("min_size", min_size, 2, _MOST_HITS)
    check_range("min_correlation", min_correlation, -1, 1)
    check_range("join_above", join_above, 0.01, 1)
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    key, source = _source(data, key)
    if key_added == key:
        raise ValueError(f"`key_added` would replace the result {key!r}, which the modules come from. Choose another.")
    hits, space = _hits(adata, key, fdr), _space(source, use_rep, n_pcs)
    points = placed_cells(data, space)
    if min_size is None:
        min_size = int(np.clip(len(hits) // 40, 5, 30))
    if n_neighbors is None:
        n_neighbors = _default_neighbors(points, store.tables(adata, key)[None]["n_cells"].to_numpy()[hits])
    graph, mask = neighborhoods(points, n_neighbors), source.params.get("mask")

    columns = {name: np.full(adata.n_vars, np.nan) for name in ("module", "module_size", "correlation")}
    if len(hits):
        weights = graph.weights + sparse.identity(adata.n_obs, format="csr")
        smoothed = Observations(adata, mask=mask, cells=graph.cells, events=hits).each(
            lambda block: block.matrix(neighbor_mean(block, weights)), "Modules"
        )
        correlation = clustering.pairwise_correlation(sparse.hstack(list(smoothed), format="csc").tocsr())
        labels = clustering.cut_tree(correlation, min_size, min_correlation)
        if join_above is not None:
            labels = clustering.join_alike(correlation, labels, join_above)
        for name, values in clustering.describe(correlation, labels).items():
            columns[name][hits] = values
    if not (columns["module"] >= 0).any():
        logger.warning(f"The {len(hits):,} hits of {key!r} form no module of at least {min_size} events.")

    params = {"key": key, "fdr": fdr, "n_neighbors": n_neighbors, "min_size": min_size, "mask": mask}
    params |= space | {"min_correlation": min_correlation, "join_above": join_above}
    rank_by = ["-module_size", "module", "-correlation"]
    store.write(data, key_added, tool="modules", params=params, rank_by=rank_by, overall=columns)
    return data if copy else None


def placed_cells(data: Data, space: dict[str, Any]) -> np.ndarray:
    """Return where the cells lie in the embedding or along the column that the stored parameters name."""
    if space["column"] is not None:
        return resolve.numbers(data, space["column"])[:, None]
    return resolve.embedding(data, space["use_rep"], space["n_pcs"])


def _default_neighbors(points: np.ndarray, n_observed: np.ndarray) -> int:
    n_cells = np.isfinite(points[:, 0]).sum()
    for_twenty_observed = 20 * n_cells / np.median(n_observed) if len(n_observed) else 0
    return int(np.clip(n_cells // 10, 10, np.clip(for_twenty_observed, 100, 250)))


def _space(source: store.Record, use_rep: str | None, n_pcs: int | None) -> dict[str, Any]:
    if use_rep is None and source.tool == "trend":
        return {"column": source.params["key"], "use_rep": None, "n_pcs": None}
    if use_rep is None and source.tool == "psix":
        use_rep, n_pcs = source.params["use_rep"], source.params["n_pcs"] if n_pcs is None else n_pcs
    return {"column": None, "use_rep": use_rep or "X_pca", "n_pcs": n_pcs}


def _source(data: Data, key: str | None) -> tuple[str, store.Record]:
    adata = resolve.splicing(data)
    if key is None:
        records = {name: each for name, each in store.records(adata).items() if name in adata.varm}
        stored = [
            name for tool in _SOURCES for name in (tool, *records) if name in records and records[name].tool == tool
        ]
        if not stored:
            raise missing_step("hits to cluster", "sp.tl.autocorrelation`, `sp.tl.trend` or `sp.tl.psix")
        key = stored[0]
        logger.info(f"Clustering the hits of {key!r}.")
    source = store.find(data, key, with_cells=True)
    if source.tool not in _SOURCES:
        raise ValueError(f"{key!r} comes from `sp.tl.{source.tool}`. Give a result of psix, autocorrelation or trend.")
    if source.params.get("n_permutations") == 0:
        raise ValueError(f"{key!r} has no p-values, and so no hits. Run `sp.tl.psix` with permutations.")
    return key, source


def _hits(adata: AnnData, key: str, fdr: float) -> np.ndarray:
    table = store.tables(adata, key)[None]
    # Psix also asks for a positive score, which true hits lack where few neighbours observe them.
    hits = np.flatnonzero(table["pval_adj"] <= fdr)
    if len(hits) > _MOST_HITS:
        warn(f"{key!r} has {len(hits):,} hits. Only the best {_MOST_HITS:,} are clustered.")
        best = table.iloc[hits]
        hits = np.sort(hits[np.lexsort([-best["score"].abs(), best["pval"]])[:_MOST_HITS]])
    return hits
