"""Whether binary Psi follows transcriptional bursts or coverage."""

import numpy as np
import pandas as pd

from scsplice._core import resolve
from scsplice._core.criteria import binary_limits, is_intermediate
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.genes import match_genes
from scsplice._core.messages import check_range, some
from scsplice._core.resolve import Data
from scsplice._math.burst_regression import MIN_EVENTS, r_squared_by_model
from scsplice._math.summaries import summarise
from scsplice.pp._gene_molecules import gene_molecules

_LOWEST_SHARE = 0.001  # The logit of 0 or 1 is infinite.
_COLUMNS = ["binary_share", "size", "frequency", "mean_reads"]


@shared_params
def burst_regression(
    data: Data | pd.DataFrame,
    kinetics: pd.DataFrame | None = None,
    *,
    groupby: str | None = None,
    group: str | None = None,
    intermediate: float = 0.2,
    tolerance: float = 0,
    trim: float = 0,
) -> pd.DataFrame:
    """Ask whether burst kinetics or reads explain an event's binary share (Buen Abad Najar et al. 2020).

    The logit of the binary share is regressed on log(1 + x) of the gene's burst size and frequency, and of the
    event's mean reads. Events with a share outside (0.001, 0.999), or without kinetics, are left out.

    Parameters
    ----------
    data
        The MuData or its `splicing`. Or, in place of both `data` and `kinetics`, a table with a row per event and
        the columns `binary_share`, `size`, `frequency` and `mean_reads`, none of them transformed.
    kinetics
        Table indexed by gene id or name, with `size` and `frequency`, or with `k_on`, `k_off` and `k_syn`.
        Several rows of one gene, such as its two alleles, are averaged.
    groupby, group
        Cell column, and the group in it whose cells the kinetics describe. By default all cells are used.
    intermediate
        Use only events whose mean Psi lies between this and 1 minus this.
    tolerance
        How far from 0 or 1 a binary observation may be. The paper's code has 0.05.
    trim
        Share of the events to drop at each end of their genes' mean Census count. The paper's code has 0.05.

    Returns
    -------
    A row for each of five models, with `model`, `r_squared` (in sample) and `n_events`. In a model's name, ``*``
    stands for the predictors and their pairwise products.

    Examples
    --------
    >>> values = np.random.default_rng(0).uniform(0.1, 0.9, (50, 4))
    >>> events = pd.DataFrame(values, columns=["binary_share", "size", "frequency", "mean_reads"])
    >>> sp.tl.burst_regression(events)["model"].tolist()
    ['size', 'frequency', 'size * frequency', 'reads', 'size * frequency * reads']
    """
    if isinstance(data, pd.DataFrame) != (kinetics is None):
        raise ValueError(f"Give the data with a table of `kinetics`, or one table alone with {some(_COLUMNS)}.")
    if kinetics is None:
        events = _numbers(data, _COLUMNS, "The table")
        if (events["binary_share"] > 1).any():
            raise ValueError("`binary_share` must lie between 0 and 1. Give shares, not percentages or logits.")
    else:
        events = _describe_events(data, resolve.cells_of_group(data, groupby, group), intermediate, tolerance, trim)
        events = events.join(_kinetics_of_events(resolve.splicing(data).var, kinetics))
    events = events[events["binary_share"].between(_LOWEST_SHARE, 1 - _LOWEST_SHARE, inclusive="neither")].dropna()
    if len(events) < MIN_EVENTS:
        raise ValueError(
            f"Only {len(events)} events are intermediate, partly binary and have kinetics, but the regression needs "
            f"{MIN_EVENTS}. Give kinetics for more genes, or lower `intermediate`."
        )
    fits = r_squared_by_model(*events[_COLUMNS].to_numpy().T)
    return pd.DataFrame({"model": list(fits), "r_squared": list(fits.values()), "n_events": len(events)})


def _describe_events(data: Data, cells: np.ndarray, intermediate: float, tolerance: float, trim: float) -> pd.DataFrame:
    """Return the binary share and mean reads of the chosen events, indexed by their position in `var`."""
    check_range("trim", trim, 0, 0.49)
    adata, limits, codes = resolve.splicing(data), binary_limits(tolerance), np.where(cells, 0, -1).astype(np.int32)
    observations = Observations(adata)
    resolve.require_counts(adata, "The burst regression")
    summary = observations.map(lambda block: summarise(block, codes, 1, *limits), "Binary share")
    chosen = is_intermediate(summary.mean(summary.psi_sum)[:, 0], intermediate)
    if trim:
        expression = pd.Series(gene_molecules(data, adata.var).mean(cells))
        chosen &= expression.between(*expression[chosen].quantile([trim, 1 - trim])).to_numpy()
    binary = summary.mean(summary.n_low + summary.n_high)
    return pd.DataFrame({"binary_share": binary[:, 0], "mean_reads": summary.reads[:, 0] / cells.sum()})[chosen]


def _kinetics_of_events(var: pd.DataFrame, kinetics: pd.DataFrame) -> pd.DataFrame:
    """Return the burst size and frequency of each event's gene, indexed by the event's position."""
    if {"k_on", "k_off", "k_syn"} <= set(kinetics) and not {"size", "frequency"} <= set(kinetics):
        rates = _numbers(kinetics, ["k_on", "k_off", "k_syn"], "`kinetics`")
        kinetics = pd.DataFrame({"size": rates["k_syn"] / rates["k_off"], "frequency": rates["k_on"]})
    per_gene = _numbers(kinetics, ["size", "frequency"], "`kinetics`").groupby(level=0).mean()
    try:
        positions = match_genes(var, per_gene[[]], "the burst kinetics")
    except ValueError as error:
        raise ValueError(
            f"Few or none of the events' genes are in `kinetics`, which has {some(per_gene.index, 3)}. Index it by "
            "the ids or names in `var['gene_id']` or `var['gene_name']`, or pass only the events that it covers."
        ) from error
    return per_gene.reset_index(drop=True).reindex(positions).reset_index(drop=True)


def _numbers(table: pd.DataFrame, columns: list[str], source: str) -> pd.DataFrame:
    if absent := [name for name in columns if name not in table]:
        raise KeyError(f"{source} needs the columns {some(absent)}, but has {some(table.columns, 10)}.")
    if text := [name for name in columns if not pd.api.types.is_numeric_dtype(table[name])]:
        raise ValueError(f"{source} has text in {some(text)}. Give numbers, with NaN where they are missing.")
    values = table[columns].astype(float)
    if ((values < 0) | np.isinf(values)).any(axis=None):
        raise ValueError(f"{source} has negative or infinite values. Give plain values, not logs or logits.")
    return values
