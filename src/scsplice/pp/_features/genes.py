"""Features of each event's gene, from a user's table."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.docs import shared_params
from scsplice._core.genes import bare_id, match_genes, symbol_after_id
from scsplice._core.messages import logger, some, unknown
from scsplice._core.names import is_in
from scsplice._core.resolve import Data
from scsplice.io._features.lookups import read_gene_table
from scsplice.io._paths import File
from scsplice.pp._features.fields import annotated, record_of, write_features


@shared_params
def annotate_genes(
    data: Data,
    table: File | pd.DataFrame,
    columns: str | Iterable[str] | None = None,
    *,
    gene_column: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Give each event its gene's values from a table, such as the gene's age (Song et al. 2017).

    :func:`scsplice.tl.compare_features` counts these by gene, not by event.

    Parameters
    ----------
    {data}
    table
        File with a header row, or DataFrame, with a row per gene. Genes are matched by id, with or without its
        version, and else by symbol.
    columns
        Columns to take; by default all but those that `var` uses to describe events.
    gene_column
        Column with the genes. By default one named like `gene_id` or `gene`, else the index or the first column.
    {copy}

    Returns
    -------
    Writes the columns to `var`, missing for genes that the table lacks. A ``/`` in a name becomes ``_``.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.annotate_genes(mdata, pd.DataFrame({"gene": ["Gene0", "Gene1"], "age": [3, 12]}))
    >>> mdata["splicing"].var["age"].iloc[:3].tolist()
    [3.0, 12.0, nan]
    """
    data, adata = annotated(data, copy)
    rows, source = read_gene_table(table, gene_column)
    offered = [name for name in rows if name not in keys.EVENT_DESCRIPTION]
    chosen = offered if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if lacking := [name for name in chosen if name not in offered]:
        raise unknown(f"column to take from {source} named", lacking[0], offered)
    if not chosen:
        raise ValueError(f"{source} has only genes. Add a column of values, with a header.")
    fields = [name.replace("/", "_") for name in chosen]
    for field in fields:
        earlier = record_of(adata, field)
        if (earlier.tool != "annotate_genes") if earlier else (field in adata.var):
            raise ValueError(
                f"`var` already has a column {field!r}. Rename it in {source}, or leave it out of `columns`."
            )

    genes = comparable(rows.index.to_series())
    rows = rows[chosen].set_axis(genes.to_numpy(dtype=object))
    rows = rows[~pd.DataFrame(rows.reset_index().to_numpy()).duplicated().to_numpy()]
    found = gene_positions(adata.var, rows.index.unique(), source)
    is_repeated = rows.index.duplicated(keep=False)
    if len(clashing := rows.index[is_repeated].intersection(rows.index.unique()[found[found >= 0]])):
        logger.warning(f"{source} has rows that disagree for {some(clashing)}, so these genes' values are missing.")
    wanted = np.array([*rows.index.unique(), None], dtype=object)[found]
    values = rows[~is_repeated].reindex(wanted).set_axis(adata.var_names)
    for name, field in zip(chosen, fields, strict=True):
        column = values[name].astype(float) if pd.api.types.is_bool_dtype(rows[name]) else values[name]
        write_features(adata, field, tool="annotate_genes", params={"table": source}, var={field: column})
    return data if copy else None


def comparable(genes: pd.Series) -> pd.Series:
    """Spell genes one way: ids without their version, and symbols in upper case."""
    return symbol_after_id(bare_id(genes.astype("string").str.strip().reset_index(drop=True)))


def gene_positions(var: pd.DataFrame, genes: pd.Index, source: str) -> np.ndarray:
    """Return where each event's gene stands among distinct, `comparable` genes, or -1. They may be only a few."""
    own = var.filter([keys.GENE_ID, keys.GENE_NAME])
    is_listed = np.zeros(len(var), bool)
    for _, names in own.items():
        is_listed |= is_in(comparable(names), genes).to_numpy(dtype=bool)
    # With no gene in common, matching all of them gives the error that shows examples of both.
    tried = is_listed if is_listed.any() else ~is_listed
    found = np.full(len(var), -1)
    found[tried] = match_genes(own[tried], pd.DataFrame(index=genes), source)
    logger.info(f"{np.sum(found >= 0):,} of {len(var):,} events are in those genes.")
    return found
