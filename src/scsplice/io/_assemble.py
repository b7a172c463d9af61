"""The last step of every junction reader: put junctions and expression into one MuData."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from mudata import MuData

from scsplice._core import keys
from scsplice._core.container import new_mudata
from scsplice.io._expression import Expression, expression_of
from scsplice.io._junctions import Batch, build_junctions
from scsplice.io._paths import existing


def assemble(
    batches: Iterable[Batch], expression: Expression | None, *, umi: bool, reader: str, params: dict[str, Any]
) -> MuData:
    """Read the batches, and join the expression of their cells."""
    if isinstance(expression, str | PathLike):
        existing(expression)  # A typing error should not cost the time that the junctions take.
    junctions = build_junctions(batches, umi=umi, reader=reader, params=params)
    rna = None if expression is None else expression_of(junctions.obs_names, expression, umi=umi)
    return new_mudata({keys.RNA: rna, keys.JUNCTIONS: junctions})
