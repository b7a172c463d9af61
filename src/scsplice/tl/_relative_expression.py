"""Expression as shares of each cell's total, whatever unit `rna` holds."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.resolve import Data
from scsplice.tl._expression.values import aligned_expression, is_logged


class Expression(NamedTuple):
    """Cells x genes shares, in the order of `splicing`, and each cell's total and detected genes; 0 if it is absent."""

    shares: sparse.csc_matrix
    total: np.ndarray
    n_genes: np.ndarray


def relative_expression(data: Data, layer: str | None) -> Expression:
    """Read a layer; by default counts, else TPM, else `X`. Values after `log1p` are turned back."""
    rna = resolve.modality(data, keys.RNA)
    layer = layer or next((name for name in (keys.COUNTS, keys.TPM) if name in rna.layers), None)
    matrix, _ = aligned_expression(data, layer)
    if (matrix.data < 0).any():
        raise ValueError("The expression is scaled, so amounts are lost. Put counts in `rna.layers['counts']`.")
    if is_logged(matrix) and (matrix.data % 1).any():
        base = rna.uns.get("log1p", {}).get("base") or np.e
        matrix.data = np.expm1(matrix.data * np.log(base))
    total = np.bincount(matrix.indices, matrix.data, matrix.shape[0])
    matrix.data /= total[matrix.indices]
    return Expression(matrix, total, np.bincount(matrix.indices, minlength=matrix.shape[0]))
