"""The events that set each group apart."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_range
from scsplice._core.resolve import Data
from scsplice._events.loci import loci_of
from scsplice._math.margins import margins
from scsplice.get._results import finished, with_descriptions


@shared_params
def markers(
    data: Data, key: str = "differential", *, n: int = 10, min_delta: float = 0.1, fdr: float = 0.05
) -> pd.DataFrame:
    """Return the events that set each group apart, best first within each group, and one to a locus.

    A marker is a hit of the group whose Psi also lies beyond that of the other groups, on either side. Among three or
    more groups an event marks one side only. A group that nothing sets apart has no row.

    Parameters
    ----------
    {data}
    key
        Key of a result of :func:`scsplice.tl.differential`. One with `within` gives markers for each level.
    n
        Most markers of a group.
    min_delta
        Smallest change from the reference. The `margin` must be half of this.
    fdr
        Largest adjusted p-value.

    Returns
    -------
    The rows that :func:`results` has for these groups and events. `margin` is the distance in Psi to the nearest other
    tested group or to the reference; one group in ten is passed over, since related ones share markers. `score` is
    the geometric mean of the margin and of the smallest change that the 95% interval allows, times the share of the
    other groups in which the event was tested.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=150, n_genes=60, n_groups=3, delta_psi=0.4, rng=0)
    >>> sp.tl.differential(mdata, "group")
    >>> table = sp.get.markers(mdata, n=3)[["group", "label", "delta_psi", "margin"]]
    """
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"`n` must be a whole number of 1 or more, not {n!r}.")
    check_range("min_delta", min_delta, 0, 1)
    check_range("fdr", fdr, 0, 1)
    adata, record = resolve.splicing(data), store.find(data, key, tool="differential")
    stored = store.tables(adata, key)
    tables = {name: stored[name] for name in stored if name is not None}
    margin, score = _scores(list(tables.values()), record.params.get("reference") is not None, min_delta, fdr)

    loci, parts = pd.Series(loci_of(adata.var), adata.var_names), []
    for at, table in enumerate(tables.values()):
        chosen = np.flatnonzero(np.isfinite(score[:, at]))
        rows = table.iloc[chosen].assign(margin=margin[chosen, at], score=score[chosen, at])
        rows.insert(0, "group", pd.Categorical.from_codes(np.full(len(rows), at), list(tables)))
        rows = rows.sort_values("score", ascending=False, kind="stable")
        scopes = rows.filter(["group", "within"]).assign(locus=loci[rows.index].to_numpy())
        parts.append(rows[~scopes.duplicated().to_numpy()])
    rows = pd.concat(parts)
    scopes = [name for name in ("within", "group") if name in rows]
    table = with_descriptions(adata, rows.groupby(scopes, observed=True).head(n), record._replace(rank_by=["-score"]))
    return finished(data, key, record, table.sort_values(scopes, kind="stable", ignore_index=True))


def two_groups(adata: AnnData, key: str) -> list[str]:
    """Return the groups that have results of their own, if `key` is a `differential` of just two sides."""
    record = store.tests(adata).get(key)
    if record is None or record.tool != "differential":
        return []
    names = [name for name in store.tables(adata, key) if name is not None]
    return names if len(names) + (record.params.get("reference") is not None) <= 2 else []


def _scores(
    tables: list[pd.DataFrame], has_reference: bool, min_delta: float, fdr: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows x groups margins and scores. The score is NaN where the row is no marker."""

    def of_groups(field: str) -> np.ndarray:
        if field not in tables[0]:
            raise ValueError("An earlier scsplice stored this result without each group's Psi. Run the test again.")
        return np.column_stack([table[field].to_numpy(float) for table in tables])

    delta, adjusted = of_groups("delta_psi"), of_groups("pval_adj")
    psi, direction = np.where(np.isnan(adjusted), np.nan, of_groups("psi")), np.sign(delta)
    margin = np.fmin(margins(psi, direction), np.abs(delta))
    # What is untested in other groups may be the same there.
    n_rivals = np.isfinite(psi).sum(axis=1, keepdims=True) - 1 + has_reference
    n_others = len(tables) - 1 + has_reference
    known = n_rivals / n_others if n_others else 1
    surest = np.maximum(np.minimum(direction * of_groups("delta_low"), direction * of_groups("delta_high")), 0)
    is_marker = (adjusted < fdr) & (np.abs(delta) >= min_delta) & (margin >= min_delta / 2) & (known > 0)
    score = np.where(is_marker, known * np.sqrt(np.abs(margin) * surest), -1)
    if len(tables) > 2 and not has_reference:
        # One group that stands out moves everyone else's "rest" the other way.
        is_marker &= direction == np.take_along_axis(direction, score.argmax(axis=1, keepdims=True), axis=1)
    return margin, np.where(is_marker, score, np.nan)
