"""Changes of mean Psi along a numeric column, under the molecule model."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice._math import fdr
from scsplice._math.molecules import trend as spline
from scsplice._math.molecules.replicates import Scatter
from scsplice._math.molecules.strata import Strata
from scsplice._model.retention import Table, beyond_pre_mrna
from scsplice._model.study import Layout
from scsplice._model.trend import TrendModel


class _Found(NamedTuple):
    score: np.ndarray
    delta_psi: np.ndarray
    statistic: np.ndarray
    pval: np.ndarray
    n_cells: np.ndarray


@converts_once
@shared_params
def trend(
    data: Data,
    key: str,
    *,
    covariates: str | Sequence[str] | None = None,
    replicate: str | None = "auto",
    min_cells: int | None = None,
    mask: str | None = None,
    key_added: str = "trend",
    copy: bool = False,
) -> Data | None:
    """Test whether mean Psi changes along pseudotime, or any numeric column, steadily or not.

    A line and a spline with four degrees of freedom are fitted, with each cell weighed by the molecules
    behind its reads (equation 21 of :doc:`/model`). With few replicates, the spline has fewer.

    Parameters
    ----------
    {data}
    key
        The numeric cell column. Cells where it is missing or infinite are left out.
    covariates
        Cell columns to adjust for. Numeric ones enter as slopes, so make numbered batches categorical.
    {replicate}
    min_cells
        Fewest observed cells that give a result: by default 10, or 2 where rows are pools or bulk samples.
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `score` (the spline's highest Psi minus its lowest), `delta_psi` (its end minus
    its start), `statistic` (the spline's F), `pval`, `pval_adj` and `n_cells`. :func:`scsplice.get.trend` gives
    an event's curve. Retained introns are tested beyond their gene's pre-mRNA: see :doc:`/retention`.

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
    model = TrendModel(data, key, covariates, replicate, mask)
    study, scatters = model.study, list[Scatter]()
    study.prepare()
    fewest = study.min_cells if min_cells is None else min_cells
    params = {"key": key, "min_cells": fewest} | study.describe()

    def analysis(layout: Layout, strata: Strata, df: np.ndarray) -> _Found:
        tested, scatter, by_bin = model.fit(strata, df, layout)
        scatters.append(scatter)
        n_cells, outcome = by_bin.sum(axis=1), spline.outcome(tested, by_bin > 0)
        return _Found._make([*(np.where(n_cells >= fewest, values, np.nan) for values in outcome), n_cells])

    def tabulate() -> dict[None, Table]:
        (found,) = study.run([partial(analysis, model.layout())], "Trend")
        columns = {name: getattr(found, name) for name in ("score", "delta_psi", "statistic", "pval")}
        return {None: columns | {"pval_adj": fdr.adjust(found.pval), "n_cells": found.n_cells}}

    columns = beyond_pre_mrna(study, tabulate(), tabulate)[None] | study.caution_column()
    if study.samples.are_units:
        params["scatter"] = scatters[0].stored()
    store.write(
        data,
        key_added,
        tool="trend",
        params=params,
        rank_by=["pval", "-statistic"],
        overall=columns,
        cells=study.cells,
    )
    return data if copy else None
