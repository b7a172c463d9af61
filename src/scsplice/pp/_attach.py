"""Start from the user's own AnnData."""

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from scsplice._core import keys, resolve
from scsplice._core.backed import copy_of
from scsplice._core.container import quiet_mudata
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger
from scsplice._core.rows import row_sums, take_rows, with_cells
from scsplice.io._cell_names.chosen import RUN, annotated_cells
from scsplice.io._cell_names.samples import Offered, match_samples
from scsplice.io._expression.read import as_rna

_RUN_COLUMNS = (RUN, "experiment")  # Those of the readers and of `sp.concat`


@shared_params
def attach(data: MuData, adata: AnnData, *, sample_key: str | None = None, copy: bool = False) -> MuData | None:
    """Make your own AnnData the `rna` modality, and give all other modalities its cells, names and order.

    Names may differ from the data's by what Cell Ranger's ``aggr``, Seurat, ``anndata.concat`` and
    ``obs_names_make_unique`` add to a barcode. Where runs share barcodes, each of your samples goes to the run that it
    names, or that plainly has its barcodes. If neither shows the run, that is an error.

    Parameters
    ----------
    data
        The MuData, in memory or lazy.
    adata
        Your cells, with their clusters, embeddings and graph. It is copied as it is. For
        :func:`census` it needs TPM of all genes, in `X` or `layers["tpm"]`.
    sample_key
        Column of `adata.obs` with each cell's sample, for names that do not show it. Its values are best the names of
        the runs, as in `obs["run"]`.
    {copy}

    Returns
    -------
    Replaces `rna`, and the cells of all other modalities. Cells that `adata` lacks are left out. Those that only it has
    are kept without reads, with a warning; a reader's `cells=adata` finds their reads among the raw barcodes.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=50, n_genes=60, rng=0)
    >>> adata = mdata["rna"][:20].copy()
    >>> adata.obs_names = "day0_" + adata.obs_names
    >>> sp.pp.attach(mdata, adata)
    >>> mdata["splicing"].obs_names.equals(adata.obs_names)
    True
    """
    if not isinstance(data, MuData) or not isinstance(adata, AnnData):
        raise TypeError("`sp.pp.attach` takes the MuData from a reader, and then your AnnData.")
    wanted = annotated_cells(adata.obs, sample_key, "`adata`")
    data = resolve.writable(data, copy)
    parts = {name: resolve.modality(data, name) for name in data.mod if name != keys.RNA}
    parts = {name: copy_of(part) if part.isbacked else part for name, part in parts.items()}
    if not parts:
        raise ValueError("The data have no modality but 'rna'. Read junctions first, as with `sp.io.read_starsolo`.")
    offered = _offered(data, parts, sample_key)
    cells, rows = match_samples(wanted, offered)
    own_names = np.full(adata.n_obs, None, object)
    own_names[cells] = offered.names[rows]

    def rows_in(part: MuData | AnnData) -> np.ndarray:
        return part.obs_names.get_indexer(pd.Index(own_names, dtype=object))

    rna = as_rna(adata, umi=any(map(resolve.is_umi, parts.values())))
    parts = {name: with_cells(part, rows_in(part), rna.obs_names) for name, part in parts.items()}
    if keys.RNA in data.mod:
        loses_tpm = keys.TPM in data[keys.RNA].layers and keys.TPM not in rna.layers
        logger.info(f"Replacing 'rna' with `adata`{', which has no TPM for Census' if loses_tpm else ''}.")
    _replace_cells(data, {keys.RNA: rna} | parts, rows_in(data))
    return data if copy else None


def _offered(data: MuData, parts: dict[str, AnnData], sample_key: str | None) -> Offered:
    """List the cells of all modalities, with their runs."""
    first = next(iter(parts.values()))
    names = pd.Index(pd.unique(np.concatenate([part.obs_names.to_numpy(object) for part in parts.values()])), object)
    runs = []
    for key in dict.fromkeys(filter(None, (*_RUN_COLUMNS, sample_key))):
        if found := [part.obs[key].astype(object) for part in (*parts.values(), data) if key in part.obs]:
            column = pd.concat(found).dropna()
            runs.append(column[~column.index.duplicated()].reindex(names).to_numpy())

    def depths() -> np.ndarray:
        counts = (
            [first.X] if first.X is not None else [first.layers.get(key) for key in (keys.INCLUSION, keys.EXCLUSION)]
        )
        totals = sum(row_sums(each) for each in counts) if counts[0] is not None else np.ones(first.n_obs)
        return np.append(totals, np.zeros(len(names) - first.n_obs))

    return Offered(names, runs, depths, "If you called them yourself, give the reader `cells=adata`.")


def _replace_cells(data: MuData, parts: dict[str, AnnData], rows: np.ndarray) -> None:
    """Give a MuData new modalities in place, and keep its own annotation. Its `update` would keep the old order."""
    names, old = parts[keys.RNA].obs_names, list(data.mod)
    pulled = {column for part in (*data.mod.values(), *parts.values()) for column in part.obs}
    own = [key for key in data.obs if key not in pulled and key.partition(":")[0] not in old]
    obs, uns = take_rows(data.obs[own], rows, names), dict(data.uns)
    obsm = {key: take_rows(values, rows, names) for key, values in data.obsm.items() if key not in old}
    obsp = {key: take_rows(take_rows(values, rows).T, rows).T for key, values in data.obsp.items()}
    with quiet_mudata():
        MuData.__init__(data, parts)
    for key, values in obs.items():
        data.obs[key] = values
    data.obsm.update(obsm)
    data.obsp.update(obsp)
    data.uns.update(uns)
