"""The contract of all plots: where they draw, and when they show."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    except BaseException:
        if is_new:
            plt.close(figure)
        raise
    if show or (show is None and is_new and plt.get_backend().lower() != "agg"):
        plt.show()
