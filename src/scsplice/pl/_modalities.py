"""How many events have each modality."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice.get._results import count_modalities
from scsplice.pl._canvas import canvas, side_legend
from scsplice.pl._colors import MODALITY_COLORS
from scsplice.pl._marks import tidy
from scsplice.pl._selection import masked_record, with_mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_params
def modality(
    data: Data,
    *,
    events: str | Iterable[str] | None = None,
    normalize: bool = False,
    mask: str | None = None,
    key: str = "modality",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw a bar for each group, split by the modalities of its events (Song et al. 2017).

    Events with too few cells for a label are left out.

    Parameters
    ----------
    {data}
    {events}
    normalize
        Show shares in place of counts.
    mask
        The mask that :func:`scsplice.tl.modality` must have been run with; by default any.
    {key}
    {ax}
    {show}

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> ax = sp.pl.modality(mdata)
    """
    record = masked_record(data, key, "modality", mask)
    counts = count_modalities(resolve.splicing(data), key, events)
    totals = counts.sum(axis=1)
    widths = counts.div(totals.clip(lower=1), axis=0) if normalize else counts
    colors = {name: MODALITY_COLORS[name] for name in counts if counts[name].any()}
    with canvas(ax, show, size=(6.5, np.clip(1.4 + 0.3 * len(counts), 2.2, 30))) as ax:
        starts, rows = widths.cumsum(axis=1) - widths, np.arange(len(counts))
        for name, color in colors.items():
            ax.barh(rows, widths[name], left=starts[name], color=color, label=name)
        ax.set_yticks(rows, [f"{group} (n={total:,})" for group, total in totals.items()])
        ax.set(xlabel="Share of events" if normalize else "Events", ylim=(len(counts) - 0.5, -0.5))
        tidy(ax, with_mask(f"Modality by {record.params['method']}", record))
        if colors:
            side_legend(ax, colors)
    return ax
