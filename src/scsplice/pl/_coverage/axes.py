"""What the coverage plots draw alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.collections import PathCollection

MAIN, ALARM, BEFORE = "#3b75af", "#c53a32", "#9a9a9a"


def dots(ax: Axes, x: ArrayLike, y: ArrayLike, *, among: int | None = None, **style: Any) -> PathCollection:
    """Scatter points that shrink as they, or the `among` points of the whole plot, grow in number."""
    area = np.clip(10_000 / max(1, among or np.size(x)), 1, 20)
    return ax.scatter(x, y, s=area, linewidths=0, rasterized=True, **style)


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, at 1, 2 and 5 where there is room. Call it after drawing."""
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    decades = np.log10(high / low)
    room = 2 if axis is axis.axes.xaxis else 3
    steps = ticker.LogLocator(subs=(1,) if decades > room else (1, 2, 5))
    axis.set_major_locator(steps if decades > 0.8 else ticker.MaxNLocator(4))
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.set_minor_formatter(ticker.NullFormatter())
