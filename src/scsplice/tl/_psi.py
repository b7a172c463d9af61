"""The dense Psi layer."""

from scsplice._core import keys, resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data


@shared_params
def psi(data: Data, *, mask: str | None = None, key_added: str = keys.PSI, copy: bool = False) -> Data | None:
    """Store Psi = (I/nI) / (I/nI + E/nE), so that scanpy's plots can show it with ``layer="psi"``.

    No scsplice tool needs this layer. Past `sp.settings.max_dense_size` entries it is refused.

    Parameters
    ----------
    {data}
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `layers[key_added]`: dense float64, NaN where a cell has no read.

    Examples
    --------
    >>> mdata = sp.io.from_counts([[4], [0]], [[2], [0]])
    >>> sp.tl.psi(mdata)
    >>> mdata["splicing"].layers["psi"].ravel()
    array([0.5, nan])
    """
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    observations = Observations(adata, mask=mask)
    inputs = (keys.INCLUSION, keys.EXCLUSION) if observations.has_counts else (keys.PSI,) if mask else ()
    if key_added in inputs:
        raise ValueError(f"Writing the layer {key_added!r} would destroy your input. Choose another `key_added`.")
    values = observations.dense_psi()
    store.record(adata, key_added, tool="psi", params={"mask": mask})
    adata.layers[key_added] = values
    return data if copy else None
