"""Annotated matrices, and changes of protein properties, as tables."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice._math.features.mahalanobis import mahalanobis
from scsplice.get._results import results
from scsplice.pp._features.fields import stored_matrix


@shared_params
def features(data: Data, key: str, *, events: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Return a feature that has a row of values per event, with named columns and NaN where it is missing.

    Parameters
    ----------
    {data}
    key
        A matrix such as ``"kmers"``, ``"motifs"``, ``"conservation_profile"`` or ``"overlap_names"``.
    {events}

    Returns
    -------
    A row per event. The columns are (side, item) pairs, or the names of a BED file. A profile's items are positions:
    -1 is the last base before the exon, and 1 the first after it.

    Examples
    --------
    >>> counts = sp.get.features(mdata, "kmers")["downstream", "TGCATG"]
    """
    adata = resolve.modality(data, keys.SPLICING)
    matrix, rows = stored_matrix(adata, key), resolve.events(adata, events)
    values = matrix.values[rows].astype(np.float32)
    values = values.toarray() if matrix.known else values
    for side, known in matrix.known.items():
        values[np.ix_(~known[rows], matrix.columns["side"].isin([side]))] = np.nan
    columns = pd.Index(matrix.columns["item"]) if None in matrix.known else pd.MultiIndex.from_frame(matrix.columns)
    return pd.DataFrame(values, adata.var_names[rows], columns, copy=False)


@shared_params
def property_shifts(data: Data, key: str, a: str, b: str, *, threshold: float = 3.0) -> pd.DataFrame:
    """Find the events whose weighted property in two groups lies far from that of the others (Song et al. 2017).

    The Mahalanobis distance is no test, and it is also large for an extreme value that is the same in both groups:
    read it together with `delta`.

    Parameters
    ----------
    {data}
    key
        Key of a result of :func:`scsplice.tl.weighted_property`, by default the property's name.
    a, b
        The groups to compare.
    threshold
        Distance above which an event is an outlier.

    Returns
    -------
    A row per event with a value in both groups, the farthest first: `value_a`, `value_b`, `delta` (`b` minus `a`),
    `distance`, `outlier`, and the event's gene and coordinates.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> mdata["splicing"].var[["charge_inclusion", "charge_exclusion"]] = 5.0, -1.0
    >>> sp.tl.weighted_property(mdata, "charge", "group")
    >>> outliers = sp.get.property_shifts(mdata, "charge", "0", "1").query("outlier")
    """
    store.find(data, key, tool="weighted_property")
    first, second = (results(data, key, group=group).set_index("event") for group in (a, b))
    table = pd.DataFrame({"value_a": first["value"], "value_b": second["value"]}).dropna()
    if len(table) < 3:
        raise ValueError(
            f"Only {len(table)} events have {key!r} in both groups, but a distance needs at least 3. "
            "An event needs both proteins, and `min_cells` observed cells in each group."
        )
    distance = mahalanobis(table.to_numpy())
    table = table.assign(delta=table["value_b"] - table["value_a"], distance=distance, outlier=distance > threshold)
    table = table.join(first.filter(keys.EVENT_DESCRIPTION)).rename_axis("event").reset_index()
    return table.sort_values("distance", ascending=False, kind="stable", ignore_index=True)
