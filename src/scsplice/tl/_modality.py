"""The shape of each event's distribution over cells."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.block import Block
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations, junctions_per_isoform, shares_seen_twice
from scsplice._core.messages import check_choice
from scsplice._core.resolve import Data, Groups
from scsplice._events.retention import by_kind, is_intron
from scsplice._math import anchor, quartiles
from scsplice._math.molecules import intervals, shapes, weights
from scsplice._math.molecules.technical import Technical
from scsplice._math.summaries import summarise
from scsplice._model.retention import is_own_scatter
from scsplice._model.technical import retention_model, technical_model

Fields = dict[str, np.ndarray]


@converts_once
@shared_params
def modality(
    data: Data,
    groupby: str | None = None,
    *,
    method: Literal["molecules", "anchor", "quartiles"] = "molecules",
    min_cells: int = 10,
    threshold: float = 10.0,
    mask: str | None = None,
    key_added: str = "modality",
    copy: bool = False,
) -> Data | None:
    """Label each event's distribution of Psi over the cells of each group.

    Parameters
    ----------
    {data}
    {groupby}
    method
        ``"molecules"`` asks which distribution of true Psi would, through the capture of a few molecules, give
        the reads seen. It says `bimodal` at a posterior of 0.8, rules that out at 0.2, and says `undetermined`
        in between. ``"anchor"`` (Song et al. 2017) and ``"quartiles"`` (Buen Abad Najar et al. 2020) need no
        counts, but take observed Psi at face value, so they call low coverage bimodal.
    {min_cells}
    threshold
        For anchor: the natural log of the Bayes factor that a label needs. Below it an event is `multimodal`,
        which there means too little evidence. 10 is anchor's; the paper's text gives 3.466.
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `modality` and `n_cells` per group. The molecule model adds `p_bimodal`, and the
    mean `psi` with its 95% interval `psi_low` to `psi_high`; anchor adds its log Bayes factors `lnK_*`; the
    quartile rule adds `q1` and `q3`. Read it with :func:`scsplice.get.results`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.tl.modality(mdata)
    >>> counts = sp.get.results(mdata, "modality")["modality"].value_counts()
    """
    check_choice("method", method, ("molecules", "anchor", "quartiles"))
    data = resolve.writable(data, copy)
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    observations = Observations(adata, mask=mask, cells=groups.codes >= 0)
    params: dict[str, object] = {"groupby": groupby, "method": method, "min_cells": min_cells, "mask": mask}
    if method == "molecules":
        labels, n_cells, fields = _by_kind(data, groups, mask)
    elif method == "anchor":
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
    store.write(data, key_added, tool="modality", params=params, rank_by=rank_by, by_group=by_group)
    return data if copy else None


def _by_kind(data: Data, groups: Groups, mask: str | None) -> tuple[np.ndarray, np.ndarray, Fields]:
    """Judge exons and retained introns apart, and withhold an intron's label where pre-mRNA may explain its spread."""
    adata = resolve.splicing(data)
    resolve.require_counts(
        adata, "`method='molecules'`", "`method='anchor'` and `method='quartiles'` work on Psi alone."
    )
    kinds = by_kind(adata)
    found = [
        _by_molecules(adata, Observations(adata, mask=mask, cells=groups.codes >= 0, events=own), groups, fit(data))
        for own, fit in zip(kinds, (technical_model, retention_model), strict=False)
    ]
    order = np.argsort(np.concatenate(kinds))
    labels, n_cells = (np.concatenate([each[at] for each in found])[order] for at in (0, 1))
    fields = {name: np.concatenate([each[2][name] for each in found])[order] for name in found[0][2]}
    is_spread = np.isin(labels, [keys.MODALITIES.index(name) for name in ("bimodal", "multimodal", "undetermined")])
    if (asked := is_spread & is_intron(adata.var)[:, None] & (n_cells > 0)).any():
        is_withheld = asked & ~is_own_scatter(data, groups, mask, asked)
        labels[is_withheld], fields["p_bimodal"][is_withheld] = keys.MODALITIES.index("undetermined"), np.nan
    return labels, n_cells, fields


def _by_molecules(
    adata: AnnData, observations: Observations, groups: Groups, technical: Technical
) -> tuple[np.ndarray, np.ndarray, Fields]:
    codes, n_groups = groups.codes, len(groups.names)
    judge = shapes.Judge(technical, shapes.kinds_of(*junctions_per_isoform(adata), shares_seen_twice(adata)))
    kappa = technical.kappa()

    def kernel(whole: Block, unmasked: np.ndarray) -> tuple[np.ndarray, ...]:
        block = whole.select(unmasked) if len(unmasked) else whole
        means = weights.levels(block, weights.weigh(block, kappa, codes, n_groups), codes, n_groups)
        interval = intervals.of_mean(means, technical.isoform_bias)
        return means.n_cells, means.psi, *interval, judge.masses(whole, unmasked, codes, n_groups)

    n_cells, psi, low, high, masses = observations.map(kernel, "Modality", flagged=True)
    probabilities = shapes.posterior(masses)
    fields = {"p_bimodal": probabilities[..., shapes.BIMODAL], "psi": psi, "psi_low": low, "psi_high": high}
    return shapes.label(probabilities, psi), n_cells, fields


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
