"""The last step of every junction reader: put junctions and expression into one MuData."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from mudata import MuData

from scsplice._core import keys
from scsplice._core.container import new_mudata
from scsplice._core.files import hidden_folder
from scsplice._core.messages import optional_library
from scsplice.io._expression import Expression, expression_of
from scsplice.io._junctions import Batch, build_junctions
from scsplice.io._lazy import new_store, read_lazy, write_lazy
from scsplice.io._paths import File, existing


def assemble(
    batches: Iterable[Batch],
    expression: Expression | None,
    store: File | None,
    *,
    umi: bool,
    reader: str,
    params: dict[str, Any],
) -> MuData:
    """Read the batches, and join the expression of their cells."""
    if isinstance(expression, str | PathLike):
        existing(expression)  # A typing error should not cost the time that the junctions take.

    def build(scratch: Path | None) -> MuData:
        junctions = build_junctions(batches, scratch, umi=umi, reader=reader, params=params)
        rna = None if expression is None else expression_of(junctions.obs_names, expression, umi=umi)
        return new_mudata({keys.RNA: rna, keys.JUNCTIONS: junctions})

    if store is None:
        return build(None)
    optional_library("dask.array", "`store=`", package="dask[array]")
    with hidden_folder(new_store(store).parent.resolve()) as scratch:
        write_lazy(build(Path(scratch)), store)
    return read_lazy(store)
