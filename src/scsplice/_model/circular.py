"""Recognise groups, graphs and embeddings that were made from the Psi which is to be tested."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.messages import warn
from scsplice._core.resolve import Data


def is_psi_embedding(data: Data, name: str | None) -> bool:
    """Tell whether `tl.pca` or `tl.ica` wrote an embedding."""
    made, bare = store.records(resolve.modality(data, keys.SPLICING)), str(name).rpartition(":")[2]
    return any(key in made and made[key].tool in ("pca", "ica") for key in (bare, f"X_{bare}"))


def warn_if_circular(data: Data, embedding: str | None) -> None:
    """Warn a test that follows the cells' places in an embedding of Psi."""
    if is_psi_embedding(data, embedding):
        warn(
            f"{embedding!r} was made from the Psi that is tested, so noise alone gives hits. Use expression, or "
            "cluster the cells and run `sp.tl.differential`, which allows for this."
        )


def are_psi_clusters(data: Data, column: str) -> bool:
    """Tell whether a cell column holds scanpy's clusters of a graph of Psi, or names given to those."""
    for adata in resolve.modalities(data).values():
        graphs = [entry for entry in _entries(adata).values() if entry.get("connectivities_key") in adata.obsp]
        from_psi = [is_psi_embedding(data, graph["params"].get("use_rep")) for graph in graphs]
        for name, entry in _entries(adata).items() if any(from_psi) else ():
            if name not in adata.obs or "resolution" not in entry["params"]:
                continue
            clusters = pd.factorize(adata.obs[name])[0]
            # scanpy does not note which graph it clustered.
            fits = [_within_share(adata.obsp[graph["connectivities_key"]], clusters) for graph in graphs]
            labels = resolve.column(data, column, quiet=True).reindex(adata.obs_names)
            if from_psi[np.argmax(fits)] and labels.groupby(clusters).nunique().max() == 1:
                return True
    return False


def _entries(adata: AnnData) -> dict[str, Mapping]:
    return {name: entry for name, entry in adata.uns.items() if isinstance(entry, Mapping) and "params" in entry}


def _within_share(weights: np.ndarray, clusters: np.ndarray) -> float:
    first, second = weights.nonzero()
    return (clusters[first] == clusters[second]).mean()
