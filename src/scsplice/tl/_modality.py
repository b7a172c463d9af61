"""The shape of each event's distribution over cells."""

from typing import Literal

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.block import Block
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_choice
from scsplice._core.resolve import Data, Groups
from scsplice._math import anchor, quartiles
from scsplice._math.summaries import summarise

Fields = dict[str, np.ndarray]


@shared_params
def modality(
    data: Data,
    groupby: str | None = None,
    *,
    method: Literal["molecules", "anchor", "quartiles"],
    min_cells: int = 10,
    threshold: float = 10.0,
    mask: str | None = None,
    key_added: str = "modality",
    copy: bool = False,
) -> Data | None:
    """Label each event's distribution of Psi in each group.

    Parameters
    ----------
    {data}
    {groupby}
    """
    check_choice("method", method, ("anchor", "quartiles"))
    data = resolve.writable(data, copy)
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    observations = Observations(adata, mask=mask)
    params = {"groupby": groupby, "method": method, "min_cells": min_cells, "mask": mask}
    if method == "anchor":
        labels, n_cells, fields = _by_anchor(observations, groups, threshold)
        params["threshold"] = threshold
    else:
        labels, n_cells, fields = _by_quartiles(observations, groups)

    enough = n_cells >= max(min_cells, 1)
    fields = {name: np.where(enough, values, np.nan) for name, values in fields.items()}
    by_group = store.split_groups(groups.names, modality=np.where(enough, labels, -1), n_cells=n_cells, **fields)
    for columns in by_group.values():
        columns["modality"] = pd.Categorical.from_codes(columns["modality"], keys.MODALITIES)
    rank_by = ["-p_bimodal", "-n_cells"] if method == "molecules" else ["-n_cells"]
    store.write(adata, key_added, tool="modality", params=params, rank_by=rank_by, by_group=by_group)
    return data if copy else None


def _by_anchor(observations: Observations, groups: Groups, threshold: float) -> tuple[np.ndarray, np.ndarray, Fields]:
    n_cells, factors = observations.map(
        lambda block: anchor.log_bayes_factors(block, groups.codes, len(groups.names)), "Modality"
    )
    fields = {f"lnK_{family}": factors[..., at] for at, family in enumerate(anchor.FAMILIES)}
    return anchor.label(factors, threshold), n_cells, fields


def _by_quartiles(observations: Observations, groups: Groups) -> tuple[np.ndarray, np.ndarray, Fields]:
    def kernel(block: Block) -> tuple[np.ndarray, ...]:
        arguments = (block, groups.codes, len(groups.names))
        return summarise(*arguments).n_cells, *quartiles.quartiles(*arguments)

    n_cells, q1, q3 = observations.map(kernel, "Modality")
    return quartiles.label(q1, q3), n_cells, {"q1": q1, "q3": q3}
