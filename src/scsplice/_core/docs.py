"""Parameter descriptions that many functions share, written once."""

import re
from collections.abc import Callable

_SHARED = {
    "data": "The MuData, or its bare `splicing` AnnData where nothing else is needed.",
    "groupby": "Cell column with the groups. Write ``'rna:leiden'`` to choose the modality.",
    "mask": "Boolean layer, such as ``'reliable'``. Observations outside it count as missing.",
    "replicate": "Cell column that names the donor, animal or sample, which then are the units of the test. "
    "``'auto'`` looks for such a column, and takes it if what is tested lies between samples. `None` takes cells.",
    "made_from_psi": "Whether the groups come from clustering Psi, which makes a plain test circular. Each gene is "
    "then tested on the groups as other genes find them. By default scanpy's clusters of :func:`pca` are recognised.",
    "min_cells": "Fewest observed cells that give a result.",
    "events": "Event ids, or names or ids of genes, which stand for all of their events.",
    "event": "An event id, or a gene that has one event.",
    "neighbors_key": "Key of the graph in `uns`, as in scanpy. `rna` is searched first, then `splicing`.",
    "rng": "Seed or generator of the random numbers.",
    "key": "Key under which the result was stored.",
    "key_added": "Key under which to store the result.",
    "store": "Folder for a new zarr store, which takes the junction counts a few files at a time. "
    "The result is then lazy, as from :func:`read_lazy`.",
    "cells": "The cells to keep, which the result has under these names and in this order: a list, a file, an AnnData "
    "or h5ad file, or a dict of those by run. Names are matched as in :func:`scsplice.pp.attach`.",
    "expression": "The same cells' expression: an AnnData, which is copied, or what :func:`read_expression` reads.",
    "copy": "Return a changed copy, and leave `data` as it is.",
    "ax": "Axes to draw on; by default those of a new figure.",
    "show": "Whether to show the figure; by default only a new one is shown.",
}


def shared_params[Function: Callable[..., object]](function: Function) -> Function:
    """Replace each docstring line such as ``{mask}`` by that parameter's name and description."""
    function.__doc__ = re.sub(
        r"(?m)^( *)\{(\w+)\}$",
        lambda line: f"{line[1]}{line[2]}\n{line[1]}    {_SHARED[line[2]]}",
        function.__doc__ or "",
    )
    return function
