"""Psi for pictures."""

from scsplice._core import keys, resolve, store
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice._core.settings import settings
from scsplice._math.molecules import smooth as smoothing
from scsplice._model.technical import technical_model


@converts_once
@shared_params
def smooth(
    data: Data,
    *,
    neighbors_key: str | None = None,
    mask: str | None = None,
    key_added: str = "psi_smooth",
    copy: bool = False,
) -> Data | None:
    """Estimate each cell's Psi from its own molecules and its neighbours', for pictures.

    Neighbours share their data, so these values are not independent. No test reads them, and none should.

    Parameters
    ----------
    {data}
    {neighbors_key}
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes the dense `layers[key_added]` and its standard error `layers[key_added + "_sd"]`. Both are NaN where
    neither a cell nor its neighbours have a read. Show them with ``sp.pl.umap(data, event, layer="psi_smooth")``.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> mdata["rna"].obsm["X_time"] = mdata["splicing"].obs[["pseudotime"]].to_numpy()
    >>> sp.pp.gaussian_neighbors(mdata, use_rep="X_time", n_neighbors=15)
    >>> sp.tl.smooth(mdata)
    >>> mdata["splicing"].layers["psi_smooth"].shape
    (100, 60)
    """
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    if key_added in (keys.INCLUSION, keys.EXCLUSION, keys.PSI):
        raise ValueError(f"The layer {key_added!r} is for measured values. Choose another `key_added`.")
    if (size := 2 * adata.n_obs * adata.n_vars) > settings.max_dense_size:
        raise ValueError(
            f"Smoothing {adata.n_obs:,} cells x {adata.n_vars:,} events would take {size * 8e-9:.2g} GB. "
            "Keep only the events to draw, as in `mdata[:, events].copy()`, or raise `sp.settings.max_dense_size`."
        )
    resolve.require_counts(adata, "`sp.tl.smooth`", "`sp.pl.embedding` and `sp.pl.heatmap` show Psi as it is.")
    graph = resolve.graph(data, neighbors_key)
    observations = Observations(adata, mask=mask, cells=graph.cells)
    near, kappa = smoothing.neighbourhoods(graph.weights), technical_model(data).kappa()
    psi, error = observations.map(lambda block: smoothing.smooth(block, kappa, near), "Smoothing")
    store.record(adata, key_added, tool="smooth", params={"neighbors_key": neighbors_key, "mask": mask})
    adata.layers[key_added], adata.layers[f"{key_added}_sd"] = psi.T, error.T
    return data if copy else None
