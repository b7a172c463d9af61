"""The last step of every junction reader: keep the chosen cells, and put junctions and expression into one MuData."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import columns, keys
from scsplice._core.container import new_mudata
from scsplice._core.files import hidden_folder
from scsplice._core.messages import optional_library
from scsplice._core.rows import columns_of, row_sums, with_cells
from scsplice._core.store import record
from scsplice._events.removed import remember
from scsplice.io._cell_names.chosen import RUN, choose
from scsplice.io._cell_names.samples import Offered, Wanted
from scsplice.io._expression.read import Expression, expression_of
from scsplice.io._junctions.build import Batch, build_junctions
from scsplice.io._lazy import new_store, read_lazy, write_lazy
from scsplice.io._paths import File, existing


class Reader(NamedTuple):
    """Who read the counts, how, and what they are."""

    name: str
    params: dict[str, Any]
    umi: bool = False
    trust_strands: bool = False  # STAR's come from the motif; other tools may give the read's.
    annotation: File | None = None  # For the lengths of genes
    long_reads: bool = False
    split: Callable[[AnnData], tuple[AnnData, AnnData]] | None = None  # Into junctions and boundaries


def assemble(
    batches: Iterable[Batch],
    reader: Reader,
    cells: Wanted | pd.Index | None,
    expression: Expression | None,
    store: File | None,
) -> MuData:
    """Read the batches, and join the expression of their cells. An index of `cells` has been matched already."""
    if isinstance(expression, str | PathLike):
        existing(expression)  # A typing error should not cost the time that the junctions take.

    def build(scratch: Path | None) -> MuData:
        source = f"The input of `sp.io.{reader.name}`"
        junctions = build_junctions(batches, scratch, source, trust_strands=reader.trust_strands)
        junctions = junctions if cells is None else _keep(junctions, cells)
        junctions, boundaries = reader.split(junctions) if reader.split else (junctions, None)
        junctions.uns[keys.UMI] = bool(reader.umi)
        if reader.long_reads:
            junctions.uns[keys.LONG_READS] = True
        if scratch is None:
            remember(junctions, np.ravel(junctions.X.sum(axis=0)))
        record(junctions, reader.name, tool=reader.name, params=reader.params)
        rna = None
        if expression is not None:
            rna = expression_of(junctions.obs_names, expression, umi=reader.umi, annotation=reader.annotation)
        return new_mudata({keys.RNA: rna, keys.JUNCTIONS: junctions, keys.BOUNDARIES: boundaries})

    if store is None:
        return build(None)
    optional_library("dask.array", "`store=`", package="dask[array]")
    with hidden_folder(new_store(store).parent.resolve()) as scratch:
        write_lazy(build(Path(scratch)), store)
    return read_lazy(store)


def _keep(adata: AnnData, cells: Wanted | pd.Index) -> AnnData:
    """Keep some cells, and the junctions that they have reads on."""
    if isinstance(cells, Wanted):
        runs = [adata.obs[RUN].to_numpy(object)] if RUN in adata.obs else []
        names, rows = choose(cells, Offered(adata.obs_names, runs, lambda: row_sums(adata.X)))
    else:
        names, rows = cells, adata.obs_names.get_indexer(cells)
    if np.array_equal(rows, np.arange(adata.n_obs)):
        adata.obs_names = names
        return adata
    adata = with_cells(adata, rows, names)
    seen = np.flatnonzero(np.concatenate(list(columns_of(adata.X, lambda part: np.diff(part.indptr)))))
    pick = sparse.csc_matrix((np.ones(len(seen), np.int32), seen, np.arange(len(seen) + 1)), (adata.n_vars, len(seen)))
    counts = columns.products(lambda part, picks: columns.take(part, picks[0].indices), adata.X, [pick])
    return AnnData(counts, obs=adata.obs, var=adata.var.iloc[seen].copy())
