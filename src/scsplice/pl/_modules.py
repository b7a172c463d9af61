"""Modules as a heatmap."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data, Groups
from scsplice._math.summaries import summarise
from scsplice.get._results import results
from scsplice.pl._canvas import canvas, name_ticks, side_colorbar, spaced
from scsplice.pl._colors import MISSING
from scsplice.tl._modules import placed_cells

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BINS, _CELLS_PER_BIN = 40, 20
_LIMIT = 2


@shared_params
def modules(
    data: Data,
    order_by: str | None = None,
    *,
    groupby: str | None = None,
    key: str = "modules",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the events of each module, with their mean Psi in bins of cells, standardised for each event.

    The colours come from observed Psi, not from the neighbour means that were clustered.

    Parameters
    ----------
    {data}
    order_by
        Numeric cell column, such as pseudotime, along which to bin the cells. The default is the column in which
        the modules were found, or the first axis of their embedding.
    groupby
        Cell column whose groups take the place of the bins.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=200, n_genes=300, trajectory=True, delta_psi=0.5, rng=0)
    >>> sp.tl.trend(mdata, "pseudotime")
    >>> sp.tl.modules(mdata)
    >>> ax = sp.pl.modules(mdata)
    """
    from matplotlib import colormaps

    if order_by is not None and groupby is not None:
        raise ValueError("Give `order_by` or `groupby`, not both.")
    adata = resolve.splicing(data)
    params = store.find(data, key, tool="modules", with_cells=order_by is None and groupby is None).params
    table = results(data, key).query("module >= 0")
    if table.empty:
        raise ValueError(f"{key!r} holds no module. Run `sp.tl.modules` with a smaller `min_size` or a larger `fdr`.")
    bins, label = (resolve.groups(data, groupby), groupby) if groupby else _bins(data, order_by, params)
    summary = Observations(adata, mask=params["mask"], events=adata.var_names.get_indexer(table["event"])).map(
        lambda block: summarise(block, bins.codes, len(bins.names)), "Modules"
    )
    means = np.ma.masked_invalid(summary.mean(summary.psi_sum))
    standardised = (means - means.mean(axis=1, keepdims=True)) / np.maximum(means.std(axis=1, keepdims=True), 1e-9)
    sizes = table.groupby("module", sort=False).size()
    ends = sizes.cumsum().to_numpy()

    with canvas(ax, show, size=(6, 4.5)) as ax:
        image = ax.imshow(
            standardised.clip(-_LIMIT, _LIMIT),
            cmap=colormaps["plasma"].with_extremes(bad=MISSING),
            vmin=-_LIMIT,
            vmax=_LIMIT,
            aspect="auto",
            interpolation="none",
            extent=(0, len(bins.names), len(table), 0),
        )
        ax.grid(False)
        ax.hlines(ends[:-1], 0, len(bins.names), "white", linewidth=1)
        ax.set(xlabel=label, ylabel="Module (events)")
        # Labels of thin bands would print on top of each other.
        middles, names = ends - sizes.to_numpy() / 2, [f"{module:.0f} ({size})" for module, size in sizes.items()]
        labelled = spaced(middles, len(table) / 28)
        ax.set_yticks(middles[labelled], [names[at] for at in labelled], fontsize="small")
        ticks = np.arange(len(bins.names))[:: 1 if groupby else len(bins.names) // 6 + 1]
        name_ticks(ax, ticks + 0.5, [bins.names[at] for at in ticks])
        side_colorbar(ax, image, "Psi, standardised", MISSING)
    return ax


def _bins(data: Data, order_by: str | None, params: dict[str, Any]) -> tuple[Groups, str]:
    """Bin the cells at quantiles, so that equal values share a bin. Each bin is named by its mean."""
    column = order_by or params["column"]
    values = placed_cells(data, params | {"column": column})[:, 0]
    known = values[np.isfinite(values)]
    if not len(known):
        raise ValueError(f"The cell column {column!r} is empty. Choose another `order_by`.")
    n_bins = np.clip(len(known) // _CELLS_PER_BIN, 2, _MOST_BINS)
    edges = np.quantile(known, np.arange(1, n_bins + 1) / n_bins)
    _, positions = np.unique(np.searchsorted(edges, known), return_inverse=True)
    codes = np.full(len(values), -1, np.int32)
    codes[np.isfinite(values)] = positions
    names = [f"{mean:.3g}" for mean in np.bincount(positions, known) / np.bincount(positions)]
    axis = column or f"First axis of {params['use_rep']}"
    return Groups(codes, names), f"{axis}, in bins of about {len(known) // len(names):,} cells"
