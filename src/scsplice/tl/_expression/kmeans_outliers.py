"""Cells whose expression puts them with another group."""

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger
from scsplice._core.resolve import Data
from scsplice.tl._expression.values import log2_tpm

_MOST_CELLS_EXACT = 1000
_COMPONENTS = 50


@shared_params
def kmeans_outliers(
    data: Data,
    groupby: str,
    *,
    min_genes: int = 4000,
    min_cells: int = 10,
    n_starts: int = 1000,
    layer: str | None = None,
    rng: int | np.random.Generator | None = 0,
    key_added: str = "kmeans",
    copy: bool = False,
) -> Data | None:
    """Flag cells that k-means on expression puts among the cells of another group (Song et al. 2017).

    There are as many clusters as groups, on log2(TPM + 1). Past 1,000 cells, its first 50 principal components stand
    in for it. The rule suits a few distinct groups: of two that are alike, it can flag the whole of the smaller.

    Parameters
    ----------
    data
        The MuData, with `rna`.
    {groupby}
    min_genes
        Fewest kept genes with TPM > 1 that a cell needs to be clustered.
    min_cells
        Fewest cells with TPM > 1 that keep a gene.
    n_starts
        Random starts of k-means, of which the best is kept.
    layer
        Layer of `rna` with TPM. By default `layers["tpm"]`, and `X` where there is no such layer.
    {rng}
    key_added
        Start of the names that are written.
    {copy}

    Returns
    -------
    Writes to `splicing`, and removes no cell:

    `obs["kmeans_cluster"]`
        The cluster; missing for a cell with too few genes or no group.
    `obs["kmeans_outlier"]`
        Whether another group is more common than the cell's own in its cluster.
    `obs["kmeans_keep"]`
        Whether the cell was clustered and is no outlier. The paper analyses only these.
    `obsm["X_kmeans_pca"]`
        The first two principal components, for :func:`scsplice.pl.kmeans_outliers`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.kmeans_outliers(mdata, "group", min_genes=10, n_starts=10)
    >>> kept = mdata["splicing"].obs.query("kmeans_keep").index
    """
    from sklearn.cluster import KMeans

    data = resolve.writable(data, copy)
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    logged, measured = log2_tpm(data, layer)
    expressed = logged > 1
    genes = np.flatnonzero(expressed.getnnz(axis=0) >= min_cells)
    n_genes = expressed[:, genes].getnnz(axis=1)
    cells = np.flatnonzero((n_genes >= max(min_genes, 1)) & measured & (groups.codes >= 0))
    codes = groups.codes[cells]
    if (n_clusters := len(np.unique(codes))) < 2:
        raise ValueError(
            f"Fewer than two groups have cells with {min_genes:,} expressed genes; the median cell has "
            f"{np.median(n_genes):,.0f}. Lower `min_genes`, or choose a `groupby` with several groups."
        )
    seed = int(np.random.default_rng(rng).integers(2**31))
    points = _principal_components(logged[:, genes][cells], seed)
    clusters = KMeans(n_clusters, n_init=n_starts, random_state=seed).fit_predict(points)
    sizes = np.zeros((n_clusters, len(groups.names)), np.int64)
    np.add.at(sizes, (clusters, codes), 1)

    cluster, outlier, plane = np.full(adata.n_obs, -1), np.zeros(adata.n_obs, bool), np.full((adata.n_obs, 2), np.nan)
    cluster[cells], plane[cells] = clusters, points[:, :2]
    outlier[cells] = sizes[clusters, codes] < sizes.max(axis=1)[clusters]
    params = {"groupby": groupby, "min_genes": min_genes, "min_cells": min_cells, "n_starts": n_starts, "layer": layer}
    store.record(adata, key_added, tool="kmeans_outliers", params=params)
    names = pd.Index([str(number) for number in range(n_clusters)], dtype=object)
    adata.obs[f"{key_added}_cluster"] = pd.Categorical.from_codes(cluster, names)
    adata.obs[f"{key_added}_outlier"], adata.obs[f"{key_added}_keep"] = outlier, (cluster >= 0) & ~outlier
    adata.obsm[f"X_{key_added}_pca"] = plane
    logger.info(
        f"{outlier.sum():,} of {len(cells):,} clustered cells are outliers; {(cluster < 0).sum():,} were left out."
    )
    return data if copy else None


def _principal_components(logged: sparse.csc_matrix, seed: int) -> np.ndarray:
    """Rotate the cells into few dimensions. With all components, their distances stay as they are."""
    from sklearn.decomposition import PCA

    if logged.shape[0] <= _MOST_CELLS_EXACT or logged.shape[1] <= _COMPONENTS:
        return PCA(svd_solver="full").fit_transform(logged.toarray())
    return PCA(_COMPONENTS, svd_solver="arpack", random_state=seed).fit_transform(logged)
