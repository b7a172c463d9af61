"""A score per cell for a set of signed events."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, some
from scsplice._core.resolve import Data
from scsplice._model.weighed import weighed


@shared_params
def score_events(
    data: Data,
    events: pd.DataFrame | pd.Series | Mapping[str, float] | Iterable[str],
    *,
    min_events: int = 3,
    mask: str | None = None,
    key_added: str = "splicing_score",
    copy: bool = False,
) -> Data | None:
    """Score each cell for a splicing programme, as scanpy's `score_genes` does for expression.

    A cell's Psi is fitted as each event's own level plus the cell's score times the event's sign, on observed values
    only, weighed by their molecules. Depth and missing values therefore make a score less precise, but do not move it.

    Parameters
    ----------
    {data}
    events
        One group's rows of :func:`scsplice.get.results` or :func:`scsplice.get.markers`, whose `delta_psi` gives the
        signs; or events mapped to signed numbers; or a list of events whose inclusion rises. An event with twice the
        number is expected to move twice as far.
    min_events
        A cell that observes fewer of the events, unless it observes all, gets NaN.
    {mask}
    key_added
        Name of the cell column.
    {copy}

    Returns
    -------
    Writes `obs[key_added]` to `splicing`: how far the cell's Psi lies from the average cell's, for an event of
    average size, in the direction of the signs.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=100, n_groups=2, delta_psi=0.4, rng=0)
    >>> sp.tl.differential(mdata, "group")
    >>> sp.tl.score_events(mdata, sp.get.markers(mdata).query("group == '1'"))
    """
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    sizes = _signed(adata, events)
    weight, weighted_psi = weighed(data, sizes.index.to_numpy(), resolve.groups(data, None), mask)
    scores = _fit(weight, weighted_psi, sizes.to_numpy() / sizes.abs().mean())
    scores[weight.getnnz(axis=1) < np.clip(min_events, 1, len(sizes))] = np.nan
    if np.isnan(scores).all():
        raise ValueError(f"No cell observes {min_events} of these events. Give more events, or lower `min_events`.")
    if n_missing := np.isnan(scores).sum():
        logger.info(f"{n_missing:,} cells observe too few of the events, and have no score.")
    adata.obs[key_added] = scores - np.nanmean(scores)
    return data if copy else None


def _signed(adata: AnnData, events: Any) -> pd.Series:
    """Return the signed size of each event, by its position in `var`."""
    if isinstance(events, pd.DataFrame):
        if "highest" in events or not {"event", "delta_psi"} <= set(events):
            raise ValueError("The table has no signed `delta_psi`. Take one group's rows, with `group=` in `results`.")
        if "group" in events and events["group"].nunique() > 1:
            raise ValueError(f"The table has the groups {some(events['group'].unique())}. Keep the rows of one.")
        events = events.groupby("event", sort=False)["delta_psi"].mean()  # Over the levels of `within`
    if not (isinstance(events, Mapping) or (isinstance(events, pd.Series) and events.dtype.kind in "iuf")):
        events = dict.fromkeys([events] if isinstance(events, str) else events, 1)
    sizes = {at: size for name, size in events.items() for at in resolve.events(adata, name)}
    found = pd.Series(sizes, dtype=float)
    found = found[np.isfinite(found) & (found != 0)]
    if found.empty:
        raise ValueError("`events` has no event with a sign, so there is nothing to score. Name at least one.")
    return found


def _fit(weight: sparse.csc_matrix, weighted_psi: sparse.csc_matrix, sizes: np.ndarray) -> np.ndarray:
    """Fit Psi = level + size x score by weighted least squares, and return the scores.

    The levels are fitted too: an event's plain mean would lean towards the cells that express its gene.
    """
    of_event, of_cell = (np.maximum(each, 1e-300) for each in (np.ravel(weight.sum(axis=0)), weight @ sizes**2))
    target = weighted_psi @ sizes - weight @ (sizes * np.ravel(weighted_psi.sum(axis=0)) / of_event)

    def normal_equations(scores: np.ndarray) -> np.ndarray:
        # The ridge fixes the constant that levels and scores could trade.
        return (1 + 1e-6) * of_cell * scores - weight @ (sizes**2 * (weight.T @ scores) / of_event)

    shape = (len(target), len(target))
    return cg(LinearOperator(shape, normal_equations), target, M=sparse.diags(1 / of_cell), atol=1e-9, maxiter=500)[0]
