"""Neighbours and clusters, by methods that have next to nothing to compile."""

import re

import numpy as np
from anndata import AnnData
from anndata.acc import A

from scsplice._core import keys
from scsplice._core.expression_unit import guess_unit
from scsplice._math.gaussian_graph import MOST_EXACT
from scsplice.pp import gaussian_neighbors

_N_COMPONENTS = 30
_N_NEIGHBORS = 15
_N_GENES = 2000
_CLUSTERS = ("leiden", "louvain", "seurat_clusters", "clusters?", "cell[ _.]?types?", "(leiden|louvain)[_.].+")


def own_clusters(rna: AnnData, others: AnnData) -> str | None:
    """Return the column of clusters that came with the user's AnnData. Those of a cell table are in `others` too."""
    found = (key for name in _CLUSTERS for key in rna.obs if re.fullmatch(name, key, re.IGNORECASE))
    return next((key for key in found if key not in others.obs), None)


def own_graph(adata: AnnData) -> str | None:
    """Return the key in `obsp` of the neighbour graph, if there is one."""
    key = adata.uns.get("neighbors", {}).get("connectivities_key", "connectivities")
    return key if key in adata.obsp else None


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
    if adata.n_obs > MOST_EXACT:
        gaussian_neighbors(adata, n_neighbors=n_neighbors, use_rep=basis)
        return
    sc.pp.neighbors(adata, n_neighbors, use=A.obsm[basis], method="gauss", transformer="sklearn")


def cluster(adata: AnnData, key: str) -> None:
    """Store Leiden clusters of the graph in `obs[key]`."""
    import scanpy as sc

    sc.tl.leiden(adata, flavor="igraph", n_iterations=2, out=A.obs[key], use=A.obsp[own_graph(adata)])
