"""What many plots draw alike: dots, names of points, and plain axes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.collections import PathCollection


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
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(ticker.NullFormatter())


def name_points(ax: Axes, points: np.ndarray, names: list[str], most: int) -> None:
    """Name points in their order, passing over those whose names would cover an earlier one."""
    ax.margins(0.1)
    ax.autoscale_view()
    low, size = ax.viewLim.min, ax.viewLim.size
    inches, taken = (points - low) / size * 0.8 * ax.bbox.size / ax.figure.dpi, list[tuple[np.ndarray, float]]()
    for point, place, name in zip(points, inches, names, strict=True):
        half = 0.04 * len(name)
        if len(taken) < most and all((np.abs(place - at) > (half + width, 0.14)).any() for at, width in taken):
            taken.append((place, half))
            text = ax.annotate(name, tuple(point), (0, 4), textcoords="offset points", ha="center", fontsize="x-small")
            text.set_bbox({"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5})


def tidy(ax: Axes, title: str | None = None) -> None:
    """Give a plot its title, and remove the grid and two sides of the frame."""
    ax.set_title("" if title is None else str(title), fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(False)
