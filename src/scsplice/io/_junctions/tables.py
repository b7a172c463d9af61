"""Read junction counts from wide and long tables, Matrix Market folders, and objects in memory."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys
from scsplice._core.checks import as_counts, as_numbers, check_unique, unframed
from scsplice._core.columns import in_memory
from scsplice._core.messages import logger, some
from scsplice.io._cell_names.chosen import listed_cells
from scsplice.io._junctions import layouts
from scsplice.io._junctions.build import Batch, Introns, JunctionIndex
from scsplice.io._junctions.layouts import Columns, Ids, columns_layout, headed
from scsplice.io._junctions.places import Places, from_columns, from_ids, likeness, places_of
from scsplice.io._junctions.star import SJ_FILE, SJ_ROW, read_sj
from scsplice.io._paths import COMPRESSED, reading
from scsplice.io._tables.columns import typed_columns
from scsplice.io._tables.matrices import check_named, names_first, split_matrix, without_row_numbers, zero_for_missing
from scsplice.io._tables.matrix_market import plain_or_gzipped, read_matrix
from scsplice.io._tables.numbers import as_floats
from scsplice.io._tables.read import names_in, read_table, without_columns
from scsplice.io._tables.text import first_lines

_JUNCTION_FILES = ("junctions.tsv", "features.tsv", "genes.tsv", "junctions.csv", "junctions.txt", "SJ.out.tab")
_CELL_FILES = ("barcodes.tsv", "cells.tsv", "barcodes.csv", "barcodes.txt", "cells.txt")
_STAR = Ids("STAR", "intron", "")


class Table(NamedTuple):
    """One input's cells, run by run, with the junctions' positions as it wrote them."""

    source: object
    batches: list[Batch]
    layout: Columns | Ids | None  # None for a BED file, whose positions are the intron's by now
    umi: bool | None = None


def read_text(name: str, path: Path) -> Table:
    """Read a table with a column for each cell or junction, or with a row for each pair of them."""
    table = without_row_numbers(read_table(path, text=layouts.TEXT))
    layout = columns_layout(table.columns)
    if headed(layouts.CELL_COLUMNS, table.columns) and (layout or _id_column(table)):
        if (table.dtypes == np.float64).sum() > 1:  # Labels such as 1.10 must not become numbers.
            table = without_row_numbers(read_table(path, text=layouts.ALL_BUT_COUNTS))
        return _read_long(name, table, layout, path)
    if layout is None:
        places, values, cells = _split_by_ids(names_first(table, path), path)
    else:
        check_named(names_in(table[headed(layout.chrom, table.columns)[0]]), "row", path)
        places = from_columns(table, layout, path)
        counts = without_columns(
            table, table.columns.isin(["", *headed([*layout[2:7], layout.describing], table.columns)])
        )
        labels = table[headed(layout.chrom, table.columns)[0]] + ":" + table[headed(layout.start, table.columns)[0]]
        values, cells, _ = split_matrix(
            pd.concat([labels.rename("junction"), counts], axis=1), path, cells_in="columns"
        )
        values = values if len(places.introns.start) == len(table) else values[:, places.rows]
    counts = as_counts(zero_for_missing(values, path).T, str(path)).T  # Turned, so that they stay by cell.
    batch = Batch(list(cells), places.introns, counts, name)
    if headed(layouts.COUNT_COLUMN, cells[:2]) and len(cells) <= 2:
        _check_one_cell(table, cells, path)
        batch = batch._replace(cells=[name], run=None)
    return Table(path, [_each_once(batch, path)], places.layout)


def _check_one_cell(table: pd.DataFrame, counted: pd.Index, path: Path) -> None:
    """Refuse a table with a column such as `count` unless all else in it describes the junctions."""
    others = [each for each in table.columns[1:] if each and not re.fullmatch(layouts.TEXT, each)]
    if len(others := others + headed(layouts.RUN_COLUMNS, table.columns)) > 1:
        raise ValueError(
            f"{path} has the columns {some(others)}, of which {some(headed(layouts.COUNT_COLUMN, counted))} is no "
            "cell's name. Name the column of cells 'cell' or, if the file is of one cell, keep only its counts."
        )


def _split_by_ids(table: pd.DataFrame, path: Path) -> tuple[Places, np.ndarray, pd.Index]:
    rows = names_in(table.iloc[:, 0])
    in_rows = table.shape[1] < 2 or likeness(rows) >= likeness(table.columns[1:])
    if in_rows:
        check_named(rows, "row", path)
        from_ids(rows[:50], path)  # So that a table of something else is called that
    if re.fullmatch(r"\d+/\d+", str(table.iloc[0, -1])):  # LeafCutter's reads of the intron, over those of its cluster
        table = table.apply(lambda column: column.str.replace(r"/\d+$", "", regex=True))
    values, cells, features = split_matrix(table, path, cells_in="columns" if in_rows else "rows")
    return from_ids(features.index, path), values, cells


def _id_column(table: pd.DataFrame) -> str | None:
    named = (header for header in headed(layouts.ID_COLUMNS, table.columns) if likeness(names_in(table[header][:50])))
    return next(named, None)


def _read_long(name: str, table: pd.DataFrame, layout: Columns | None, path: Path) -> Table:
    check_unique(table.columns, "column", str(path))
    named = next(found for pattern in layouts.CELL_COLUMNS if (found := headed(pattern, table.columns)))
    cell = max(named, key=lambda header: table[header].nunique())  # A sample may be a cell, or a plate of wells.
    counted = headed(layouts.COUNT_COLUMN, table.columns)
    if len(counted) != 1:
        raise ValueError(
            f"{path} has a row for each cell and junction, and the columns of counts {some(counted)}. "
            "Keep one such column, and name it 'count'."
        )
    places = from_columns(table, layout, path) if layout else from_ids(names_in(table[_id_column(table)]), path)
    table = table.iloc[places.rows]
    check_named(names_in(table[cell].drop_duplicates()), "cell", path)
    values = zero_for_missing(as_floats(table[counted], path)[:, 0], path)
    index = JunctionIndex()
    junction = index.number(places.introns)
    run_column = next((header for header in headed(layouts.RUN_COLUMNS, table.columns) if header != cell), None)
    # The same barcode in two samples is two cells.
    is_shared = run_column and table.groupby(cell)[run_column].nunique().max() > 1
    batches, owner = [], np.full(len(table), -1)
    for run, rows in (table.groupby(run_column).indices if is_shared else {name: np.arange(len(table))}).items():
        codes, cells = pd.factorize(names_in(table[cell].iloc[rows]))
        if (repeated := pd.MultiIndex.from_arrays([codes, junction[rows]]).duplicated()).any():
            raise ValueError(
                f"{path} has several rows for the cell {cells[codes[repeated.argmax()]]!r} and the junction "
                f"{_name(places.introns, rows[repeated.argmax()])}. Add them up, or keep one if they are copies."
            )
        counts = sparse.csr_matrix((values[rows], (codes, junction[rows])), shape=(len(cells), len(index)))
        batches.append(Batch(list(cells), index.introns(), as_counts(counts.T, str(path)).T, str(run)))
        owner[rows] = owner.max() + 1 + codes
    obs = _about_cells(table.drop(columns=[cell, *counted]), owner, junction, path)
    ends = np.cumsum([len(batch.cells) for batch in batches])
    batches = [each._replace(obs=obs[end - len(each.cells) : end]) for each, end in zip(batches, ends, strict=True)]
    return Table(path, batches, places.layout, True if "umi" in counted[0].lower() else None)


def _about_cells(table: pd.DataFrame, cell: np.ndarray, junction: np.ndarray, path: Path) -> pd.DataFrame:
    """Return the columns that have one value for each cell, unless they describe the junctions."""

    def follows(values: np.ndarray, owner: np.ndarray) -> bool:
        of_owner = np.empty(owner.max(initial=0) + 1, values.dtype)
        of_owner[owner] = values
        return bool((of_owner[owner] == values).all())

    codes = {header: pd.factorize(values)[0] for header, values in table.items() if header}
    kept = [header for header, values in codes.items() if follows(values, cell) and not follows(values, junction)]
    obs = table[kept].iloc[np.unique(cell, return_index=True)[1]].astype(str).reset_index(drop=True)
    return typed_columns(obs, path).rename(columns=lambda header: header.replace("/", "_"))


def read_folder(name: str, path: Path) -> Table:
    """Read a Matrix Market file, and the lists of junctions and cells beside it."""
    if path.parent.match("SJ/raw"):
        raise ValueError(f"{path} is STARsolo's. Read it with `sp.io.read_starsolo`.")
    listed, cells = _beside(path, _JUNCTION_FILES), listed_cells(_beside(path, _CELL_FILES))
    with reading(listed, "a list of junctions"):
        first = "".join(first_lines(listed, 1))
    if re.match(SJ_ROW, first):
        with reading(listed, SJ_FILE):
            places = Places(read_sj(listed, [])[0], _STAR)
    else:
        table = read_table(listed, header=not likeness(pd.Index(re.split(r'["\t,\r\n]', first))))
        at = max(range(table.shape[1]), key=lambda at: likeness(names_in(table.iloc[:50, at])))
        places = places_of(table.set_axis(names_in(table.iloc[:, at])), listed)
    check_unique(pd.Index(cells), "cell", str(_beside(path, _CELL_FILES)))
    counts = as_counts(read_matrix(path, len(places.introns.start), len(cells), listed_in=listed).T, str(path)).T
    return Table(path, [_each_once(Batch(cells, places.introns, counts, name), path)], places.layout)


def _beside(matrix: Path, names: tuple[str, ...]) -> Path:
    prefixes = dict.fromkeys([re.sub(rf"(matrix|counts)?\.mtx{COMPRESSED}", "", matrix.name), ""])
    stems = [f"{prefix}{mark}" for prefix in prefixes for mark in (("", ".", "_") if prefix else ("",))]
    for path in (matrix.with_name(stem + name) for stem in stems for name in names):
        if found := plain_or_gzipped(path):
            return found
    raise FileNotFoundError(f"{matrix} has no {stems[0]}{names[0]} or {stems[0]}{names[1]} beside it. Put one there.")


def of_object(counts: AnnData | pd.DataFrame, name: str | None, source: object) -> Table:
    """Take cells x junctions from memory, or junctions x cells where the names leave no doubt."""
    if isinstance(counts, AnnData):
        values, obs, var, umi = _raw_counts(counts, source), counts.obs, counts.var, counts.uns.get(keys.UMI)
    else:
        values, umi = unframed(counts), None
        obs, var = (pd.DataFrame(index=names) for names in counts.axes)
    if 0 in values.shape:
        raise ValueError(f"{source} has no cells or no junctions. Give cells x junctions.")
    values = values.copy() if sparse.issparse(values) else zero_for_missing(as_numbers(values, str(source)), source)
    if not columns_layout(var.columns) and (columns_layout(obs.columns) or likeness(obs.index) > likeness(var.index)):
        values, obs, var = values.T, var, obs
    check_unique(cells := obs.index.astype(str), "cell", str(source))
    places = places_of(var, source)
    genes = var[var.columns.intersection([keys.GENE_ID, keys.GENE_NAME])].iloc[places.rows]
    values = as_counts(values, str(source))[:, places.rows]
    batch = Batch(list(cells), places.introns, values, name, obs, genes if genes.size else None)
    return Table(source, [_each_once(batch, source)], places.layout, None if umi is None else bool(umi))


def _raw_counts(adata: AnnData, source: object) -> Any:
    if keys.COUNTS in adata.layers:
        logger.info(f"Taking the counts of {source} from its layer {keys.COUNTS!r}.")
        return in_memory(adata.layers[keys.COUNTS])
    if adata.X is None:
        raise ValueError(f"{source} has no `X` and no layer {keys.COUNTS!r}. Put the junctions' counts in one.")
    return in_memory(adata.X)


def _name(introns: Introns, row: int) -> str:
    return f"{introns.contigs[introns.contig[row]]}:{introns.start[row]}-{introns.end[row]}"


def _each_once(batch: Batch, source: object) -> Batch:
    """Drop copies of a row. Some tables list a junction once for each of its genes or ends; a sum would double it."""
    introns, counts, genes = batch.introns, batch.counts, batch.genes
    _, firsts, same = np.unique(JunctionIndex().number(introns), return_index=True, return_inverse=True)
    if len(firsts) < len(same):
        if len(odd := (counts != counts[:, firsts[same]]).nonzero()[1]):
            raise ValueError(
                f"{source} has the duplicate junction {_name(introns, odd[0])} with different counts. "
                "Keep one row for each junction."
            )
        logger.info(f"Left out {len(same) - len(firsts):,} copies of junctions that {source} lists several times.")
        introns, counts, genes = introns.take(firsts), counts[:, firsts], None if genes is None else genes.iloc[firsts]
    return batch._replace(introns=introns, counts=counts.tocsr(), genes=genes)
