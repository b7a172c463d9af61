"""Single cells against bulk samples of the same groups."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scsplice._core import pairs, resolve
from scsplice._core.block import Block
from scsplice._core.checks import as_psi, check_unique
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import logger, some
from scsplice._core.names import is_in
from scsplice._core.resolve import Data
from scsplice._math.summaries import share


@shared_params
def compare_bulk(
    data: Data,
    bulk: pd.DataFrame,
    groupby: str | None = None,
    *,
    samples: Mapping[str, object] | pd.Series | None = None,
    min_cells: int = 10,
    mask: str | None = None,
    key_added: str = "compare_bulk",
    copy: bool = False,
) -> Data | None:
    """Measure how far single cells lie from the Psi of bulk samples (Song et al. 2017).

    Psi is taken at face value: where few molecules are captured, cells lie far from bulk by chance alone.

    Parameters
    ----------
    {data}
    bulk
        Samples x events Psi, NaN where missing. Events are matched by name.
    {groupby}
    samples
        The group of each sample to use. By default, samples must be named as their groups.
    {min_cells}
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, and an events x samples matrix in `varm` for each field. :func:`scsplice.get.results`
    gives a row per event and `sample`, with `group`, `difference` (the mean over observed cells of the absolute
    difference from bulk), `psi` (their mean), `bulk_psi` and `n_cells`.

    Examples
    --------
    >>> mdata = sp.io.from_psi(pd.DataFrame({"exon": [0.0, 1.0]}))
    >>> sp.tl.compare_bulk(mdata, pd.DataFrame({"exon": [0.5]}), min_cells=2)
    >>> sp.get.results(mdata, "compare_bulk")["difference"].tolist()
    [0.5]
    """
    data = resolve.writable(data, copy)
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    if not isinstance(bulk, pd.DataFrame):
        raise ValueError("`bulk` must be a DataFrame of samples x events, since events are matched by name.")
    bulk = bulk.rename(index=str, columns=str)
    check_unique(bulk.index, "sample", "`bulk`")
    check_unique(bulk.columns, "event", "`bulk`")
    events = np.flatnonzero(is_in(adata.var_names, bulk.columns))
    if not len(events):
        raise ValueError(
            f"`bulk` shares no event with the data: its columns are {some(bulk.columns, 3)}, against "
            f"{some(adata.var_names, 3)}. Give samples in rows and events in columns, under the same ids."
        )
    group_of = _sample_groups(bulk.index, groups.names, groupby, samples)
    expected = np.full((adata.n_vars, len(group_of)), np.nan)
    expected[events] = as_psi(bulk.loc[list(group_of), adata.var_names[events]], "`bulk`").T
    codes = [groups.position(group) for group in group_of.values()]

    def kernel(block: Block) -> np.ndarray:
        totals = np.empty((len(block.events), len(codes), 3))
        for code in set(codes):
            own = block.select(groups.codes[block.cells] == code)
            for sample in np.flatnonzero(np.equal(codes, code)):
                apart = np.abs(own.psi - own.per_entry(expected[own.events, sample]))
                totals[:, sample].T[:] = np.diff(own.indptr), own.per_event(own.psi), own.per_event(apart)
        return totals

    n_cells, psi, apart = Observations(adata, mask=mask, events=events).map(kernel, "Bulk").transpose(2, 0, 1)
    pairs.write(
        data,
        key_added,
        tool="compare_bulk",
        params={"groupby": groupby, "min_cells": min_cells, "mask": mask},
        rank_by=["-difference"],
        events=events,
        partners={"sample": list(group_of), "group": list(group_of.values())},
        fields={
            "difference": np.where(n_cells >= min_cells, share(apart, n_cells), np.nan),
            "psi": share(psi, n_cells),
            "bulk_psi": expected[events],
            "n_cells": n_cells.astype(np.int32),
        },
    )
    logger.info(f"Compared {len(events):,} of {adata.n_vars:,} events with {len(codes):,} bulk samples.")
    return data if copy else None


def _sample_groups(
    names: pd.Index, groups: list[str], groupby: str | None, samples: Mapping[str, object] | pd.Series | None
) -> dict[str, str]:
    if samples is None:
        if groupby is not None and len(odd := names.difference(groups)):
            raise ValueError(f"The bulk samples {some(odd)} are not named as groups. Give their groups in `samples`.")
        return {name: groups[0] if groupby is None else name for name in names}
    group_of = {str(name): str(group) for name, group in samples.items()}
    if not group_of or not set(group_of) <= set(names):
        raise ValueError(f"`samples` must map rows of `bulk` ({some(names)}) to groups, but has {some(group_of)}.")
    return group_of
