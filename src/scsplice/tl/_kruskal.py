"""The Kruskal-Wallis test, guarded against coverage."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import warn
from scsplice._core.resolve import Data
from scsplice._math import fdr
from scsplice._math.kruskal import group_sizes, statistic
from scsplice._math.summaries import summarise
from scsplice._model import comparisons
from scsplice._model.design import as_list
from scsplice._model.study import Study
from scsplice.tl._held_out import psi_column, run_held_out

_GUARDED_BELOW = 0.1  # A larger p-value is no hit at any usual level, with or without the guard.


@converts_once
@shared_params
def kruskal(
    data: Data,
    groupby: str | Sequence[str],
    *,
    replicate: str | None = "auto",
    made_from_psi: bool | None = None,
    min_cells: int = 10,
    min_share: float = 0.0,
    min_groups: int = 2,
    intermediate: float = 0.0,
    mask: str | None = None,
    key_added: str = "kruskal",
    copy: bool = False,
) -> Data | None:
    """Test whether Psi differs between groups by its ranks (Buen Abad Najar et al. 2020), guarded against coverage.

    Ranks respond to spread, and spread follows coverage, so the textbook test finds differences in depth and
    expression. `pval` is therefore the larger of its p-value and that of a test of the weighted means (which is
    skipped where the first is over 0.1). That test also allows for samples and for the slope of coverage. Without
    counts it can allow for samples alone.
    :func:`differential` has more power, and gives effect sizes.

    Parameters
    ----------
    {data}
    {groupby}
    {replicate}
    {made_from_psi}
    min_cells
        Fewest observed cells with which a group enters an event's test.
    min_share
        Smallest share of a group's cells that must be observed for it to enter. The paper uses 0.5.
    min_groups
        Fewest groups that must enter. The paper demands all.
    intermediate
        Test only events whose mean Psi is at least this far from 0 and 1. The paper uses 0.05.
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `statistic` (H, corrected for ties), `pval_textbook`, `pval`, `pval_adj`,
    `n_groups` and `n_cells`. Read it with :func:`scsplice.get.results`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.3, rng=0)
    >>> sp.tl.kruskal(mdata, "group")
    >>> best = sp.get.results(mdata, "kruskal").head()
    """
    data = resolve.writable(data, copy)
    limits = {"min_cells": min_cells, "min_share": min_share, "min_groups": min_groups, "intermediate": intermediate}
    if column := psi_column(data, groupby, made_from_psi):
        run_held_out(kruskal, data, column, key_added, groupby=groupby, replicate=replicate, mask=mask, **limits)
        return data if copy else None
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    codes, n_groups = groups.codes, len(groups.names)
    if n_groups < 2:
        raise ValueError(f"{groupby!r} has only one group, so there is nothing to compare. Choose another column.")
    question = comparisons.question(as_list(groupby), groups, [], resolve.groups(data, None))
    study = Study(data, question, covariates=None, replicate=replicate, mask=mask)
    comparisons.check(study)
    study.prepare(rough=True)
    observations = Observations(adata, mask=mask, cells=study.cells)
    fewest = np.maximum(min_share * np.bincount(codes[study.cells], minlength=n_groups), max(min_cells, 1))
    guard = comparisons.comparison(study, np.arange(n_groups), 0, fewest, signed=False)
    # Replicates, and one side of exons, take a pass of their own.
    is_apart = study.samples.are_units or study.slope.end is not None
    guards_each_block = (observations.has_counts or study.samples.adjust) and not is_apart
    params = study.describe()

    def kernel(block: Block) -> tuple[np.ndarray, ...]:
        sizes = group_sizes(block, codes, n_groups)
        enters = sizes >= fewest
        enters &= (enters.sum(axis=1) >= max(min_groups, 2))[:, None]
        if intermediate:
            mean = summarise(block, codes, n_groups).psi_sum.sum(axis=1) / np.maximum(sizes.sum(axis=1), 1)
            enters &= (np.abs(mean - 0.5) <= 0.5 - intermediate)[:, None]
        h, n_entered = statistic(block, codes, enters), enters.sum(axis=1)
        textbook = np.maximum(chdtrc(np.maximum(n_entered - 1, 1), h), np.finfo(float).tiny)
        pval = textbook.copy()
        if guards_each_block:
            chosen = np.flatnonzero(textbook < _GUARDED_BELOW)
            pval[chosen] = np.maximum(pval[chosen], guard(*study.strata(block.of_events(chosen))).pval)
        return h, textbook, pval, n_entered, (sizes * enters).sum(axis=1)

    h, textbook, pval, n_entered, n_cells = observations.map(kernel, "Kruskal-Wallis")
    if is_apart:
        pval = np.maximum(pval, study.run([guard], "Guard")[0].pval)
    if not observations.has_counts:
        but = ", allowing only for samples" if study.samples.are_units or study.samples.adjust else ""
        warn(f"Without read counts the test has no guard against coverage: `pval` is the textbook's{but}.")
    store.write(
        data,
        key_added,
        tool="kruskal",
        params={
            "groupby": groupby if isinstance(groupby, str) else as_list(groupby),
            **limits,
            "guarded": observations.has_counts,
            **params,
        },
        rank_by=["pval", "-statistic"],
        overall={
            "statistic": h,
            "pval_textbook": textbook,
            "pval": pval,
            "pval_adj": fdr.adjust(pval),
            "n_groups": n_entered,
            "n_cells": n_cells,
            **study.caution_column(),
        },
        cells=study.cells,
    )
    return data if copy else None
