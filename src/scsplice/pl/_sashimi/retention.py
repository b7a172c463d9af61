"""What a sashimi plot shows of a retained intron: the reads that cross its boundaries."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsplice._core import keys, resolve
from scsplice._core.container import new_mudata
from scsplice._core.resolve import Data
from scsplice._events.boundaries import beside_junctions
from scsplice._events.retention import is_intron
from scsplice.pl._sashimi.locus import Isoform

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEIGHT = 0.22  # In tracks


def with_boundaries(data: Data, name: str) -> Data:
    """Return data whose junctions include the boundaries, if `name` is a retained intron."""
    adata, parts = resolve.splicing(data), resolve.modalities(data)
    if name not in adata.var_names[is_intron(adata.var)] or not {keys.JUNCTIONS, keys.BOUNDARIES} <= set(parts):
        return data
    junctions = beside_junctions(parts[keys.JUNCTIONS], parts[keys.BOUNDARIES])
    return new_mudata({keys.JUNCTIONS: junctions, keys.SPLICING: adata})


def is_crossing(key: Isoform) -> bool:
    """Tell boundaries, which span two bases, from introns."""
    return key[0][1] - key[0][0] == 1


def draw_crossings(ax: Axes, counts: dict[Isoform, int], largest: float, y: float, color: str) -> None:
    """Draw a post on each boundary, as wide as an arc of the same count."""
    for key, count in counts.items():
        places = np.mean(key, axis=1)
        width = 0.6 + 3.4 * count / len(key) / max(largest, 1)
        ax.vlines(places, y, y + _HEIGHT, color=color, linewidth=width, linestyle="-" if len(key) == 1 else "--")
        text = f"{count:,}{' in total' if len(key) > 1 else ''}"
        ax.text(places.mean(), y + _HEIGHT + 0.01, text, ha="center", va="bottom", fontsize="x-small")
