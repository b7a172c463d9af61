"""Read one sample's values and names, from a Matrix Market file, a table, an AnnData or a file for each cell."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys
from scsplice._core.checks import as_numbers
from scsplice._core.columns import in_memory
from scsplice._core.compress import sparse_from_dense
from scsplice._core.messages import some
from scsplice._core.parallel import thread_map
from scsplice._events.transcripts.models import GENE
from scsplice.io._expression.formats import quantifier_of
from scsplice.io._expression.read import _copied
from scsplice.io._paths import reading
from scsplice.io._tables.headers import CELL_HEADER, GENE_HEADERS, TRANSCRIPT_HEADER, can_head_names, plain_header
from scsplice.io._tables.matrices import NOT_VALUES, Axis, check_named, split_matrix, zero_for_missing
from scsplice.io._tables.matrix_market import matrix_shape, read_matrix
from scsplice.io._tables.numbers import MISSING, as_floats
from scsplice.io._tables.read import names_in, read_table, without_columns
from scsplice.io._tables.text import first_lines
from scsplice.io._transcripts.annotation import locate_transcripts
from scsplice.io._transcripts.layouts import Output

_IDS = rf"{TRANSCRIPT_HEADER}|feature[ _.]?id|pbid"
_GROUP, _COUNT = rf"{CELL_HEADER}|group[ _.]?id", r"(?i)(umi[ _.]?|read[ _.]?)?counts?|umis?|reads|n"
_TEXT = rf"{NOT_VALUES}|#.*|group[ _.]?id|nbExons"
_MOST_COLUMNS_OF_A_CELL = 20


class Sample(NamedTuple):
    """Cells x transcripts values. `var` is indexed by transcript, and has whatever genes the input names."""

    values: Any
    obs: pd.DataFrame
    var: pd.DataFrame
    source: str
    umi: bool | None = None
    models: Path | None = None  # The tool's own annotation


class Known(NamedTuple):
    """Names from other inputs, which may show which way round a plain table lies."""

    cells: pd.Index | None
    transcripts: pd.Index


def read_sample(output: Output, cells_in: Axis | None, known: Known) -> Sample:
    """Read a tool's file."""
    path, layout = output.path, output.layout
    if path.suffix == ".h5ad":
        return of_anndata(_copied(path), str(path))
    cells_in = cells_in or layout.cells_in
    sample = _of_matrix(output, cells_in) if ".mtx" in path.suffixes else _of_table(path, cells_in, known)
    models = output.beside(layout.models)
    umi = _isoquant_umis(models) if layout.tool == "IsoQuant" and models else layout.umi
    return sample._replace(umi=umi if sample.umi is None else sample.umi, models=models)


def of_anndata(adata: AnnData, source: str) -> Sample:
    """Take an AnnData's layer `counts`, or else its `X`."""
    values = in_memory(adata.layers.get(keys.COUNTS, adata.X))
    if values is None or ("log1p" in adata.uns and keys.COUNTS not in adata.layers):
        fault = "no values" if values is None else "normalised log values"
        raise ValueError(f"{source} has {fault} in `X`. Give raw counts there, or in the layer 'counts'.")
    values = values if sparse.issparse(values) else sparse_from_dense(as_numbers(values, source))
    var = adata.var.drop(columns=GENE, errors="ignore").assign(**_genes(adata.var))
    return Sample(values, adata.obs.copy(), var, source, adata.uns.get(keys.UMI))


def read_cell_files(outputs: Mapping[str, Output]) -> Sample:
    """Read the estimated counts of salmon, kallisto or RSEM."""
    paths = [output.path for output in outputs.values()]
    parts = thread_map(lambda path: _of_one_cell(read_table(path, text=_TEXT), path), paths, "Reading transcripts")
    first = next(parts)
    ids, rows = first.var.index, [first.values]
    for path, part in zip(paths[1:], parts, strict=True):
        if not (is_same := ids.equals(part.var.index)) and len(odd := ids.symmetric_difference(part.var.index)):
            raise ValueError(
                f"{path} and {paths[0]} list different transcripts, such as {some(odd, 3)}. One was made with another "
                "annotation, or is truncated. Quantify all cells alike."
            )
        rows.append(part.values if is_same else part.values[:, part.var.index.get_indexer(ids)])
    return first._replace(values=sparse.vstack(rows, format="csr"), obs=_named(list(outputs)))


def _named(names: Any) -> pd.DataFrame:
    return pd.DataFrame(index=pd.Index(np.asarray(names, object), dtype=object))


