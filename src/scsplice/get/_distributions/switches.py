"""How modalities differ between groups."""

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice
from scsplice._core.resolve import Data
from scsplice._math.enrichment import enrichment
from scsplice._math.summaries import share
from scsplice.tl._distributions.labels import UNDETERMINED, stored_labels

DETERMINED = keys.MODALITIES[:UNDETERMINED]
VARIABLE = ["bimodal", "multimodal"]


@shared_params
def switches(data: Data, a: str, b: str, *, key: str = "modality") -> pd.DataFrame:
    """Count events by their modality in group `a` (rows) and in group `b` (columns) (Song et al. 2017).

    Switches lie off the diagonal. An event that has no label in either group, or is `undetermined` there, is left out.

    Parameters
    ----------
    {data}
    a, b
        The groups to compare.
    {key}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> sp.get.switches(mdata, "0", "1").shape
    (5, 5)
    """
    labels, codes = stored_labels(data, key), np.arange(len(DETERMINED))
    start, end = ((labels.of(group)[:, None] == codes).astype(np.int64) for group in (a, b))
    return pd.DataFrame(start.T @ end, pd.Index(DETERMINED, name=str(a)), pd.Index(DETERMINED, name=str(b)))


@shared_params
def switch_enrichment(data: Data, a: str, b: str, *, key: str = "modality") -> pd.DataFrame:
    """Test each entry of :func:`switches` for more events than independent labels would give (Song et al. 2017).

    Parameters
    ----------
    {data}
    a, b
        The groups to compare.
    {key}

    Returns
    -------
    A row per entry with events, the most significant first: `modality_a`, `modality_b`, `is_switch`, `n_events`, their
    `share` of the row, `expected`, `fold`, the hypergeometric `pval`, and `pval_adj` (Bonferroni over these rows).

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> enriched = sp.get.switch_enrichment(mdata, "0", "1").query("is_switch and pval_adj < 0.05")
    """
    counts = switches(data, a, b, key=key).to_numpy()
    row, column = np.nonzero(counts)
    n_events, in_row = counts[row, column], counts.sum(axis=1)[row]
    table = pd.DataFrame(
        {
            "modality_a": pd.Categorical.from_codes(row, DETERMINED),
            "modality_b": pd.Categorical.from_codes(column, DETERMINED),
            "is_switch": row != column,
            "n_events": n_events,
            "share": n_events / in_row,
            **enrichment(n_events, counts.sum(axis=0)[column], in_row, counts.sum()),
        }
    )
    return table.sort_values("pval", kind="stable", ignore_index=True)


@shared_params
def switch_summary(data: Data, *, key: str = "modality") -> pd.DataFrame:
    """Sum up :func:`switches` for every pair of groups (Song et al. 2017).

    Parameters
    ----------
    {data}
    {key}

    Returns
    -------
    A row per pair `a`, `b`: `n_events` with a modality in both, `n_switches`, their `share`, and `share_variable`, the
    share of switches that are bimodal or multimodal at either end.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> sp.get.switch_summary(mdata)[["a", "b"]].values.tolist()
    [['0', '1']]
    """
    labels = stored_labels(data, key)
    first, second = np.triu_indices(len(labels.groups), 1)

    def in_both_and_switched(names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        members = [(labels.codes == keys.MODALITIES.index(name)).astype(np.float64) for name in names]
        either = np.sum(members, axis=0)
        both, same = either.T @ either, np.sum([each.T @ each for each in members], axis=0)
        return both[first, second].astype(np.int64), (both - same)[first, second].astype(np.int64)

    n_events, n_switches = in_both_and_switched(list(DETERMINED))
    _, n_unimodal = in_both_and_switched([name for name in DETERMINED if name not in VARIABLE])
    return pd.DataFrame(
        {
            "a": np.take(labels.groups, first),
            "b": np.take(labels.groups, second),
            "n_events": n_events,
            "n_switches": n_switches,
            "share": share(n_switches, n_events),
            "share_variable": share(n_switches - n_unimodal, n_switches),
        }
    )


@shared_params
def modality_overlap(data: Data, modality: str | None = None, *, key: str = "modality") -> pd.DataFrame:
    """Count the events that each combination of groups shares, as in a Venn diagram (Song et al. 2017).

    Parameters
    ----------
    {data}
    modality
        Count the groups in which an event has this modality, among the events whose modality is known in every group.
        By default, count the groups in which it is observed in enough cells for any label.
    {key}

    Returns
    -------
    A row per combination, the largest first, with `n_events` and their `share`. The index has a boolean level for
    each group.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> list(sp.get.modality_overlap(mdata, "bimodal").index.names)
    ['0', '1']
    """
    labels = stored_labels(data, key)
    members = labels.codes >= 0
    if modality is not None:
        check_choice("modality", modality, DETERMINED)
        known = (members & (labels.codes != UNDETERMINED)).all(axis=1)
        members = labels.codes[known] == DETERMINED.index(modality)
    combinations, counts = np.unique(members[members.any(axis=1)], axis=0, return_counts=True)
    index = pd.MultiIndex.from_arrays(list(combinations.T), names=labels.groups)
    table = pd.DataFrame({"n_events": counts, "share": counts / counts.sum()}, index=index)
    return table.sort_values("n_events", ascending=False, kind="stable")
