"""What the molecule model says of a dataset, or of one event."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import missing_step
from scsplice._core.resolve import Data
from scsplice._math.molecules import intervals, shapes, weights
from scsplice._math.molecules import trend as spline
from scsplice._math.molecules.replicates import Scatter
from scsplice._math.molecules.sampling import simulate_psi
from scsplice._math.molecules.technical import mean_over_median
from scsplice._model.technical import TECHNICAL, stored_model, technical_model
from scsplice._model.trend import TrendModel


@shared_params
def technical(data: Data) -> pd.Series:
    """Return the technical parameters that the molecule model stored.

    Parameters
    ----------
    {data}

    Returns
    -------
    The median `coverage_rate` and its `source`; `amplification`, the coefficient of variation of a molecule's
    copies; `event_spread`, the standard deviation of the log2 rate between events; and `isoform_bias`, the typical
    log ratio between the rates of an event's two isoforms. Tests of pools and bulk samples fit none of these, but only
    `kappa` (equation 20 of :doc:`/model`).

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.tl.fit_technical(mdata)
    >>> sp.get.technical(mdata)["source"]
    'counts'
    """
    adata = resolve.splicing(data)
    if TECHNICAL in (made := store.records(adata)):
        model, source = stored_model(adata), made[TECHNICAL].params["source"]
        return pd.Series({"coverage_rate": np.median(model.rates), "source": source} | model.stored())
    for record in made.values():
        if record.params.get("deep_kappa") is not None:
            return pd.Series({"source": "deep samples", "kappa": record.params["deep_kappa"]})
    raise missing_step("technical parameters", "sp.tl.fit_technical")


@shared_params
def trend(data: Data, event: str, *, key: str = "trend") -> pd.DataFrame:
    """Return the curve that :func:`scsplice.tl.trend` fitted to an event.

    Parameters
    ----------
    {data}
    {event}
    {key}

    Returns
    -------
    A row per point: the column's `value`, and `psi` with its pointwise 95% band `psi_low` to `psi_high`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, trajectory=True, delta_psi=0.3, rng=0)
    >>> sp.tl.trend(mdata, "pseudotime")
    >>> list(sp.get.trend(mdata, sp.get.results(mdata, "trend").event[0]))
    ['value', 'psi', 'psi_low', 'psi_high']
    """
    adata = resolve.splicing(data)
    params = store.find(data, key, tool="trend", with_cells=True).params
    position = np.array([resolve.event(adata, event)])
    replicate = params.get("replicate") or ("auto" if params.get("adjusted_for") else None)
    model = TrendModel(data, params["key"], params["covariates"], replicate, params["mask"])
    model.study.prepare(store_fit=False, events=position)
    scatter = Scatter.restore(params["scatter"]) if "scatter" in params else None
    tested, _, n_cells = model.fit(*model.study.all_strata(), model.layout(), scatter)
    (psi,), (size,) = spline.curve(tested, n_cells > 0)
    low, high = intervals.wilson(psi, size, stdtrit(tested.df[0], 0.975) if scatter else intervals.Z_95)
    return pd.DataFrame({"value": model.axis.value, "psi": psi, "psi_low": low, "psi_high": high})


@shared_params
def sampling(
    data: Data,
    event: str,
    groupby: str | None = None,
    group: str | None = None,
    *,
    bins: int = 10,
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Return an event's histogram of observed Psi, and the one that sampling alone would give.

    The latter assumes that all cells have the same true Psi, and keeps each cell's depth.

    Parameters
    ----------
    {data}
    {event}
    {groupby}
    group
        The group whose cells to use; by default all cells.
    bins
        Number of equal bins of Psi.
    {rng}

    Returns
    -------
    A row per bin: its `start` and `end`, the cells `observed` in it, and those `expected`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.get.sampling(mdata, mdata["splicing"].var_names[0]).shape
    (10, 4)
    """
    adata, cells = resolve.splicing(data), resolve.cells_of_group(data, groupby, group)
    observations = Observations(adata, cells=cells, events=np.array([resolve.event(adata, event)]))
    resolve.require_counts(adata, "The effect of sampling", "`sp.pl.violin` shows Psi as it is.")
    block, codes = observations.collect(), np.where(cells, 0, -1).astype(np.int32)
    edges = np.arange(bins + 1) / bins
    expected = np.zeros(bins)
    if len(block.psi):
        model = technical_model(data, store_fit=False)
        psi = weights.levels(block, weights.weigh(block, model.kappa(), codes, 1), codes, 1).psi[0, 0]
        factor = shapes.Judge(
            model, shapes.kinds_of(block.n_inclusion, block.n_exclusion, block.seen_twice)
        ).rate_factor(block, codes)
        rates = model.rates[block.cells] * factor / mean_over_median(model.event_spread)
        values, shares = simulate_psi(block, psi, rates, model.amplification, cells.sum(), np.random.default_rng(rng))
        expected = np.histogram(values, edges, weights=shares * len(block.psi))[0]
    observed = np.histogram(block.psi, edges)[0]
    return pd.DataFrame({"start": edges[:-1], "end": edges[1:], "observed": observed, "expected": expected})
