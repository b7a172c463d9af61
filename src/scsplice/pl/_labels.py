"""Names of events, for titles and ticks."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

from anndata import AnnData
from numpy.typing import ArrayLike

from scsplice._core.event_labels import labels_of
from scsplice.pl._colors import BEFORE


def event_labels(adata: AnnData, positions: ArrayLike) -> list[str]:
    """Label the events at these positions in `var`, as in ``Pkm MXE chr9:5000-5166``."""
    return labels_of(adata.var.iloc[positions]).tolist()


def grey_out(labels: Iterable[Any], is_doubtful: Iterable[bool]) -> None:
    """Pale the names of the events that are no hits."""
    for label in compress(labels, is_doubtful):
        label.set_color(BEFORE)
