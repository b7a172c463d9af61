"""Whether a filter selects the events that a test finds."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from scsplice._core import keys, resolve, store
from scsplice._core.criteria import is_common
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import some, warn
from scsplice._core.resolve import Data, Groups
from scsplice._math import fdr
from scsplice._math.enrichment import enrichment
from scsplice._math.summaries import group_sizes, share, summarise


@shared_params
def evaluate_filter(
    data: Data,
    key: str | None = None,
    *,
    mask: str | Iterable[str] = keys.RELIABLE,
    groupby: str | None = None,
    min_share: float = 0.5,
    thresholds: ArrayLike | None = None,
    field: str = "pval",
) -> pd.DataFrame:
    """Score a filter by how well its events agree with a test's hits (Buen Abad Najar et al. 2020, Figure 4).

    Run the test without a mask. Its hits stand in for the truth, so the scores also reward a filter for keeping
    the events where the test has most power.

    Parameters
    ----------
    {data}
    key
        The stored result of a test. By default `differential` or, without it, the first test that is stored.
        Only its tested events count.
    mask
        The filter's layer, or several to compare.
    groupby
        Cell column with groups, in each of which an event must then pass. By default all cells are pooled.
    min_share
        Share of the cells in which an event must pass the filter to be selected.
    thresholds
        An event is a hit when its p-value is at most the threshold. By default the paper's: from 0.1 down to
        1e-5, or to 1e-4 for `autocorrelation`.
    field
        The result's column of p-values.

    Returns
    -------
    A row per `mask` and `threshold`, with:

    `n_tested`, `n_significant`, `n_selected`, `n_both`
        Numbers of events.
    `enrichment`, `pval`, `pval_adj`
        Fold enrichment of hits among the selected events, its hypergeometric p-value, and the Benjamini-Hochberg
        adjustment over one filter's thresholds.
    `precision`, `recall`, `specificity`, `accuracy`, `f1`
        The selection as a prediction of the hits; NaN where a score has no denominator.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.3, rng=0)
    >>> sp.tl.filter_reads(mdata)
    >>> sp.tl.differential(mdata, "group")
    >>> sp.tl.evaluate_filter(mdata, mask="enough_reads", thresholds=[0.05, 0.01]).shape
    (2, 14)
    """
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    key = key or store.main_test(adata)
    record = store.find(data, key, with_cells=True)
    overall = store.tables(adata, key).get(None, pd.DataFrame())
    if "within" in overall:
        raise ValueError(f"The result {key!r} has several rows for each event. Run the test without `within`.")
    if field not in overall:
        raise ValueError(
            f"The result {key!r} has no {field!r} for each event, but {some(overall.columns, 10)}. "
            "Give the `key` of a test such as `sp.tl.differential`, and one of its columns as `field`."
        )
    tested = np.flatnonzero(overall[field].notna())
    if not len(tested):
        raise ValueError(f"The result {key!r} tested no event. Run `sp.tl.{record.tool}` with a lower `min_cells`.")
    if thresholds is None:
        thresholds = np.logspace(-1, -4, 301) if record.tool == "autocorrelation" else np.logspace(-1, -5, 81)
    cuts = np.asarray(thresholds, dtype=float).ravel()
    if not len(cuts) or not ((cuts > 0) & (cuts <= 1)).all():
        raise ValueError(f"`thresholds` must be p-values above 0 and up to 1, not {some(cuts)}.")
    masks = [mask] if isinstance(mask, str) else list(mask)
    if not masks:
        raise ValueError("`mask` is empty. Name the layer of at least one filter.")
    if record.params.get("mask") is not None:
        warn(f"{key!r} was computed with a mask, which favours that filter. Run `sp.tl.{record.tool}` without one.")

    pvals = overall[field].to_numpy()[tested]
    tables = [_scores(name, pvals, _selected(adata, name, groups, min_share)[tested], cuts) for name in masks]
    return pd.concat(tables, ignore_index=True)


def _selected(adata: AnnData, mask: str, groups: Groups, min_share: float) -> np.ndarray:
    n_groups = len(groups.names)
    n_passing = Observations(adata, mask=mask).map(
        lambda block: summarise(block, groups.codes, n_groups).n_cells, "Selection"
    )
    return (is_common(n_passing, group_sizes(groups.codes, n_groups), min_share) & (n_passing > 0)).all(axis=1)


def _scores(mask: str, pvals: np.ndarray, selected: np.ndarray, thresholds: np.ndarray) -> pd.DataFrame:
    n_tested, n_selected = len(pvals), int(selected.sum())
    if not n_selected:
        warn(f"The filter {mask!r} selects none of the {n_tested:,} tested events. Lower `min_share`.")
    n_hits, n_both = (np.searchsorted(np.sort(each), thresholds, side="right") for each in (pvals, pvals[selected]))
    n_neither = n_tested - n_hits - n_selected + n_both
    enriched = enrichment(n_both, n_selected, n_hits, n_tested)
    return pd.DataFrame(
        {
            "mask": mask,
            "threshold": thresholds,
            "n_tested": n_tested,
            "n_significant": n_hits,
            "n_selected": n_selected,
            "n_both": n_both,
            "enrichment": enriched["fold"],
            "pval": enriched["pval"],
            "pval_adj": fdr.adjust(enriched["pval"]),
            "precision": share(n_both, n_selected),
            "recall": share(n_both, n_hits),
            "specificity": share(n_neither, n_tested - n_hits),
            "accuracy": (n_both + n_neither) / n_tested,
            "f1": share(2 * n_both, n_selected + n_hits),
        }
    )
