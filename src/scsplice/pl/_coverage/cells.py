"""Quality control of Census and of the coverage rate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from scsplice._core import keys, resolve
from scsplice._core.docs import shared_params
from scsplice._core.messages import missing_step
from scsplice._core.resolve import Data
from scsplice.pl._canvas import canvas, name_ticks
from scsplice.pl._colors import ALARM, INK, group_colors
from scsplice.pl._marks import dots, plain_log_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_params
def census(data: Data, groupby: str | None = None, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw each cell's captured molecules. Crosses are outliers, in which Census failed.

    Parameters
    ----------
    data
        The MuData, or a bare AnnData of expression.
    {groupby}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.pp.census(mdata)
    >>> ax = sp.pl.census(mdata, "group")
    """
    if not isinstance(data, AnnData) and keys.SPLICING not in resolve.modalities(data):
        data = resolve.modality(data, keys.RNA)
    if not resolve.has_column(data, keys.TOTAL_MRNA):
        raise missing_step("Census totals", "sp.pp.census(mdata)")
    totals = resolve.numbers(data, keys.TOTAL_MRNA)
    with canvas(ax, show) as ax:
        _strips(ax, data, groupby, totals, "Captured mRNA molecules per cell")
    return ax


@shared_params
def coverage_rate(data: Data, groupby: str | None = None, *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw each cell's coverage rate. Above 1, a junction's reads are mostly copies of the same molecules.

    Parameters
    ----------
    {data}
    {groupby}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.pp.census(mdata)
    >>> sp.pp.coverage_rate(mdata)
    >>> ax = sp.pl.coverage_rate(mdata, "group")
    """
    rates = resolve.coverage_rates(data)
    with canvas(ax, show) as ax:
        _strips(ax, data, groupby, rates, "Reads per junction per molecule")
    return ax


def _strips(ax: Axes, data: Data, groupby: str | None, values: np.ndarray, label: str) -> None:
    """Draw a column of dots and a median for each group, on a log scale, with Census outliers as crosses."""
    groups, colors = resolve.groups(data, groupby), group_colors(data, groupby)
    known = (values > 0) & (groups.codes >= 0)
    if not known.any():
        raise ValueError(f"No cell has a value to draw for '{label}'. Run `sp.pp.census` and `sp.pp.coverage_rate`.")
    outlier = known & resolve.census_outliers(data)
    x = groups.codes + np.random.default_rng(0).uniform(-0.3, 0.3, len(values))
    for code, name in enumerate(groups.names):
        cells = known & (groups.codes == code)
        dots(ax, x[cells & ~outlier], values[cells & ~outlier], among=len(values), color=colors[name])
        if cells.any():
            ax.hlines(np.median(values[cells]), code - 0.4, code + 0.4, color=INK)
    if outlier.any():
        ax.scatter(x[outlier], values[outlier], 20, ALARM, marker="x", linewidths=1)
    notes = [f"Median {np.median(values[known]):,.{0 if np.median(values[known]) >= 100 else 2}f}"]
    notes += [f"Census outliers (x): {outlier.sum():,}"] if outlier.any() else []
    notes += [f"no value: {n_unknown:,}"] if (n_unknown := (~(values > 0)).sum()) else []
    ax.set(yscale="log", xlim=(-0.6, len(groups.names) - 0.4), ylabel=label, xlabel=groupby)
    ax.set_title("; ".join(notes), fontsize="medium")
    plain_log_ticks(ax.yaxis)
    name_ticks(ax, np.arange(len(groups.names)), groups.names if groupby else ["all cells"])
