"""The neighbour graph of the 2020 paper, stored as scanpy stores its own."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys, resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.messages import warn
from scsplice._core.resolve import Data
from scsplice._math.gaussian_graph import gaussian_weights, nearest_others

_METHOD = "scsplice_gaussian"
# Half of the cells would make the graph grow with the square of their number.
_DEFAULT_EDGES = 2_000_000
_FEWEST_WHEN_CAPPED = 30
_MOST_EDGES = 200_000_000


@shared_params
def gaussian_neighbors(
    data: Data,
    *,
    n_neighbors: int | None = None,
    use_rep: str = "X_pca",
    n_pcs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Build the neighbour graph of Buen Abad Najar et al. 2020.

    A cell gives the weight exp(-d^2 / sigma^2) to its nearest cells, where sigma is the distance to the last
    of them. It is its own nearest cell, with weight 1. The weights are not made symmetric.

    Parameters
    ----------
    {data}
    n_neighbors
        Neighbours of a cell, itself included. The default is the paper's half of the cells, up to 2,000 cells.
        Beyond, it is as many as make 2 million edges, and at least 30.
    use_rep
        Embedding in `obsm` of `rna`, else of `splicing`.
    n_pcs
        Use only this many of its first columns. The paper used 2.
    key_added
        Key of the graph, to be given to tools as `neighbors_key`; by default the one that they look for.
        A graph that another function stored under the key is never replaced: that is an error.
    {copy}

    Returns
    -------
    Writes `obsp["connectivities"]`, `obsp["distances"]` and `uns["neighbors"]` in the modality that holds the
    embedding; with `key_added`, `obsp[key_added + "_connectivities"]`, `obsp[key_added + "_distances"]` and
    `uns[key_added]`.

    Examples
    --------
    >>> adata = sp.io.from_psi([[0.1], [0.2], [0.9]])["splicing"]
    >>> adata.obsm["X_pca"] = np.array([[0.0], [1.0], [3.0]])
    >>> sp.pp.gaussian_neighbors(adata, n_neighbors=2)
    >>> adata.obsp["connectivities"].toarray().round(2)
    array([[1.  , 0.37, 0.  ],
           [0.37, 1.  , 0.  ],
           [0.  , 0.37, 1.  ]])
    """
    data = resolve.writable(data, copy)
    owner, points = _embedding_with_owner(data, use_rep, n_pcs)
    if not np.isfinite(points).all():
        raise ValueError(f"The embedding {use_rep!r} has missing values. Remove those cells, or compute it again.")
    key = "neighbors" if key_added is None else key_added
    prefix = "" if key == "neighbors" else f"{key}_"
    slots = {"connectivities_key": f"{prefix}connectivities", "distances_key": f"{prefix}distances"}
    is_taken = key in owner.uns or any(slot in owner.obsp for slot in slots.values())
    if is_taken and not _is_ours(owner, key):
        raise ValueError(
            f"The key {key!r} already holds a graph or other data, which would be lost. Choose another, as in "
            "`key_added='gaussian'`, and give it to the tools as `neighbors_key='gaussian'`."
        )
    n_neighbors = neighbor_count(n_neighbors, owner.n_obs)

    # Searched in the order of the names, so that ties fall the same way however the cells are ordered.
    by_name = owner.obs_names.argsort()
    back = np.argsort(by_name)
    distances = nearest_others(points[by_name], n_neighbors - 1)[back][:, back].sorted_indices()
    weights = gaussian_weights(distances) + sparse.identity(owner.n_obs, format="csr")

    params = {"n_neighbors": n_neighbors, "method": _METHOD, "metric": "euclidean", "n_pcs": points.shape[1]}
    store.record(owner, key, tool="gaussian_neighbors", params=params | {"use_rep": use_rep})
    owner.obsp[slots["connectivities_key"]], owner.obsp[slots["distances_key"]] = weights, distances
    owner.uns[key] = slots | {"params": params | {"use_rep": _bare_name(owner, use_rep)}}
    rna = resolve.modalities(data).get(keys.RNA, owner)
    if rna is not owner and slots["connectivities_key"] in rna.obsp:
        warn(f"`rna` has a graph {key!r} too. To use the new one, pass `neighbors_key='splicing:{key}'`.")
    return data if copy else None


def _bare_name(adata: AnnData, use_rep: str) -> str | None:
    name = use_rep.rpartition(":")[2]
    return next((key for key in (use_rep, name, f"X_{name}") if key in adata.obsm), None)


def _embedding_with_owner(data: Data, use_rep: str, n_pcs: int | None) -> tuple[AnnData, np.ndarray]:
    """Return the modality that holds an embedding, and the embedding of all of that modality's cells."""
    parts, prefix = resolve.modalities(data), use_rep.partition(":")[0]
    for name in [prefix] if prefix in parts else [keys.RNA, keys.SPLICING]:
        if name in parts and (key := _bare_name(parts[name], use_rep)):
            return parts[name], resolve.embedding(parts[name], key, n_pcs)
    return resolve.modality(data, keys.SPLICING), resolve.embedding(data, use_rep)  # Names the missing step.


def _is_ours(adata: AnnData, key: str) -> bool:
    stored = adata.uns.get(key)
    return isinstance(stored, dict) and stored.get("params", {}).get("method") == _METHOD


def neighbor_count(wanted: int | None, n_cells: int) -> int:
    """Check a number of neighbours, or choose the default."""
    if n_cells < 2:
        raise ValueError(f"A graph needs at least 2 cells, but the data have {n_cells}.")
    if wanted is None:
        return max(2, min(n_cells // 2, max(_DEFAULT_EDGES // n_cells, _FEWEST_WHEN_CAPPED)))
    most = min(n_cells, _MOST_EDGES // n_cells)
    if not 2 <= wanted <= most or wanted % 1:
        raise ValueError(f"`n_neighbors` must be a whole number from 2 to {most:,} for these cells, not {wanted}.")
    return int(wanted)
