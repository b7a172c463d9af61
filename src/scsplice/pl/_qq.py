"""Observed p-values against those expected by chance."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice.get._results import results
from scsplice.pl._canvas import canvas
from scsplice.pl._colors import BEFORE, INK, MAIN
from scsplice.pl._marks import dots

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_params
def qq(
    data: Data, key: str | None = None, *, group: str | None = None, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw a test's p-values against uniform ones. Without true hits, they should follow the diagonal.

    The band holds 95% of the values at each rank, for independent events. For `kruskal`, the textbook p-values are
    drawn too, in grey.

    Parameters
    ----------
    {data}
    key
        The stored result of a test. By default `differential` or, without it, the first test that is stored.
    group
        Draw this group's comparison, as in :func:`scsplice.get.results`.
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.differential(mdata, "group")
    >>> ax = sp.pl.qq(mdata)
    """
    from scipy.stats import beta  # scipy.stats is slow to import.

    key = key or store.main_test(resolve.splicing(data))
    table = results(data, key, group=group)
    if "pval" not in table or table["pval"].isna().all():
        raise ValueError(f"The result {key!r} has no p-values. Give the key of a test that tested some events.")
    table = table.dropna(subset="pval")
    ranks = np.arange(1, len(table) + 1)
    expected = -np.log10(ranks / (len(ranks) + 1))
    colors = {name: color for name, color in (("pval_textbook", BEFORE), ("pval", MAIN)) if name in table}
    with canvas(ax, show, size=(4, 3.7)) as ax:
        band = -np.log10(beta.ppf([[0.025], [0.975]], ranks, ranks[::-1]))
        ax.fill_between(expected, *band, color=MAIN, alpha=0.12, linewidth=0, rasterized=True)
        ax.plot([0, expected[0]], [0, expected[0]], color=INK, linewidth=1)
        for name, color in colors.items():
            # A p-value too small for a float is stored as 0.
            pvals = np.sort(table[name].to_numpy()).clip(np.finfo(float).tiny)
            dots(ax, expected, -np.log10(pvals), among=min(len(pvals), 1000), color=color, label=name)
        ax.set(xlabel="Expected -log10 p", ylabel="Observed -log10 p")
        ax.set_title(f"{key}{'' if group is None else f', {group}'}: {len(table):,} tests", fontsize="medium")
        if len(colors) > 1:
            ax.legend(loc="upper left", frameon=False, fontsize="small")
    return ax
