"""Read the values and names in the files of RSEM, salmon, kallisto, STAR and featureCounts, or in a plain matrix."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import keys
from scsplice._core.checks import check_unique
from scsplice._core.compress import sparse_from_dense
from scsplice._core.messages import check_choice, logger, some
from scsplice._core.parallel import thread_map
from scsplice.io._expression.formats import Quantifier, quantifier_of
from scsplice.io._expression.transcripts import TRANSCRIPT, are_transcripts, by_transcript, summing
from scsplice.io._paths import File
from scsplice.io._tables.headers import GENE_HEADERS, TRANSCRIPT_HEADER, plain_header
from scsplice.io._tables.matrices import (
    NOT_VALUES,
    Axis,
    check_named,
    lacks_header,
    names_first,
    split_matrix,
    zero_for_missing,
)
from scsplice.io._tables.numbers import MISSING, as_floats
from scsplice.io._tables.read import begin_with, names_in, read_table

STRAND_COLUMNS = ("unstranded", "forward", "reverse")
LENGTH = "length"
_MOST_COLUMNS_OF_A_CELL = 20
_NOT_A_GENE = r"N_(unmapped|multimapping|noFeature|ambiguous)$|__"  # The tallies of STAR and HTSeq
_LENGTH_COLUMN = r"(?i)((gene|transcript|tx|eff|effective)[ _.]?)?length"


class Quantities(NamedTuple):
    """Cells x features values. `unit` is None where the format does not fix it.

    `per_base` holds each value over its transcript's length, summed by gene, where a matrix gave those lengths.
    """

    values: sparse.csr_matrix
    cells: list[str]
    features: pd.DataFrame
    unit: str | None
    of_transcripts: bool | None = None  # None where neither the format nor a header tells
    per_base: sparse.csr_matrix | None = None


def read_quantities(
    files: dict[str, Path], *, strand: str | None = None, cells_in: Axis | None = None, cells: pd.Index | None = None
) -> Quantities:
    """Read files of one kind, of genes or of transcripts."""
    check_choice("strand", strand, (None, *STRAND_COLUMNS))
    paths = list(files.values())
    if strand is None and _is_star(paths[0]):
        strand = _library_strand(paths[:: -(-len(paths) // 20)])

    def read(item: tuple[str, Path]) -> Quantities:
        return _read_file(*item, strand, cells_in, cells)

    parts = thread_map(read, list(files.items()), "Reading expression")
    first = next(parts)
    blocks, names = [first.values], list(first.cells)
    for path, part in zip(paths[1:], parts, strict=True):
        blocks.append(_in_order_of(first, part, path, paths[0]))
        names += part.cells
    check_unique(pd.Index(names), "cell", some(paths, 2))
    values = sparse.vstack(blocks, format="csr") if blocks[1:] else first.values
    # Only now: the other files' names never become Python objects.
    return first._replace(values=values, cells=names, features=first.features.set_axis(names_in(first.features.index)))


def by_gene(read: Quantities, annotation: File | None, source: object) -> Quantities:
    """Sum the values by gene if they are those of transcripts."""
    features = read.features
    if read.of_transcripts or (read.of_transcripts is None and are_transcripts(features, annotation)):
        ones, genes = summing(features, annotation, source)
        per_base = None
        if LENGTH in features and (features[LENGTH] > 0).all():
            per_base = read.values @ sparse.diags(1 / features[LENGTH].to_numpy()) @ ones
        read = read._replace(values=read.values @ ones, features=genes, of_transcripts=False, per_base=per_base)
    read.values.sort_indices()
    return read


def _in_order_of(first: Quantities, part: Quantities, path: Path, first_path: Path) -> sparse.csr_matrix:
    ours, theirs = first.features.index, part.features.index
    if part.unit != first.unit:
        raise ValueError(f"{path} and {first_path} come from different tools. Give files of one kind.")
    if ours.equals(theirs):
        return part.values
    if len(odd := ours.symmetric_difference(theirs)) or not (ours.is_unique and theirs.is_unique):
        raise ValueError(
            f"{path} and {first_path} list different genes, such as {some(odd, 3)}. One was made with another "
            "annotation, or is truncated. Quantify all cells alike."
        )
    return part.values[:, theirs.get_indexer(ours)]


def _is_star(path: Path) -> bool:
    return "ReadsPerGene" in path.name


def _star_counts(path: Path) -> pd.DataFrame:
    table = read_table(path, header=False, text="")
    if table.shape[1] != 4 or table.iloc[0, 0] != "N_unmapped":
        raise ValueError(f"{path} is not STAR's gene counts, which have four columns and begin with N_unmapped.")
    table = table.iloc[4:].set_axis(["gene", *STRAND_COLUMNS], axis=1).set_index("gene")
    check_named(table.index[-1:], "row", path)
    return pd.DataFrame(as_floats(table, path), table.index, table.columns)


def _library_strand(paths: list[Path]) -> str:
    totals = pd.DataFrame([_star_counts(path).sum() for path in paths]).sum()
    stranded = [side for side in STRAND_COLUMNS[1:] if totals[side] > 0.8 * (totals["forward"] + totals["reverse"])]
    strand = stranded[0] if stranded else "unstranded"
    logger.info(
        f"Using STAR's {strand} gene counts: {totals['forward']:,.0f} forward, {totals['reverse']:,.0f} reverse."
    )
    return strand


def _read_file(name: str, path: Path, strand: str | None, cells_in: Axis | None, cells: pd.Index | None) -> Quantities:
    if _is_star(path):
        counts = _star_counts(path)
        return Quantities(_checked(counts[[strand]].to_numpy().T, path), [name], counts[[]], keys.COUNTS)
    table = read_table(path, text=NOT_VALUES, unwanted=partial(_unused_columns, path))
    headers = _plain_headers(table.columns)
    if tool := quantifier_of(headers, path):
        return _of_one_cell(name, table.set_axis(headers, axis=1), tool, path)
    if unit := next((unit for unit in ("tpm", "fpkm") if unit in headers[1:]), None):  # Another tool's cell
        table = names_first(table, path)
        kept = begin_with(table.columns, f"({NOT_VALUES})$") | (np.arange(table.shape[1]) == 0)
        table = table.loc[:, kept].assign(cell_1=table.loc[:, table.columns.map(plain_header) == unit].iloc[:, 0])
        return _of_matrix(table, path, "columns", None)._replace(cells=[name], unit=unit)
    if table.shape[1] == 2 and lacks_header(table):  # As HTSeq writes a cell
        table = read_table(path, header=False, text="").set_axis(["gene", name], axis=1)
        cells_in = "columns"
    return _of_matrix(names_first(table, path), path, cells_in, cells)


def _plain_headers(names: Collection[str]) -> pd.Index:
    return pd.Index(list(map(plain_header, names)) if len(names) <= _MOST_COLUMNS_OF_A_CELL else [])


def _unused_columns(path: Path, names: list[str]) -> list[int]:
    headers = _plain_headers(names)
    if not (tool := quantifier_of(headers, path)) or tool.names not in headers:
        return []
    return [at for at, name in enumerate(headers) if at and name not in (tool.names, tool.counts, "tpm", "geneid")]


def _of_one_cell(name: str, table: pd.DataFrame, tool: Quantifier, path: Path) -> Quantities:
    table = table.set_axis((table[tool.names] if tool.names in table else table.iloc[:, 0]).array)
    check_named(table.index[-1:], "row", path)
    tpm = as_floats(table[["tpm"]], path).T
    if np.isnan(tpm).all() and not as_floats(table[[tool.counts]], path).any():  # kallisto divides by no reads.
        logger.warning(f"{path} has no reads, so its cell has no expression.")
        tpm = np.zeros_like(tpm)
    features = table.filter(["geneid"] if tool.of_transcripts else []).rename(columns={"geneid": keys.GENE_ID})
    return Quantities(_checked(tpm, path), [name], features, "tpm", tool.of_transcripts)


def _of_matrix(table: pd.DataFrame, path: Path, cells_in: Axis | None, cells: pd.Index | None) -> Quantities:
    is_featurecounts = {"geneid", LENGTH} <= set(table.columns.str.lower())
    values, names, described = split_matrix(
        table, path, cells_in="columns" if is_featurecounts else cells_in, cells=cells
    )
    features = pd.DataFrame(index=described.index)
    for header, text in described.items():
        if re.fullmatch(_LENGTH_COLUMN, str(header)):
            features[LENGTH] = as_floats(text.to_frame(), path)[:, 0]
        for key, pattern in GENE_HEADERS.items():
            if re.fullmatch(pattern, str(header)):
                blank = MISSING if key == keys.GENE_ID else [""]  # NA may be a symbol.
                features[key] = [None if value in blank else value for value in text.tolist()]
        if re.fullmatch(TRANSCRIPT_HEADER, str(header)):
            features[TRANSCRIPT] = text.tolist()
    if (is_tally := begin_with(features.index, _NOT_A_GENE)).any():
        values, features = values[:, ~is_tally], features[~is_tally]
    features, of_transcripts = by_transcript(features, table.columns[0])
    is_rsem = table.columns.str.endswith(".results").any()  # Its merged matrix holds expected counts.
    unit = keys.COUNTS if is_featurecounts or is_rsem else None
    return Quantities(_checked(zero_for_missing(values, path), path), list(names), features, unit, of_transcripts)


def _checked(values: np.ndarray, path: Path) -> sparse.csr_matrix:
    matrix = sparse_from_dense(values).tocsr()
    if not np.isfinite(values := matrix.data).all():
        raise ValueError(f"{path} has missing or infinite values. Write 0 where a gene was not seen.")
    if (values < 0).any():
        raise ValueError(f"{path} has negative values, such as {values.min():g}. Give TPM, not log or scaled values.")
    return matrix
