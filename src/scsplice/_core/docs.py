"""Parameter descriptions that many functions share, written once."""

import re
from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

_SHARED = {
    "data": "The MuData, or its bare `splicing` AnnData where nothing else is needed.",
    "groupby": "Cell column with the groups. Write ``'rna:leiden'`` to choose the modality.",
    "mask": "Boolean layer, such as ``'reliable'``. Observations outside it count as missing.",
    "min_cells": "Fewest observed cells that give a result.",
    "events": "Event ids, or names or ids of genes, which stand for all of their events.",
    "event": "An event id, or a gene that has one event.",
    "neighbors_key": "Key of the graph in `uns`, as in scanpy. `rna` is searched first, then `splicing`.",
    "rng": "Seed or generator of the random numbers.",
    "key": "Key under which the result was stored.",
    "key_added": "Key under which to store the result.",
    "store": "Folder for a new zarr store, which takes the junction counts a few files at a time. "
    "The result is then lazy, as from :func:`read_lazy`.",
    "copy": "Return a changed copy, and leave `data` as it is.",
    "ax": "Axes to draw on; by default those of a new figure.",
    "show": "Whether to show the figure; by default only a new one is shown.",
}


def shared_params(function: Function) -> Function:
    """Replace each docstring line such as ``{mask}`` by that parameter's name and description."""
    function.__doc__ = re.sub(
        r"(?m)^( *)\{(\w+)\}$",
        lambda line: f"{line[1]}{line[2]}\n{line[1]}    {_SHARED[line[2]]}",
        function.__doc__ or "",
    )
    return function
