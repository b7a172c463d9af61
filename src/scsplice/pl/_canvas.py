"""The contract of all plots: where they draw, and when they show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable

_AXES_SHARE = (0.66, 0.6)  # Of a figure's width and height, which names may not take away
_SHORT_NAME = 16


@contextmanager
def canvas(
    ax: Axes | None, show: bool | None, *, size: tuple[float, float] = (4.5, 3.5), is_inner: bool = False
) -> Iterator[Axes]:
    """Yield the user's axes, or those of a new figure, which is shown afterwards unless `show` is false.

    A new figure grows around long names. With `is_inner`, `size` is that of the axes alone.
    """
    import matplotlib.pyplot as plt

    is_new = ax is None
    if ax is None:
        figure, ax = plt.subplots(figsize=size, layout="constrained")
    try:
        # Labels are users' text: a pair of dollar signs must not turn into mathematics.
        with plt.rc_context({"text.parse_math": False}):
            yield ax
        _keep_text_literal(ax)
        if is_new and (is_inner or _has_long_names(ax)):
            _make_room(ax, np.multiply(size, 1 if is_inner else _AXES_SHARE))
    except BaseException:
        if is_new:
            plt.close(figure)
        raise
    if show or (show is None and is_new and plt.get_backend().lower() != "agg"):
        plt.show()


def _has_long_names(ax: Axes) -> bool:
    """Tell whether measuring the text, which is slow, may be needed."""
    legend = ax.get_legend()
    names = [
        *(legend.get_texts() if legend else []),
        *(tick.label1 for tick in ax.xaxis.majorTicks + ax.yaxis.majorTicks),
    ]
    lengths = [len(name.get_text()) for name in names]
    return max(lengths, default=0) > _SHORT_NAME or len(names) > 30 or any(map(_has_long_names, ax.child_axes))  # type: ignore[arg-type]


def _make_room(ax: Axes, inches: np.ndarray) -> None:
    """Enlarge a figure until its axes have these inches beside their names and legends."""
    figure: Any = ax.figure
    before = figure.get_size_inches()
    figure.set_size_inches(inches / ax.get_position(original=True).size)
    around = np.subtract(ax.get_tightbbox(for_layout_only=True).size, ax.bbox.size) / figure.dpi  # type: ignore[union-attr]
    figure.set_size_inches(np.maximum(before, inches + around + 0.2))


def _keep_text_literal(ax: Axes) -> None:
    """Treat titles and ticks too, which are made before and after the drawing."""
    from matplotlib.text import Text
    from matplotlib.ticker import FixedLocator

    for child in ax.get_children():
        if isinstance(child, Text):
            child.set_parse_math(False)
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
        # Wrapping would read dollar signs as mathematics.
        text.set_wrap(len(text.get_text()) > 2 * _SHORT_NAME and "$" not in text.get_text())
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
    angle = (
        0 if ((lengths[1:] + lengths[:-1]) / 2 < gaps).all() else 40 if gaps.min() > 0.2 and lengths.max() < 3.5 else 90
    )
    ha, va = "right" if angle else "center", "center" if angle == 90 else "top"
    ax.set_xticks(positions, names, rotation=angle, rotation_mode="anchor", ha=ha, va=va, fontsize="small")


def legend_inches(names: list[str]) -> tuple[float, float]:
    """Estimate the width and height of a `side_legend`."""
    n_columns = _legend_columns(names)
    return n_columns * (0.55 + 0.068 * max(map(len, names))), 0.18 * -(-len(names) // n_columns)


def _legend_columns(names: list[str]) -> int:
    return 1 + (len(names) - 1) // (16 if max(map(len, names)) <= _SHORT_NAME else 40)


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
        ncols=_legend_columns(list(colors)),
    )


def side_colorbar(
    ax: Axes, mappable: ScalarMappable, label: str, missing: str | None = None, height: float = 1.3
) -> None:
    """Put a colour bar to the right of the axes and, below it, a swatch of the `missing` colour."""
    from matplotlib.transforms import ScaledTranslation

    # Placed in inches from the corner, so that it is as wide and as near in a figure of any size.
    inches, corner = ax.figure.dpi_scale_trans, ScaledTranslation(1, 0, ax.transAxes)  # type: ignore[arg-type]
    height = min(height, 0.55 * ax.bbox.height / ax.figure.dpi)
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
