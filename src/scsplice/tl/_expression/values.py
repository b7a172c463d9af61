"""Expression, lined up with the cells of `splicing`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.checks import check_unique
from scsplice._core.columns import take, unbacked
from scsplice._core.expression_unit import LARGEST_LOG
from scsplice._core.genes import SYMBOL_COLUMNS
from scsplice._core.messages import unknown
from scsplice._core.names import is_in
from scsplice._core.resolve import Data


def aligned_expression(
    data: Data, layer: str | None, genes: np.ndarray | None = None
) -> tuple[sparse.csc_matrix, np.ndarray]:
    """Return a copy of the expression as cells x genes without stored zeros, and which cells `rna` has."""
    rna = resolve.modality(data, keys.RNA)
    if layer is not None and layer not in rna.layers:
        raise unknown("expression layer", layer, filter(None, rna.layers))
    values = rna.X if layer is None else rna.layers[layer]
    if values is None:
        raise ValueError("The 'rna' modality has no `X`. Name the layer that holds expression with `layer=`.")
    rows = resolve.rows(resolve.splicing(data).obs_names, rna, "The 'rna' modality")
    values = take(values, np.arange(rna.n_vars) if genes is None else np.arange(rna.n_vars)[genes])
    if not np.array_equal(rows, np.arange(rna.n_obs)):
        values = values[rows]
    matrix = sparse.csc_matrix(values, dtype=np.result_type(values.dtype, np.float32), copy=True)
    if (rows < 0).any():
        matrix.data[(rows < 0)[matrix.indices]] = 0
    if not np.isfinite(matrix.data).all():
        source = "`X`" if layer is None else f"The layer {layer!r}"
        raise ValueError(f"{source} of 'rna' has missing or infinite values. Write 0 for genes that were not seen.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix, rows >= 0


def log2_tpm(data: Data, layer: str | None) -> tuple[sparse.csc_matrix, np.ndarray]:
    """Return log2(TPM + 1), the paper's unit, as `aligned_expression` does."""
    if layer is None and keys.TPM in resolve.modality(data, keys.RNA).layers:
        layer = keys.TPM
    matrix, measured = aligned_expression(data, layer)
    if is_logged(matrix):
        raise ValueError("The expression looks logged or scaled. Name the layer that holds TPM with `layer=`.")
    np.log2(matrix.data + 1, out=matrix.data)
    return matrix, measured


def is_logged(expression: Any) -> bool:
    """Tell whether expression has been logged or scaled, by its range."""
    expression = unbacked(expression)
    return bool(expression.min() < 0 or expression.max() < LARGEST_LOG)


def gene_symbols(rna: AnnData) -> pd.Series:
    """Return each gene's symbol, or its name in `var_names` where it has none."""
    names = rna.var_names.to_series().astype(object)
    column = next((key for key in SYMBOL_COLUMNS if key in rna.var), None)
    return names if column is None else rna.var[column].astype(object).where(rna.var[column].notna(), names)


def gene_positions(rna: AnnData, genes: str | Iterable[str]) -> np.ndarray:
    """Return the positions of genes given by their name in `var_names`, or by symbol."""
    check_unique(rna.var_names, "gene", "The 'rna' modality")
    wanted = pd.Index([genes] if isinstance(genes, str) else list(genes), dtype=object)
    found, symbols = rna.var_names.get_indexer(wanted), gene_symbols(rna)
    if len(absent := wanted[(found < 0) & ~is_in(wanted, symbols)]):
        raise unknown("gene", absent[0], symbols)
    return pd.unique(np.append(found[found >= 0], np.flatnonzero(symbols.isin(wanted[found < 0]))))
