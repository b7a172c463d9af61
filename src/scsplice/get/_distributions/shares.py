"""Counts and shares of events: by voyage, by expression, and by distance from bulk."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.genes import match_genes
from scsplice._core.messages import check_range
from scsplice._core.resolve import Data
from scsplice._math.summaries import share
from scsplice.get._results import results
from scsplice.get._voyages import DIRECTIONS, TOWARDS, large, voyages
from scsplice.tl._distributions.labels import stored_labels
from scsplice.tl._expression.values import log2_tpm


@shared_params
def voyage_counts(data: Data, a: str, b: str, *, min_magnitude: float = 0.2, key: str = "waypoints") -> pd.DataFrame:
    """Count the :func:`voyages` in each direction, and the large ones among them (Song et al. 2017).

    Parameters
    ----------
    {data}
    a, b
        The groups where the voyages start and end.
    min_magnitude
        Shortest voyage that is large.
    {key}

    Returns
    -------
    A row per `direction`: the modality that it points `towards`, `n_events`, `n_large`, and its `share` of all the
    large voyages.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.waypoints(mdata, "group")
    >>> sp.get.voyage_counts(mdata, "0", "1")["towards"].tolist()
    ['bimodal', 'excluded', 'included', 'middle']
    """
    check_range("min_magnitude", min_magnitude)
    moves = voyages(data, a, b, key=key)
    n_events, n_large = (
        each["direction"].value_counts(sort=False).to_numpy() for each in (moves, large(moves, min_magnitude))
    )
    table = pd.DataFrame({"direction": DIRECTIONS, "towards": [TOWARDS[direction] for direction in DIRECTIONS]})
    return table.assign(n_events=n_events, n_large=n_large, share=share(n_large, n_large.sum()))


@shared_params
def modality_by_expression(
    data: Data, bins: int | Sequence[float] = 5, *, layer: str | None = None, key: str = "modality"
) -> pd.DataFrame:
    """Give the share of each modality at each level of expression (Song et al. 2017).

    An event's level in a group is its gene's mean log2(TPM + 1) over that group's cells. Bimodality that fades as
    expression rises is a sign of sampling noise.

    Parameters
    ----------
    data
        The MuData, with `rna`.
    bins
        The number of bins, which then hold equal numbers of labels and are the same for all groups; or their edges.
    layer
        Layer of `rna` with TPM. By default `layers["tpm"]`, and `X` where there is no such layer.
    {key}

    Returns
    -------
    A row per `group`, `expression` (an interval) and `modality`, with `n_events` and their `share` of the bin.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> sp.get.modality_by_expression(mdata, 3).shape
    (30, 5)
    """
    labels, (logged, measured) = stored_labels(data, key, with_cells=True), log2_tpm(data, layer)
    genes = match_genes(resolve.splicing(data).var, resolve.modality(data, keys.RNA).var)
    members = (labels.cells(data)[:, None] == np.arange(len(labels.groups))) & measured[:, None]
    level = share(logged.T @ members.astype(np.float64), members.sum(axis=0))[genes]
    event, group = np.nonzero((labels.codes >= 0) & (genes >= 0)[:, None] & np.isfinite(level))
    values = level[event, group]
    if len(np.unique(values)) < 2:
        raise ValueError(f"The labelled events of {key!r} have fewer than two levels of expression. Give more events.")
    binned = (
        pd.qcut(values, bins, duplicates="drop") if np.isscalar(bins) else pd.cut(values, bins, include_lowest=True)
    )
    events = pd.DataFrame(
        {
            "group": pd.Categorical.from_codes(group, labels.groups),
            "expression": binned,
            "modality": pd.Categorical.from_codes(labels.codes[event, group], labels.modalities()),
        }
    )
    table = events.groupby(list(events), observed=False).size().reset_index(name="n_events")
    in_bin = table.groupby(["group", "expression"], observed=False)["n_events"].transform("sum")
    return table.assign(share=table["n_events"] / in_bin)


@shared_params
def bulk_agreement(
    data: Data, *, threshold: float = 0.1, key: str = "compare_bulk", modality_key: str = "modality"
) -> pd.DataFrame:
    """Give each modality's share of events whose cells lie far from bulk (Song et al. 2017).

    Parameters
    ----------
    {data}
    threshold
        An event is flagged where its `difference` from :func:`scsplice.tl.compare_bulk` is above this.
    {key}
    modality_key
        Key of the labels, which must be of the same groups.

    Returns
    -------
    A row per `group`, `sample` and `modality`: `n_events`, `n_flagged` and their `share`.

    Examples
    --------
    >>> mdata = sp.io.from_psi(pd.DataFrame({"exon": [0.0, 1.0] * 10}))
    >>> sp.tl.modality(mdata, method="anchor")
    >>> sp.tl.compare_bulk(mdata, pd.DataFrame({"exon": [0.5]}))
    >>> sp.get.bulk_agreement(mdata)[["modality", "share"]].values.tolist()
    [['bimodal', 1.0]]
    """
    check_range("threshold", threshold, 0, 1)
    adata, labels = resolve.splicing(data), stored_labels(data, modality_key, with_cells=True)
    groupby = store.find(data, key, tool="compare_bulk", with_cells=True).params["groupby"]
    if not np.array_equal(resolve.groups(data, groupby).codes, resolve.groups(data, labels.params["groupby"]).codes):
        raise ValueError(f"{key!r} and {modality_key!r} are of different groups. Run both with the same `groupby`.")
    rows = results(data, key).dropna(subset="difference")
    codes = np.full(len(rows), -1)
    for group, own in rows.groupby("group", observed=True).indices.items():
        codes[own] = labels.of(group)[adata.var_names.get_indexer(rows["event"].iloc[own])]
    rows = rows.assign(
        modality=pd.Categorical.from_codes(codes, labels.modalities()), flagged=rows["difference"].round(12) > threshold
    )
    flags = rows.groupby(["group", "sample", "modality"], observed=True)["flagged"]
    return flags.agg(n_events="size", n_flagged="sum", share="mean").reset_index()
