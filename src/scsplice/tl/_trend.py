"""Changes of mean Psi along a numeric column, under the molecule model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice._math import fdr
from scsplice._math.molecules import regression, weights
from scsplice._math.molecules import trend as spline
from scsplice.tl._design import confounded, partition, rank, read_covariates
from scsplice.tl._technical import technical_model


class TrendModel(NamedTuple):
    """The cells that take part, the bins of the column, and the kernel that fits a block."""

    cells: np.ndarray
    axis: spline.Axis
    fit: Callable[[Block], tuple[regression.Fit, np.ndarray, weights.Levels]]  # The second: events x observed bins


@shared_params
def trend(
    data: Data,
    key: str,
    *,
    covariates: str | Sequence[str] | None = None,
    min_cells: int = 10,
    mask: str | None = None,
    key_added: str = "trend",
    copy: bool = False,
) -> Data | None:
    """Test whether mean Psi changes along pseudotime, or any numeric column, steadily or not.

    A line and a spline with four degrees of freedom are fitted, with each cell weighed by the molecules
    behind its reads.

    Parameters
    ----------
    {data}
    key
        The numeric cell column. Cells where it is missing or infinite are left out.
    covariates
        Cell columns to adjust for. Numeric ones enter as slopes, so make numbered batches categorical.
    {min_cells}
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `score` (the spline's highest Psi minus its lowest), `delta_psi` (its end minus
    its start), `statistic` (the spline's F), `pval`, `pval_adj` and `n_cells`. :func:`scsplice.get.trend` gives
    an event's curve.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, trajectory=True, delta_psi=0.3, rng=0)
    >>> sp.tl.trend(mdata, "pseudotime")
    >>> hits = sp.get.results(mdata, "trend").query("pval_adj < 0.05")
    """
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    resolve.require_counts(
        adata, "`sp.tl.trend`", "`sp.tl.kruskal` on bins and `sp.tl.autocorrelation(method='geary')` work on Psi alone."
    )
    model = trend_model(data, key, covariates, store_fit=True)

    def kernel(block: Block) -> tuple[np.ndarray, ...]:
        fit, observed, means = model.fit(block)
        return means.n_cells.sum(axis=1), *spline.outcome(fit, observed, means.df)

    n_cells, *values = Observations(adata, mask=mask, cells=model.cells).map(kernel, "Trend")
    found = spline.Trend(*(np.where(n_cells >= min_cells, each, np.nan) for each in values))
    store.write(
        adata,
        key_added,
        tool="trend",
        params={"key": key, "covariates": covariates, "min_cells": min_cells, "mask": mask},
        rank_by=["pval", "-statistic"],
        overall=found._asdict() | {"pval_adj": fdr.adjust(found.pval), "n_cells": n_cells},
    )
    return data if copy else None


def trend_model(data: Data, key: str, covariates: str | Sequence[str] | None, *, store_fit: bool) -> TrendModel:
    """Set up the regression on a numeric column."""
    values, adjusted = resolve.numbers(data, key), read_covariates(data, covariates)
    cells = np.isfinite(values) & adjusted.known()
    if len(np.unique(values[cells])) < 2:
        raise ValueError(f"{key!r} does not vary between cells, so there is no trend to test. Choose another column.")
    axis, bins = spline.axis(values[cells]), np.zeros(len(cells), int)
    bins[cells] = axis.bin
    levels = partition(cells, axis.segment()[bins], adjusted.codes)
    strata = partition(cells, bins, adjusted.codes, adjusted.numbers)
    design = spline.design(axis, bins[strata.example], adjusted.matrix(strata.example))
    null = design.matrix[:, : design.stops[0]]
    if key in adjusted.names or rank(design.matrix[:, : design.stops[1]]) == rank(null):
        raise confounded(key, adjusted.names)
    technical = technical_model(data, store_fit=store_fit)
    kappa, n_levels = technical.kappa(), len(levels.example)

    def fit(block: Block) -> tuple[regression.Fit, np.ndarray, weights.Levels]:
        weighted = weights.weigh(block, kappa, levels.codes, n_levels)
        means = weights.levels(block, weighted, levels.codes, n_levels)
        sums = regression.strata_of_cells(block, weighted, means, strata.codes, levels.codes[strata.example])
        observed = np.zeros((len(block.events), len(axis.place)), bool)
        observed[np.repeat(np.arange(len(observed)), np.diff(sums.indptr)), bins[strata.example[sums.stratum]]] = True
        return regression.fit(sums, design, technical.isoform_bias), observed, means

    return TrendModel(cells, axis, fit)