def _genes(described: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the first column that is headed like a gene's id, and the first like its name."""
    genes = {}
    for key, pattern in GENE_HEADERS.items():
        if headers := [name for name in (key, *described) if name in described and re.fullmatch(pattern, str(name))]:
            values = np.array(described[headers[0]], object)
            genes[key] = values.astype(str).astype(object)
            genes[key][pd.isna(values) | pd.Index(values).isin(MISSING)] = None
    return genes


def _isoquant_umis(models: Path) -> bool:
    """IsoQuant counts molecules in every mode but its default, and notes its command at the top of its models."""
    with reading(models, "a GTF file"):
        mode = re.search(r"Command line:.* (?:-m|--mode)[ =]+(\w+)", "".join(first_lines(models, 3)))
    return bool(mode and mode[1] != "bulk")


def _of_one_cell(table: pd.DataFrame, path: Path) -> Sample:
    plain = table.set_axis(table.columns.map(plain_header), axis=1)
    if not (tool := quantifier_of(plain.columns, path)) or not tool.of_transcripts:
        raise ValueError(f"{path} has no transcripts' counts of salmon, kallisto or RSEM, but {some(table.columns)}.")
    ids = names_in(plain[tool.names] if tool.names in plain else plain.iloc[:, 0])
    check_named(ids[-1:], "row", path)
    counts = sparse_from_dense(as_floats(plain[[tool.counts]].set_axis(ids), path).T).tocsr()
    var = _named(ids).assign(**_genes(plain.filter(["geneid"])))
    return Sample(counts, _named([path.name]), var, str(path), umi=False)


def _of_table(path: Path, cells_in: Axis | None, known: Known) -> Sample:
    table = read_table(path, text=_TEXT)
    table.columns = pd.Index([name.removeprefix("#") for name in table.columns], dtype=object)  # Of IsoQuant 3

    def headed(pattern: str) -> list[int]:
        return [at for at, name in enumerate(table.columns[:_MOST_COLUMNS_OF_A_CELL]) if re.fullmatch(pattern, name)]

    if table.shape[1] <= _MOST_COLUMNS_OF_A_CELL and quantifier_of(table.columns.map(plain_header), path):
        raise ValueError(f"{path} is one cell's file under another name. Name it as its tool did, such as quant.sf.")
    if headed(_IDS) and headed(_GROUP) and headed(_COUNT):
        return _of_long_table(table, path, headed(_IDS)[0], headed(_GROUP)[0], headed(_COUNT)[0])
    if (at := next(iter(headed(_IDS)), 0)) > 0:  # The genes come first, as in SiCeLoRe's.
        ids = table.iloc[:, at]
        table = without_columns(table, np.isin(np.arange(table.shape[1]), [at, *headed("")]))
        table.insert(0, keys.TRANSCRIPT_ID, ids, allow_duplicates=True)
    table = without_columns(table, np.asarray(table.columns == "nbExons"))
    if cells_in is None and len(known.transcripts):
        in_rows, in_columns = (
            (locate_transcripts(names_in(names), known.transcripts) >= 0).mean() > 0.5
            for names in (table.iloc[:, 0], table.columns)
        )
        cells_in = None if in_rows == in_columns else "columns" if in_rows else "rows"
    values, cells, described = split_matrix(table, path, cells_in=cells_in, cells=known.cells)
    var = _named(described.index).assign(**_genes(described))
    return Sample(sparse_from_dense(zero_for_missing(values, path)), _named(cells), var, str(path))


def _of_long_table(table: pd.DataFrame, path: Path, *places: int) -> Sample:
    (transcript, ids), (cell, cells) = (pd.factorize(table.iloc[:, at]) for at in places[:2])
    check_named(names_in(ids), "row", path)
    counts = zero_for_missing(as_floats(table.iloc[:, [places[2]]], path)[:, 0], path)
    var = _named(ids).assign(**_genes(table.iloc[np.unique(transcript, return_index=True)[1]]))
    return Sample(sparse.csr_matrix((counts, (cell, transcript))), _named(cells), var, str(path))


def _of_matrix(output: Output, cells_in: Axis | None) -> Sample:
    path, layout, shape = output.path, output.layout, matrix_shape(output.path)
    listed_in, barcodes = _companion(output, layout.features), _companion(output, layout.barcodes)
    features, cells = _listing(listed_in, layout.columns, shape), _listing(barcodes, ("id",), shape).iloc[:, 0]
    ids = features[next((name for name in features if re.fullmatch(_IDS, name) or name == "id"), features.columns[0])]
    if layout.tool == "pigeon" and ids.str.contains(":").all():  # Its later versions write PB.1.1:GENE.
        ids, features[keys.GENE_ID] = (ids.str.partition(":")[at] for at in (0, 2))
    is_square = len(cells) == len(ids) > 1
    if is_square and cells_in is None:
        raise ValueError(
            f"{path} has as many rows as columns, so its orientation is unclear. "
            "Say which are the cells, with `cells_in='rows'` or `cells_in='columns'`."
        )
    values = read_matrix(path, len(ids), len(cells), listed_in=listed_in)
    values = values.T if is_square and cells_in == "rows" else values
    return Sample(values, _named(cells), _named(ids).assign(**_genes(features)), str(path))


def _companion(output: Output, wildcards: tuple[str, ...]) -> Path:
    if found := output.beside(wildcards):
        return found
    example = wildcards[0].format(stem="*").replace("t[sx][vt]", "tsv")
    raise FileNotFoundError(f"{output.path} needs one list of names like {example} beside it. Put that there.")


def _listing(path: Path, columns: tuple[str, ...], shape: tuple[int, int]) -> pd.DataFrame:
    """Read a list of names. Its first row is a header if it looks like one, and the matrix has no room for it."""
    table = read_table(path, header=False).astype(object)
    if len(table) - 1 in shape and can_head_names(table.iat[0, 0]):
        return table[1:].set_axis(list(table.iloc[0]), axis=1)
    names = columns if table.shape[1] >= len(columns) else ("id",)
    return table.iloc[:, : len(names)].set_axis(list(names), axis=1)
