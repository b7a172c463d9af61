"""Quality control of the share of pre-mRNA."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import keys, resolve
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice._events.retention import NEEDS_BOUNDARIES
from scsplice.pl._canvas import canvas, name_ticks
from scsplice.pl._colors import INK, group_colors
from scsplice.pl._marks import dots

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_params
def pre_mrna(data: Data, groupby: str | None = None, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw each cell's share of unspliced molecules at exon-intron boundaries, and each group's mean.

    Where groups differ in it, so does the raw Psi of most introns.

    Parameters
    ----------
    {data}
    {groupby}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate_retention(200, 30, pre_mrna_fold=2, rng=0)
    >>> ax = sp.pl.pre_mrna(mdata, "group")
    """
    if not resolve.has_column(data, keys.PRE_MRNA):
        raise ValueError(f"The data have no `obs[{keys.PRE_MRNA!r}]`. {NEEDS_BOUNDARIES}")
    shares, groups = resolve.numbers(data, keys.PRE_MRNA), resolve.groups(data, groupby)
    x, colors = groups.codes + np.random.default_rng(0).uniform(-0.3, 0.3, len(shares)), group_colors(data, groupby)
    with canvas(ax, show) as ax:
        for code, name in enumerate(groups.names):
            if (cells := np.isfinite(shares) & (groups.codes == code)).any():
                dots(ax, x[cells], shares[cells], among=len(shares), color=colors[name])
                ax.hlines(shares[cells].mean(), code - 0.4, code + 0.4, color=INK)
        ax.set(xlim=(-0.6, len(groups.names) - 0.4), ylim=(0, None), ylabel="Pre-mRNA share", xlabel=groupby)
        ax.set_title(f"Unspliced at boundaries, in {np.isfinite(shares).sum():,} cells", fontsize="medium")
        name_ticks(ax, np.arange(len(groups.names)), groups.names if groupby else ["all cells"])
    return ax
