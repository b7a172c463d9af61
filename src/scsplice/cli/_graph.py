"""Neighbours and clusters, by scanpy. The methods are exact ones, which have next to nothing to compile."""

import numpy as np
from anndata import AnnData

from scsplice._core import keys
from scsplice._math.expression_unit import guess_unit

_N_COMPONENTS = 30
_N_NEIGHBORS = 15
_N_GENES = 2000


def expression_pca(rna: AnnData) -> None:
    """Store principal components of log expression in `obsm["X_pca"]`, and leave `X` as it is."""
    import scanpy as sc
    from sklearn.preprocessing import normalize

    values = next((rna.layers[name] for name in (keys.TPM, keys.COUNTS) if name in rna.layers), rna.X)
    is_log = values is rna.X and ("log1p" in rna.uns or guess_unit(values) == "log")
    values = values.astype(np.float32)
    logged = AnnData(values if is_log else np.log1p(1e4 * normalize(values, norm="l1", copy=False)))
    if logged.n_vars > _N_GENES and values.min() >= 0:  # Scaled values no longer show which genes vary.
        sc.pp.highly_variable_genes(logged, n_top_genes=_N_GENES, subset=True)
    rna.obsm["X_pca"] = sc.pp.pca(logged.X, n_comps=min(_N_COMPONENTS, min(logged.shape) - 1))


def link_neighbors(adata: AnnData, basis: str) -> None:
    """Store the graph of each cell's nearest neighbours in an embedding."""
    import scanpy as sc

    n_neighbors = min(_N_NEIGHBORS, adata.n_obs - 1)
    sc.pp.neighbors(adata, n_neighbors, use_rep=basis, method="gauss", transformer="sklearn")


def cluster(adata: AnnData, key: str) -> None:
    """Store Leiden clusters of the graph in `obs[key]`."""
    import scanpy as sc

    sc.tl.leiden(adata, flavor="igraph", n_iterations=2, key_added=key)
