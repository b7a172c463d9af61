"""The contract of all plots: where they draw, and when they show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable


@contextmanager
def canvas(ax: Axes | None, show: bool | None, *, size: tuple[float, float] = (4.5, 3.5)) -> Iterator[Axes]:
    """Yield the user's axes, or those of a new figure, which is shown afterwards unless `show` is false."""
    import matplotlib.pyplot as plt

    is_new = ax is None
    if ax is None:
        figure, ax = plt.subplots(figsize=size, layout="constrained")
    try:
        # Labels are users' text: a pair of dollar signs must not turn into mathematics.
        with plt.rc_context({"text.parse_math": False}):
            yield ax
        _keep_text_literal(ax)
    except BaseException:
        if is_new:
            plt.close(figure)
        raise
    if show or (show is None and is_new and plt.get_backend().lower() != "agg"):
        plt.show()


def _keep_text_literal(ax: Axes) -> None:
    """Treat titles and ticks too, which are made before and after the drawing."""
    from matplotlib.text import Text
    from matplotlib.ticker import FixedLocator

    for child in ax.get_children():
        if isinstance(child, Text):
            child.set_parse_math(False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_parse_math(False)
        # Ticks that matplotlib words itself, such as powers of ten, need their mathematics.
        is_named = isinstance(axis.get_major_locator(), FixedLocator)
        for tick in (*axis.majorTicks, *axis.minorTicks):
            for label in (tick.label1, tick.label2):
                label.set_parse_math(not is_named or "mathdefault" in label.get_text())
    for inset in ax.child_axes:
        _keep_text_literal(inset)  # type: ignore[arg-type]


def spaced(places: np.ndarray, gap: float) -> list[int]:
    """Return the positions of as many ordered places as lie more than `gap` apart."""
    kept: list[int] = []
    for at, place in enumerate(places):
        if not kept or abs(place - places[kept[-1]]) > gap:
            kept.append(at)
    return kept


def name_ticks(ax: Axes, positions: np.ndarray, names: list[str]) -> None:
    """Name places on the x axis, whose limits must be set. Names that would overlap tilt, or else thin out."""
    inches = positions / np.ptp(ax.get_xlim()) * 0.85 * ax.bbox.width / ax.figure.dpi
    kept = spaced(inches, 0.1)
    positions, names, gaps = positions[kept], [names[at] for at in kept], np.diff(inches[kept])
    lengths = 0.075 * np.array([len(name) for name in names])
    angle = 0 if ((lengths[1:] + lengths[:-1]) / 2 < gaps).all() else 40 if gaps.min() > 0.2 else 90
    ha, va = "right" if angle else "center", "center" if angle == 90 else "top"
    ax.set_xticks(positions, names, rotation=angle, rotation_mode="anchor", ha=ha, va=va, fontsize="small")


def side_legend(ax: Axes, colors: Mapping[str, str], title: str | None = None) -> None:
    """Explain colours to the right of the axes."""
    from matplotlib.patches import Patch

    handles = [Patch(facecolor=color) for color in colors.values()]
    ax.legend(
        handles,
        list(colors),
        title=title,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize="small",
        handlelength=1,
        ncols=1 + (len(colors) - 1) // 16,
    )


def side_colorbar(ax: Axes, mappable: ScalarMappable, label: str, missing: str | None = None) -> None:
    """Put a colour bar to the right of the axes and, below it, a swatch of the `missing` colour."""
    from matplotlib.transforms import ScaledTranslation

    # Placed in inches from the corner, so that it is as wide and as near in a figure of any size.
    inches, corner = ax.figure.dpi_scale_trans, ScaledTranslation(1, 0, ax.transAxes)  # type: ignore[arg-type]
    height = min(1.3, 0.55 * ax.bbox.height / ax.figure.dpi)
    bar = ax.inset_axes((0.1, 0.3, 0.12, height), transform=inches + corner)
    values = np.ma.masked_invalid(mappable.get_array())  # type: ignore[arg-type]
    is_cut = (values > mappable.get_clim()[1]).any()
    ax.figure.colorbar(mappable, cax=bar, extend="max" if is_cut else "neither").set_label(label, fontsize="small")
    bar.tick_params(labelsize="small")
    if missing is not None:
        swatch = ax.inset_axes((0.1, 0.02, 0.12, 0.12), transform=inches + corner, facecolor=missing, xticks=[])
        swatch.yaxis.tick_right()
        swatch.set_yticks([0.5], ["no data"], fontsize="small")
        swatch.tick_params(length=0)
