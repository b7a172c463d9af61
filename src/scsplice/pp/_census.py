"""Captured mRNA molecules, from TPM."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys, resolve, store
from scsplice._core.checks import as_numbers, check_unique
from scsplice._core.columns import in_memory
from scsplice._core.docs import shared_params
from scsplice._core.expression_unit import CELLS_INSPECTED, guess_unit
from scsplice._core.messages import logger, some, unknown
from scsplice._core.parallel import thread_map
from scsplice._core.resolve import Data
from scsplice._core.settings import settings
from scsplice._math.census import MILLION, count_molecules

OUTLIER_FOLD = 10
_NOT_TPM = {"counts": "counts", "log": "log values", "normalized": "counts that were normalised to {:,.0f} per cell"}
_REMEDY = "Census needs TPM or FPKM: see `sp.io.read_expression`, or name the layer that holds them with `layer=`."


@shared_params
def census(data: Data, *, layer: str | None = None, copy: bool = False) -> Data | None:
    """Estimate how many mRNA molecules of each gene were captured in each cell (Buen Abad Najar et al. 2020).

    Census (Qiu et al. 2017) finds the most common log TPM in a cell, and takes the mean TPM of the genes up to
    it as one molecule. Cells that do not sum to a million, such as those in FPKM, are rescaled. Run it before
    selecting variable genes, since it relies on the lowly expressed ones. Log values, counts and UMI data are refused.

    Parameters
    ----------
    data
        The MuData, or a bare AnnData of expression.
    layer
        Layer with TPM or FPKM. By default `layers["tpm"]`, and `X` where there is no such layer.
    {copy}

    Returns
    -------
    Writes to `rna`:

    `layers["mrna"]`
        Molecules, not rounded. Sparse if the input is.
    `obs["total_mrna"]`
        Molecules in the cell; 0 for a cell without expression.
    `obs["census_outlier"]`
        Whether the total is over ten times the median, which means that Census failed in this cell.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.census(mdata)
    >>> mdata["rna"].layers["mrna"].shape[0]
    100
    """
    data = resolve.writable(data, copy)
    if any(resolve.is_umi(part) for part in resolve.modalities(data).values()):
        raise ValueError("Census does not apply to UMI counts, which are molecules already. Leave this step out.")
    rna = data if isinstance(data, AnnData) else resolve.modality(data, keys.RNA)
    check_unique(rna.obs_names, "cell", "The expression")
    if layer is None and keys.TPM in rna.layers:
        layer = keys.TPM
    source = "`X`" if layer is None else f"The layer {layer!r}"

    expression = _expression(rna, layer, source)
    molecules, totals, sums = _by_cell(expression)
    if np.isnan(totals).any():
        raise ValueError(
            f"{source} has negative, missing or infinite values, in the cells "
            f"{some(rna.obs_names[np.isnan(totals)], 3)}. Was it scaled? {_REMEDY}"
        )
    _check_units(expression, sums, source)
    typical = np.median(totals[totals > 0])
    outlier = totals > OUTLIER_FOLD * typical

    store.record(rna, "census", tool="census", params={"layer": layer})
    rna.layers[keys.MRNA] = molecules
    rna.obs[keys.TOTAL_MRNA], rna.obs[keys.CENSUS_OUTLIER] = totals, outlier
    logger.info(f"Census: a median of {typical:,.0f} molecules per cell; outlier cells: {outlier.sum():,}.")
    return data if copy else None


def _expression(rna: AnnData, layer: str | None, source: str) -> Any:
    """Return floats with each cell's values side by side: canonical CSR, or a C-ordered array."""
    if layer is not None and layer not in rna.layers:
        raise unknown("expression layer", layer, filter(None, rna.layers))
    matrix = in_memory(rna.X if layer is None else rna.layers[layer])
    if matrix is None or 0 in matrix.shape:
        raise ValueError(f"The data hold no expression. Pass the MuData or its `rna` modality. {_REMEDY}")
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64
    if not sparse.issparse(matrix):
        return np.ascontiguousarray(as_numbers(matrix, source), dtype=dtype)
    matrix = sparse.csr_matrix(matrix, dtype=dtype)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # The arrays may be the user's own.
        matrix.sum_duplicates()
    return matrix


def _by_cell(expression: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the molecules, shaped like `expression`, and each cell's total molecules and sum of values."""
    n_cells, n_genes = expression.shape
    if sparse.issparse(expression):
        indptr, values = expression.indptr.astype(np.int64), expression.data
    else:
        indptr, values = np.arange(n_cells + 1) * n_genes, expression.ravel()
    molecules = np.zeros(len(values), values.dtype)
    step = max(1, settings.block_size * n_cells // max(1, len(values)))
    spans = [indptr[start : start + step + 1] for start in range(0, n_cells, step)]
    totals, sums = np.hstack(list(thread_map(lambda span: count_molecules(span, values, molecules), spans, "Census")))
    if not sparse.issparse(expression):
        return molecules.reshape(expression.shape), totals, sums
    layer = sparse.csr_matrix((molecules, expression.indices.copy(), expression.indptr.copy()), expression.shape)
    layer.eliminate_zeros()
    return layer, totals, sums


def _check_units(expression: Any, sums: np.ndarray, source: str) -> None:
    """Refuse values that are not proportional to TPM. Census would turn them into plausible, wrong numbers."""
    filled = np.flatnonzero(sums > 0)
    if not len(filled):
        raise ValueError(f"{source} is zero in every cell. {_REMEDY}")
    off = filled[np.abs(sums[filled] / MILLION - 1) > 0.01]
    # A few odd cells among TPM are nearly empty ones that lost their genes to a filter.
    suspects = off if len(off) > 0.1 * len(filled) else filled
    if (unit := guess_unit(expression[suspects[:: -(-len(suspects) // CELLS_INSPECTED)]])) in _NOT_TPM:
        raise ValueError(f"{source} holds {_NOT_TPM[unit].format(np.median(sums[suspects]))}. {_REMEDY}")
    if len(off):
        logger.warning(
            f"Rescaled {len(off):,} cells that sum to about {np.median(sums[off]):,.0f} rather than a million. That is "
            "exact for FPKM. If genes were removed, the totals leave them out: Census is best run on all genes."
        )
