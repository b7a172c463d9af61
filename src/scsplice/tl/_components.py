"""Principal and independent components of Psi."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.genes import match_genes
from scsplice._core.parallel import thread_map
from scsplice._core.resolve import Data
from scsplice._math import components
from scsplice._math.components import Components, Slab
from scsplice.tl._expression.non_de_genes import non_de_genes

# Fixed, so that sums are taken in one order whatever the settings. A slab's loadings fit the processor's cache.
_EVENTS_PER_SLAB = 1024


@shared_params
def pca(
    data: Data,
    n_comps: int = 20,
    *,
    events: str | Iterable[str] | None = None,
    non_de: str | None = None,
    min_cells: int = 10,
    mask: str | None = None,
    rng: int | np.random.Generator | None = 0,
    key_added: str = "X_psi_pca",
    copy: bool = False,
) -> Data | None:
    """Find principal components of Psi that follow neither missingness nor read depth.

    Each observation counts by its distance from the event's mean, weighted by its reads; a missing one counts for
    nothing. A cell's scores are fitted to the events that it has, so a shallow cell is placed less precisely, but
    not nearer the centre. A cell with no observation is at 0.

    Parameters
    ----------
    {data}
    n_comps
        Components to find. Data of lower rank give fewer.
    {events}
    non_de
        A cell column. Use only events in genes that :func:`non_de_genes` finds not to differ between its groups
        (Song et al. 2017).
    min_cells
        Fewest observed cells with which an event takes part.
    {mask}
    {rng}
    key_added
        Key in `obsm`. One that holds something else, such as the PCA of expression, is refused.
    {copy}

    Returns
    -------
    Writes to `splicing`: `obsm[key_added]`, `varm[f"{key_added}_loadings"]` (0 for events that took no part) and
    `uns[key_added]["variance_ratio"]`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.pca(mdata, 5)
    >>> mdata["splicing"].obsm["X_psi_pca"].shape
    (100, 5)
    """
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    _check_request(adata, key_added, "pca", n_comps)
    positions = _chosen_events(data, events, non_de)
    found = principal_components(adata, positions, n_comps, min_cells, mask, rng)
    params = {"n_comps": n_comps, "non_de": non_de, "min_cells": min_cells, "mask": mask}
    _write(adata, key_added, "pca", params, positions, found.scores, found.loadings)
    adata.uns[key_added] = {"variance_ratio": found.variance_ratio}
    return data if copy else None


@shared_params
def ica(
    data: Data,
    n_comps: int = 2,
    *,
    events: str | Iterable[str] | None = None,
    non_de: str | None = None,
    fill: float | None = None,
    min_cells: int = 10,
    mask: str | None = None,
    rng: int | np.random.Generator | None = 0,
    key_added: str = "X_psi_ica",
    copy: bool = False,
) -> Data | None:
    """Find independent components of Psi (Song et al. 2017), by FastICA on the scores of :func:`pca`.

    Parameters
    ----------
    {data}
    n_comps
        Components to find. Data of lower rank give fewer.
    {events}
    non_de
        A cell column. Use only events in genes that :func:`non_de_genes` finds not to differ between its groups.
    fill
        Put this number in place of missing Psi, and run plain FastICA. The paper uses 100, with which the
        components show mainly which events were detected.
    min_cells
        Fewest observed cells with which an event takes part.
    {mask}
    {rng}
    key_added
        Key in `obsm`. One that holds something else is refused.
    {copy}

    Returns
    -------
    Writes to `splicing`: `obsm[key_added]`, with unit variance, and `varm[f"{key_added}_loadings"]` (0 for events
    that took no part).

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.4, rng=0)
    >>> sp.tl.ica(mdata, non_de="group")
    >>> mdata["splicing"].obsm["X_psi_ica"].shape
    (100, 2)
    """
    data = resolve.writable(data, copy)
    adata, generator = resolve.splicing(data), np.random.default_rng(rng)
    _check_request(adata, key_added, "ica", n_comps)
    positions = _chosen_events(data, events, non_de)
    if fill is None:
        found = principal_components(adata, positions, n_comps, min_cells, mask, generator)
        sources, mixing = components.independent(found.scores, n_comps, generator)
        loadings = found.loadings @ mixing
    else:
        psi = Observations(adata, mask=mask, events=positions).dense_psi()
        common = np.isfinite(psi).sum(axis=0) >= min_cells
        if not common.any():
            raise ValueError(f"No event is observed in {min_cells} cells. Give more events, or lower `min_cells`.")
        positions = positions[common]
        sources, loadings = components.independent(np.nan_to_num(psi[:, common], nan=fill), n_comps, generator)
    params = {"n_comps": n_comps, "non_de": non_de, "fill": fill, "min_cells": min_cells, "mask": mask}
    _write(adata, key_added, "ica", params, positions, sources, loadings)
    return data if copy else None


def _check_request(adata: AnnData, key: str, tool: str, n_comps: int) -> None:
    if n_comps < 1:
        raise ValueError(f"`n_comps` must be at least 1, not {n_comps}.")
    earlier = store.records(adata).get(key)
    if (key in adata.obsm or key in adata.uns) and (earlier is None or earlier.tool != tool):
        raise ValueError(f"{key!r} holds something that `sp.tl.{tool}` did not write. Choose another `key_added`.")


def _chosen_events(data: Data, events: str | Iterable[str] | None, non_de: str | None) -> np.ndarray:
    adata = resolve.splicing(data)
    positions = resolve.events(adata, events)
    if non_de is not None:
        genes = match_genes(adata.var, resolve.modality(data, keys.RNA).var)[positions]
        positions = positions[(genes >= 0) & non_de_genes(data, non_de)["non_de"].to_numpy()[genes]]
    if not len(positions):
        raise ValueError("No event is left to find components in. Widen `events`, or leave out `non_de`.")
    return positions


def principal_components(
    adata: AnnData,
    positions: np.ndarray,
    n_comps: int,
    min_cells: int,
    mask: str | None = None,
    rng: int | np.random.Generator | None = 0,
) -> Components:
    """Find the components of some events, without storing them."""

    def slab(events: np.ndarray) -> Slab:
        observations = Observations(adata, mask=mask, events=events)
        return components.slab_of(observations.each(lambda block: components.residuals(block, min_cells), "Psi"))

    slabs = [slab(events) for events in np.array_split(positions, -(-len(positions) // _EVENTS_PER_SLAB))]
    return components.principal(lambda work: thread_map(work, slabs, "Components"), n_comps, np.random.default_rng(rng))


def _write(
    adata: AnnData,
    key: str,
    tool: str,
    params: dict[str, Any],
    positions: np.ndarray,
    scores: np.ndarray,
    loadings: np.ndarray,
) -> None:
    of_all_events = np.zeros((adata.n_vars, loadings.shape[1]), np.float32)
    of_all_events[positions] = loadings
    store.record(adata, key, tool=tool, params=params)
    adata.obsm[key], adata.varm[f"{key}_loadings"] = scores.astype(np.float32), of_all_events
