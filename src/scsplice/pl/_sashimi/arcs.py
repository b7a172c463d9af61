"""One group's junction arcs, placed so that their counts stay readable."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scsplice.pl._sashimi.locus import Isoform

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Arc(NamedTuple):
    """Places are in inches across the axes. Levels count up from the exons, or down if negative."""

    level: int
    left: float
    right: float
    label_place: float
    label_width: float

    def covers_label_of(self, other: _Arc) -> bool:
        reach = (self.label_width + other.label_width) / 2
        return self.level == other.level and abs(self.label_place - other.label_place) < reach

    def runs_along(self, other: _Arc) -> bool:
        return self.level == other.level and other.left < self.right and self.left < other.right


def draw_arcs(
    ax: Axes, counts: dict[Isoform, int], largest: float, below: set[Isoform], y: float, colors: dict[Isoform, str]
) -> bool:
    """Draw a track's arcs, grey where they have no colour, and tell whether every count found room."""
    scale, turn = ax.xaxis.get_transform(), np.linspace(0, np.pi, 41)
    ends = {key: scale.transform((np.array(key) + np.array([-0.5, 0.5])).ravel()) for key in counts}
    middles = {key: scale.inverted().transform(np.median(each, keepdims=True))[0] for key, each in ends.items()}
    texts = {key: f"{count:,}{' in total' if len(key) > 1 else ''}" for key, count in counts.items()}
    arcs = _stack(ax, middles, texts, below)
    labelled: list[_Arc] = []
    for key in sorted(counts, key=lambda key: -counts[key]):
        arc = arcs[key]
        height = 0.11 * np.sign(arc.level) + 0.115 * arc.level
        for left, right in ends[key].reshape(-1, 2):
            ax.plot(
                scale.inverted().transform(left + (right - left) * (1 - np.cos(turn)) / 2),
                y + height * np.sin(turn),
                color=colors.get(key, "#aaaaaa") if counts[key] else "#aaaaaa",
                linewidth=0.6 + 3.4 * counts[key] / len(key) / max(largest, 1),
                linestyle=":" if not counts[key] else "-" if len(key) == 1 else (0, (3, 1)),
                solid_capstyle="butt",
                zorder=2,
            )
        # Two counts that overlap would read as a third, so the smaller gives way.
        if not any(map(arc.covers_label_of, labelled)):
            labelled.append(arc)
            box = {"facecolor": "white", "linewidth": 0, "pad": 0.8}
            ax.text(middles[key], y + height, texts[key], ha="center", va="center", fontsize="x-small", bbox=box)
    return len(labelled) == len(arcs)


def _stack(
    ax: Axes, middles: dict[Isoform, float], texts: dict[Isoform, str], below: set[Isoform]
) -> dict[Isoform, _Arc]:
    """Give each arc, from the shortest on, the lowest level at which it clashes least."""
    arcs: dict[Isoform, _Arc] = {}

    def clashes(arc: _Arc) -> tuple[int, int]:
        return sum(map(arc.covers_label_of, arcs.values())), sum(map(arc.runs_along, arcs.values()))

    for key in sorted(middles, key=lambda key: key[-1][1] - key[0][0]):
        left, middle, right = np.sort(across(ax, [key[0][0], middles[key], key[-1][1]]))
        levels = (-1, -2, -3) if key in below else (1, 2, 3)
        arcs[key] = min(
            (_Arc(level, left, right, middle, 0.075 * len(texts[key]) + 0.06) for level in levels), key=clashes
        )
    return arcs


def across(ax: Axes, bases: Iterable[float]) -> np.ndarray:
    """Return how many inches from the left of the axes each coordinate is drawn."""
    pixels = ax.get_xaxis_transform().transform([(base, 0) for base in bases])[:, 0]
    return (pixels - ax.bbox.x0) / ax.figure.dpi
