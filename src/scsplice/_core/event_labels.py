"""The label of an event, which every plot and table shows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scsplice._core import keys

COLUMN = "label"
_TYPES = "|".join(keys.EVENT_TYPES)
OUR_ID = rf"^(?P<type>{_TYPES}):(?P<chrom>.+?):(?P<start>\d+)-(?P<end>\d+):(?P<strand>[-+.]):?(?P<rest>.*)$"


def labels_of(var: pd.DataFrame) -> np.ndarray:
    """Label each row of `var` from that row alone, so that no choice of events changes a label.

    It is the gene, then all that tells the id from the gene's others: ``Pkm MXE chr9:5000-5166``, or a transcript's
    id. An id from elsewhere stays whole, as in ``Pkm_2 MXE chr9:5000-5166``.
    """
    ids, gene = _text(var.index), pc.coalesce(_column(var, keys.GENE_NAME), _column(var, keys.GENE_ID))
    # Each of these is null where it does not apply.
    detail = pc.coalesce(_column(var, keys.TRANSCRIPT_ID), _spelled_out(ids, gene))
    if detail.null_count:
        detail = pc.coalesce(detail, _with_exon(ids, var), ids)
    pairs = zip(gene.to_pylist(), detail.to_pylist(), strict=True)
    return np.array([rest if not name or _opens_with(rest, name) else f"{name} {rest}" for name, rest in pairs], object)


def _spelled_out(ids: pa.Array, gene: pa.Array) -> pa.Array:
    kind, chrom, start, end, strand, rest = pc.extract_regex(ids, OUR_ID).flatten()
    span = pc.if_else(pc.equal(start, end), start, _joined(start, "-", end))
    strand = pc.if_else(pc.is_null(gene), _joined(":", strand), "")  # A gene implies it.
    return pc.utf8_rtrim_whitespace(_joined(kind, " ", chrom, ":", span, strand, " ", rest))


def _with_exon(ids: pa.Array, var: pd.DataFrame) -> pa.Array:
    ends = var.reindex(columns=["exon_start", "exon_end"]).apply(pd.to_numeric, errors="coerce").astype(float)
    start, end = (_text(ends[side].where(ends[side] > 0).round().astype("Int64")) for side in ends)
    kind = pc.fill_null(_joined(_column(var, "type"), " "), "")
    placed = _joined(ids, " ", kind, _column(var, "chrom"), ":", start, "-", end)
    return pc.if_else(pc.match_substring(ids, ":"), ids, placed)  # An id with a colon has coordinates of its own.


def _opens_with(text: str, gene: str) -> bool:
    return text.startswith(gene) and not text[len(gene) : len(gene) + 1].isalnum()


def _column(var: pd.DataFrame, name: str) -> pa.Array:
    return _text(var[name]) if name in var else pa.nulls(len(var), pa.string())


def _text(values: pd.Series | pd.Index) -> pa.Array:
    return pa.array(values.astype("string").to_numpy(object, na_value=None), pa.string())


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
