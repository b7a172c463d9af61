"""Sum cells into groups, samples or metacells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import keys, resolve, store
from scsplice._core.checks import as_counts, check_unique
from scsplice._core.columns import unbacked
from scsplice._core.container import new_mudata, new_splicing, storable
from scsplice._core.driver import Observations
from scsplice._core.messages import logger
from scsplice._core.resolve import Data
from scsplice._events.boundaries import pre_mrna_share
from scsplice._events.source import without_qc

_PER_CELL = ["n_cells", keys.COVERAGE_RATE, keys.TOTAL_MRNA, keys.CENSUS_OUTLIER]


def pool(data: Data, groupby: str | Sequence[str]) -> MuData:
    """Sum the cells of each group, sample or metacell.

    Parameters
    ----------
    data
        The MuData, before or after events were found, or its bare `splicing` AnnData.
    groupby
        One or several cell columns. Each combination that occurs is a pool; cells with a missing value are left out.

    Returns
    -------
    A new MuData with a row per pool. Junctions, transcripts and isoforms are summed. In `rna`, TPM is averaged and
    counts are summed, as are Census molecules, with the pool's mean standing in for an outlier. `obs` has `n_cells`,
    the columns that are constant within every pool, and the coverage rate, averaged with the cells' molecules as
    weights. Filters, embeddings and results are not carried over.

    Examples
    --------
    >>> mdata = sp.io.from_counts([[4], [1], [2]], [[0], [1], [5]], obs=pd.DataFrame({"type": ["a", "a", "b"]}))
    >>> sp.pp.pool(mdata, "type")["splicing"].layers["inclusion"].toarray().ravel().tolist()
    [5, 2]
    """
    columns = [groupby] if isinstance(groupby, str) else list(groupby)
    if not columns:
        raise ValueError("`groupby` is empty. Name the cell columns to pool by.")
    parts, cells = resolve.modalities(data), _cell_annotation(data)
    codes, labels = _pools(cells, columns)
    membership = pd.Series(codes, index=cells[keys.SPLICING].obs_names)

    def members(adata: AnnData) -> tuple[sparse.csr_matrix, pd.DataFrame]:
        own = membership.reindex(adata.obs_names, fill_value=-1).to_numpy()
        kept = np.flatnonzero(own >= 0)
        matrix = sparse.csr_matrix((np.ones(len(kept), np.int64), (own[kept], kept)), (len(labels), adata.n_obs))
        constant = _constant_columns(adata.obs.iloc[kept], own[kept], labels)
        return matrix, storable(labels.join(constant).assign(n_cells=np.diff(matrix.indptr)))

    pooled = {}
    if keys.RNA in parts:
        rna = resolve.modality(data, keys.RNA)
        resolve.rows(membership.index, rna, "The 'rna' modality")
        pooled[keys.RNA] = _pool_expression(rna, *members(rna))
    for name in (name for name in (keys.JUNCTIONS, keys.BOUNDARIES, keys.TRANSCRIPTS) if name in parts):
        adata = resolve.modality(data, name)
        matrix, obs = members(adata)
        counts = as_counts(matrix.tocsc() @ as_counts(adata.X, f"The {name!r} modality"), "A pool")
        uns = {key: adata.uns[key] for key in (keys.UMI, keys.LONG_READS, keys.JUNCTIONS_READ) if key in adata.uns}
        pooled[name] = AnnData(counts, obs=obs, var=adata.var.copy(), uns=uns)
    if keys.SPLICING in parts:
        matrix, obs = members(cells[keys.SPLICING])
        if resolve.has_column(cells, keys.COVERAGE_RATE):
            obs[keys.COVERAGE_RATE] = _pooled_rates(cells, matrix)
        pooled[keys.SPLICING] = _pool_isoforms(resolve.splicing(data), matrix.tocsc(), obs)
    if keys.BOUNDARIES in pooled and keys.JUNCTIONS in pooled:
        share = pre_mrna_share(pooled[keys.JUNCTIONS], pooled[keys.BOUNDARIES])
        for name in {keys.JUNCTIONS, keys.SPLICING} & set(pooled):
            pooled[name].obs[keys.PRE_MRNA] = share
    for adata in pooled.values():
        store.record(adata, "pool", tool="pool", params={"groupby": columns})
    logger.info(f"Pooled {(codes >= 0).sum():,} of {len(codes):,} cells into {len(labels):,} pools.")
    return new_mudata(pooled)


def _cell_annotation(data: Data) -> MuData:
    """Return the cell columns alone, with a `splicing` for the resolver to align to even before there are events."""
    tables = {name: part.obs for name, part in resolve.modalities(data).items()}
    if keys.SPLICING not in tables:
        tables[keys.SPLICING] = resolve.modality(data, resolve.counted_in(data)).obs[[]]
    own = [name for name in data.obs if ":" not in name and not any(name in table for table in tables.values())]
    tables[keys.SPLICING] = tables[keys.SPLICING].join(data.obs[own])
    return new_mudata(
        {name: AnnData(obs=table.copy(), var=pd.DataFrame(index=[name])) for name, table in tables.items()}
    )


def _pools(cells: MuData, columns: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each cell's pool or -1, and the pools' values of the columns."""
    groups = [resolve.groups(cells, column) for column in columns]
    each = np.column_stack([group.codes for group in groups])
    complete, codes = (each >= 0).all(axis=1), np.full(len(each), -1)
    if not complete.any():
        raise ValueError(f"No cell has a value in all of {columns}. Fill these columns, or pool by fewer.")
    combinations, codes[complete] = np.unique(each[complete], axis=0, return_inverse=True)
    labels = {}
    for column, group, chosen in zip(columns, groups, combinations.T, strict=True):
        bare = resolve.column_owners(cells, column)[0]
        labels[column if bare in labels else bare] = pd.Categorical.from_codes(chosen, pd.Index(group.names, object))
    names = pd.Index(list(map("_".join, zip(*labels.values(), strict=True))), dtype=object)
    check_unique(names, "pool", "`groupby`, with its values joined by '_',")
    return codes, pd.DataFrame(labels, index=names)


