"""The Kruskal-Wallis test, guarded against coverage."""

import numpy as np
from scipy.special import chdtrc

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import warn
from scsplice._core.resolve import Data
from scsplice._math import fdr
from scsplice._math.kruskal import statistic
from scsplice._math.molecules import groups as tests
from scsplice._math.molecules import regression, weights
from scsplice._math.molecules.bias import TYPICAL_BIAS
from scsplice._math.summaries import summarise

# The guard is unbiased whatever kappa is, and fits each event's dispersion, so a typical value serves.
_ROUGH_KAPPA = 2.0
_GUARDED_BELOW = 0.1  # A larger p-value is no hit at any usual level, with or without the guard.


@shared_params
def kruskal(
    data: Data,
    groupby: str,
    *,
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
    skipped where the first is over 0.1). Without counts there is no guard.
    :func:`differential` has more power, and gives effect sizes.

    Parameters
    ----------
    {data}
    {groupby}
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
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    codes, n_groups = groups.codes, len(groups.names)
    if n_groups < 2:
        raise ValueError(f"{groupby!r} has only one group, so there is nothing to compare. Choose another column.")
    observations = Observations(adata, mask=mask, cells=codes >= 0)
    fewest = np.maximum(min_share * np.bincount(codes[codes >= 0]), max(min_cells, 1))
    kappa = np.full(adata.n_obs, 0.0 if resolve.is_umi(adata) else _ROUGH_KAPPA)
    compared = tests.comparison(np.arange(n_groups), n_groups, np.empty((n_groups, 0)), signed=False)

    def guard(block: Block, enters: np.ndarray) -> np.ndarray:
        means = weights.levels(block, weights.weigh(block, kappa, codes, n_groups), codes, n_groups)
        strata = regression.strata_of_levels(means.size, means.psi, means.shielded)
        return tests.fit_sides(strata, compared, enters, TYPICAL_BIAS).test(1, means.df)[1]

    def kernel(block: Block) -> tuple[np.ndarray, ...]:
        summary = summarise(block, codes, n_groups)
        mean = summary.psi_sum.sum(axis=1) / np.maximum(summary.n_cells.sum(axis=1), 1)
        enters = summary.n_cells >= fewest
        enters &= ((enters.sum(axis=1) >= max(min_groups, 2)) & (np.abs(mean - 0.5) <= 0.5 - intermediate))[:, None]
        h, n_entered = statistic(block, codes, enters), enters.sum(axis=1)
        textbook = np.maximum(chdtrc(np.maximum(n_entered - 1, 1), h), np.finfo(float).tiny)
        pval = textbook.copy()
        if observations.has_counts:
            chosen = np.flatnonzero(textbook < _GUARDED_BELOW)
            pval[chosen] = np.maximum(pval[chosen], guard(block.of_events(chosen), enters[chosen]))
        return h, textbook, pval, n_entered, (summary.n_cells * enters).sum(axis=1)

    h, textbook, pval, n_entered, n_cells = observations.map(kernel, "Kruskal-Wallis")
    if not observations.has_counts:
        warn("Without read counts the test has no guard against coverage: `pval` is the textbook's.")
    store.write(
        adata,
        key_added,
        tool="kruskal",
        params={
            "groupby": groupby,
            "min_cells": min_cells,
            "min_share": min_share,
            "min_groups": min_groups,
            "intermediate": intermediate,
            "mask": mask,
            "guarded": observations.has_counts,
        },
        rank_by=["pval", "-statistic"],
        overall={
            "statistic": h,
            "pval_textbook": textbook,
            "pval": pval,
            "pval_adj": fdr.adjust(pval),
            "n_groups": n_entered,
            "n_cells": n_cells,
        },
    )
    return data if copy else None