def _constant_columns(obs: pd.DataFrame, codes: np.ndarray, labels: pd.DataFrame) -> pd.DataFrame:
    grouped = without_qc(obs).drop(columns=[*labels, *_PER_CELL], errors="ignore").groupby(labels.index[codes])
    return grouped.first().loc[:, (grouped.nunique(dropna=False) == 1).all()]


def _pool_isoforms(adata: AnnData, members: sparse.csc_matrix, obs: pd.DataFrame) -> AnnData:
    observations = Observations(adata)
    resolve.require_counts(adata, "Pooling", "Average Psi yourself, from `sp.get.psi`.")
    sums = observations.each(
        lambda block: [members @ block.matrix(counts) for counts in (block.inclusion, block.exclusion)], "Pooling"
    )
    counts = (as_counts(sparse.hstack(blocks, format="csc"), "A pool") for blocks in zip(*sums, strict=True))
    return new_splicing(*counts, obs=obs, var=without_qc(adata.var), umi=resolve.is_umi(adata))


def _pooled_rates(cells: MuData, members: sparse.csr_matrix) -> np.ndarray:
    rates = resolve.coverage_rates(cells)
    weights = np.isfinite(rates).astype(float)
    if resolve.has_column(cells, keys.TOTAL_MRNA):
        weights *= np.nan_to_num(resolve.numbers(cells, keys.TOTAL_MRNA))
    weights *= ~resolve.census_outliers(cells)
    totals = members @ weights
    return members @ (weights * np.nan_to_num(rates)) / np.where(totals > 0, totals, np.nan)


def _pool_expression(rna: AnnData, members: sparse.csr_matrix, obs: pd.DataFrame) -> AnnData:
    sizes = obs["n_cells"].to_numpy()

    def mean(values: Any, chosen: sparse.csr_matrix = members) -> Any:
        return sparse.diags(1 / np.maximum(chosen.getnnz(axis=1), 1)) @ chosen @ values

    def is_counts(values: Any) -> bool:
        stored = values.data if sparse.issparse(values) else np.asarray(values)
        return stored.dtype.kind in "iub" or bool((stored == np.rint(stored)).all())

    layers = {
        name: members @ values if name != keys.TPM and is_counts(values) else mean(values)
        for name, values in rna.layers.items()
        if name not in (None, keys.MRNA)
    }
    if keys.MRNA in rna.layers:
        worked = ~np.broadcast_to(rna.obs.get(keys.CENSUS_OUTLIER, False), rna.n_obs).astype(bool)
        trusted = members @ sparse.diags(worked.astype(float))
        layers[keys.MRNA] = sparse.diags(sizes.astype(float)) @ mean(rna.layers[keys.MRNA], trusted)
        obs[keys.TOTAL_MRNA] = layers[keys.MRNA] @ np.ones(rna.n_vars)
        obs[keys.CENSUS_OUTLIER] = trusted.getnnz(axis=1) == 0
    # X may have been logged or scaled since it was read, so a layer on the linear scale is preferred.
    if (linear := next((name for name in (keys.TPM, keys.COUNTS) if name in layers), None)) is not None:
        values = layers[linear].copy()
    elif is_counts(unbacked(rna.X)):
        values = members @ unbacked(rna.X)
    else:
        logger.warning("'rna' has no layer 'tpm' or 'counts', and its X does not hold counts, so X is averaged.")
        values = mean(unbacked(rna.X))
    uns = {keys.UMI: rna.uns[keys.UMI]} if keys.UMI in rna.uns else {}
    return AnnData(values, obs=obs, var=rna.var.copy(), layers=layers, uns=uns)[sizes > 0].copy()
