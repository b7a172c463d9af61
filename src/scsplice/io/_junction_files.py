"""Read the junctions of regtools, LeafCutter and featureCounts, and plain tables of junctions."""

import re
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from mudata import MuData
from pyarrow import csv
from scipy import sparse

from scsplice._core.checks import as_counts
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice, logger, some
from scsplice._core.parallel import thread_map
from scsplice.io._assemble import assemble
from scsplice.io._cell_names import BARCODE
from scsplice.io._expression import Expression
from scsplice.io._junctions import Batch, Introns, JunctionIndex, cells_in_turn, checked_introns
from scsplice.io._layout import head
from scsplice.io._matrix_market import plain_or_gzipped, read_barcodes, read_counts, required
from scsplice.io._matrix_tables import NOT_VALUES, check_named, names_first, split_matrix, without_row_numbers
from scsplice.io._numbers import as_floats
from scsplice.io._paths import COMPRESSED, File, Files, find_files, reading
from scsplice.io._tables import begin_with, names_in, read_table

JUNCTION_ENDINGS = (
    r"\.juncswbarcodes",
    r"(\.bam)?\.juncs?",
    r"\.jcounts",
    r"(junctions)?\.bed",
    r"\.gct",
    r"matrix\.mtx",
)
_BED = "a junction file of regtools or LeafCutter"
_BED_ROW = r"[^\t]+\t\d+\t\d+\t[^\t]*\t[^\t]+\t[-+.?](\t|$)"
_STAR_ROW = r"[^\t]+(\t\d+){8}$"
_ID = r"^(?P<chrom>.+?)[:_](?P<start>\d+)[-:_](?P<end>\d+)(?:[:_(]?(?P<strand>[-+.*?])\)?|:(?P<code>[012]))?$"
_PLACE = {"chrom": "chr|chrom|chromosome|contig|seqnames", "start": "start", "end": "end|stop", "strand": "strand"}
_NOT_COUNTS = rf"{NOT_VALUES}|#?({'|'.join(_PLACE.values())})|Site[12]_\w+|SecondaryGenes"
_SHIFTS = {"intron": (0, 0), "bed": (1, 0), "exon": (1, -1)}


@shared_params
def read_junctions(
    path: Files,
    *,
    expression: Expression | None = None,
    coordinates: Literal["intron", "bed", "exon"] = "intron",
    umi: bool | None = None,
    store: File | None = None,
) -> MuData:
    """Read junction counts of regtools, LeafCutter or featureCounts, or a plain table of them.

    Parameters
    ----------
    path
        A file, a folder, a list, or a dict by name. The content shows the format:

        - regtools' BED12 or LeafCutter's ``.junc``, a file for each cell;
        - regtools with barcodes, as two more columns or in a file of the same name that ends in ``.barcodes``;
        - featureCounts' ``.jcounts``;
        - a CSV, TSV, GCT or xlsx table, either way round, with names such as ``chr1:100-200:+`` or ``chr1_100_200``,
          or with the columns `chrom`, `start`, `end` and `strand`;
        - ``matrix.mtx``, with ``barcodes.tsv`` and a table of those columns in ``junctions.tsv``.
    expression
        The same cells' expression: an AnnData, which is copied, or what :func:`read_expression` reads.
    coordinates
        What a plain table's positions are: the intron's first and last base, 1-based; the intron as in BED; or the
        exon bases on either side. The tools' own formats need no such choice.
    umi
        Whether the counts are molecules. By default only those of a plain table whose cells are barcodes are.
    {store}

    Returns
    -------
    `junctions` as from :func:`read_star`, with `uns["umi"]`. With `expression`, also `rna`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pd.DataFrame({"a": [3], "b": [0]}, index=["chr1_100_200"]).to_csv(f"{folder}/junctions.csv")
    ...     sp.io.read_junctions(f"{folder}/junctions.csv")["junctions"].to_df()
       chr1:100-200:.
    a               3
    b               0
    """
    check_choice("coordinates", coordinates, _SHIFTS)

    def read(item: tuple[str, Path]) -> tuple[Batch, bool]:
        return _read_file(*item, _SHIFTS[coordinates])

    files = find_files(path, JUNCTION_ENDINGS, "junction files (.junc, .bed, .jcounts, .gct or matrix.mtx)")
    results = thread_map(read, list(files.items()), "Reading junctions")
    first, is_plain = next(results)
    if umi is None and (umi := is_plain and all(re.match(BARCODE, cell) for cell in first.cells)):
        logger.warning("The cells are barcodes, so the counts are taken for UMIs. If they are reads, pass `umi=False`.")
    batches = chain([first], (batch for batch, _ in results))
    return assemble(
        batches, expression, store, umi=bool(umi), reader="read_junctions", params={"coordinates": coordinates}
    )


def _read_file(name: str, path: Path, shift: tuple[int, int]) -> tuple[Batch, bool]:
    """Return a file's cells, and whether it is a plain table."""
    if ".mtx" in path.suffixes:
        return _read_sparse(name, path, shift), True
    if path.suffix.lower() != ".xlsx":
        with reading(path, "a junction file in UTF-8 text"):
            lines = [line.rstrip("\n") for line in head(pa.input_stream(path), 2)]
        skip = int(bool(lines) and lines[0].startswith("track "))
        row = "".join(lines[skip : skip + 1])
        if re.match(_STAR_ROW, row):
            raise ValueError(f"{path} has the columns of STAR's SJ.out.tab. Read it with `sp.io.read_star`.")
        if not any(lines[skip:]) and re.search(rf"\.(juncs?|bed){COMPRESSED}", path.name):
            none = np.empty(0, np.int64)
            return cells_in_turn([name], Introns([], none, none, none, none), none, [0]), False
        if re.match(_BED_ROW, row):
            with reading(path, _BED):
                return _read_bed(name, path, skip, row.count("\t") + 1), False
    table = without_row_numbers(read_table(path, text=_NOT_COUNTS))
    if "Site1_location" in table:
        return _read_jcounts(name, table, path), False
    return _read_plain(name, table, path, shift), True


def _read_columns(path: Path, width: int, numeric: list[int], skip: int = 0) -> list[pa.ChunkedArray]:
    types = {str(at): pa.int64() if at in numeric else pa.string() for at in range(width)}
    return csv.read_csv(
        path,
        csv.ReadOptions(column_names=list(types), skip_rows=skip, use_threads=False, block_size=1 << 24),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=types, null_values=[]),
    ).columns


def _read_bed(name: str, path: Path, skip: int, width: int) -> Batch:
    if width not in (6, 12, 14):
        raise ValueError(f"it has {width} columns, not 6, 12 or 14")
    columns = _read_columns(path, width, [1, 2, 4], skip)
    start, end = columns[1].to_numpy() + 1, columns[2].to_numpy()
    if width > 6:  # The span includes an anchor on each side.
        sizes = pc.extract_regex(columns[10], r"^(?P<left>\d+),(?P<right>\d+),?$")
        if sizes.null_count:
            raise ValueError("a row does not have two blocks")
        left, right = (pc.struct_field(sizes, side).cast(pa.int64()).to_numpy() for side in ("left", "right"))
        start, end = start + left, end - right
    introns = checked_introns(columns[0], start, end, columns[5])
    if width == 14:
        return _by_barcode(name, introns, columns[13])
    if beside := plain_or_gzipped(path.with_name(re.sub(rf"\.\w+?{COMPRESSED}", "", path.name) + ".barcodes")):
        with reading(beside, "regtools' list of barcodes"):
            return _by_barcode(name, introns, _read_columns(beside, 2, [])[1])
    return cells_in_turn([name], introns, columns[4].to_numpy(), [len(start)])


def _by_barcode(run: str, introns: Introns, lists: pa.ChunkedArray) -> Batch:
    """Split each junction's ``barcode:reads,barcode:reads``."""
    if len(lists) != len(introns.start):
        raise ValueError(f"it lists barcodes for {len(lists):,} junctions, but there are {len(introns.start):,}")
    split = pc.split_pattern(pc.utf8_rtrim(lists.combine_chunks(), ","), ",")
    pairs = pc.extract_regex(split.flatten(), r"^(?P<cell>.+):(?P<reads>\d+)$")
    if pairs.null_count:
        raise ValueError("its barcodes are not listed as barcode:count")
    codes, cells = pd.factorize(pairs.field("cell").to_numpy(zero_copy_only=False), sort=True)
    entries = (pairs.field("reads").cast(pa.int32()).to_numpy(), (codes, pc.list_parent_indices(split).to_numpy()))
    counts = sparse.csr_matrix(entries, shape=(len(cells), len(lists)))
    is_cell = ~np.isin(cells, ["?", "-"])  # Reads without a barcode
    return Batch(list(cells[is_cell]), introns, counts[is_cell], run)


def _read_jcounts(name: str, table: pd.DataFrame, path: Path) -> Batch:
    """Read featureCounts' sites, which are the exon bases on either side."""
    table = table[table["Site1_chr"] == table["Site2_chr"]]
    places = table[["Site1_chr", "Site1_location", "Site2_location", "Site1_strand"]].set_axis(list(_PLACE), axis=1)
    counts = table.iloc[:, table.columns.get_loc("Site2_strand") + 1 :]
    return _tabulated(name, places, counts, path, _SHIFTS["exon"])


def _place_columns(table: pd.DataFrame) -> dict[str, str] | None:
    """Return the headers of the columns that place junctions, if there are such."""
    found = {key: name for name in table.columns for key in _PLACE if re.fullmatch(f"(?i)#?({_PLACE[key]})", name)}
    return found if {"chrom", "start", "end"} <= set(found) else None


def _read_plain(name: str, table: pd.DataFrame, path: Path, shift: tuple[int, int]) -> Batch:
    if headers := _place_columns(table):
        places = pd.DataFrame({key: table[header] for key, header in headers.items()})
        check_named(names_in(places["chrom"]), "row", path)
        return _tabulated(name, places, table.drop(columns=["", *headers.values()], errors="ignore"), path, shift)
    table = names_first(table, path)
    rows = names_in(table.iloc[:, 0])
    in_rows = table.shape[1] < 2 or begin_with(rows, _ID).mean() >= begin_with(table.columns[1:], _ID).mean()
    ids = pd.Series(rows if in_rows else table.columns[1:], dtype=object)
    places = ids.str.extract(_ID)
    if (unnamed := places["chrom"].isna()).any():
        raise ValueError(
            f"{path} is not a table of junctions: {some(ids[unnamed], 3)} do not read like 'chr1:100-200:+'. Name "
            "junctions so, or give the columns chrom, start, end and strand. Of LeafCutter, give the .junc files."
        )
    places["strand"] = places["strand"].where(places["strand"].notna(), places["code"]).astype(str)
    values, cells, _ = split_matrix(table, path, cells_in="columns" if in_rows else "rows")
    return _counted(name, cells, _introns(places, path, shift), values, path)


def _tabulated(name: str, places: pd.DataFrame, counts: pd.DataFrame, path: Path, shift: tuple[int, int]) -> Batch:
    labels = places["chrom"] + ":" + places["start"]
    values, cells, _ = split_matrix(pd.concat([labels.rename("junction"), counts], axis=1), path, cells_in="columns")
    return _counted(name, cells, _introns(places, path, shift), values, path)


def _counted(name: str, cells: pd.Index, introns: Introns, values: np.ndarray, path: Path) -> Batch:
    counts = as_counts(values.T, str(path)).T  # Turned, so that they stay by cell.
    return _each_once(Batch(list(cells), introns, counts, name), path)


def _introns(places: pd.DataFrame, path: Path, shift: tuple[int, int]) -> Introns:
    ends = as_floats(places[["start", "end"]], path) + shift
    with reading(path, "a table of junctions", "Correct that row."):
        if not (np.isfinite(ends) & (ends == np.rint(ends)) & (np.abs(ends) < 2**62)).all():
            raise ValueError("a position is missing, or is no whole number")
        strand = np.array(places["strand"].tolist() if "strand" in places else ["."] * len(places), dtype=object)
        return checked_introns(
            places["chrom"].tolist(), ends[:, 0].astype(np.int64), ends[:, 1].astype(np.int64), strand
        )


def _each_once(batch: Batch, path: Path) -> Batch:
    """Drop copies of a row. Some tables list a junction once for each of its genes or ends; a sum would double it."""
    introns, counts = batch.introns, batch.counts
    _, firsts, same = np.unique(JunctionIndex().number(introns), return_index=True, return_inverse=True)
    if len(firsts) < len(same):
        if len(odd := (counts != counts[:, firsts[same]]).nonzero()[1]):
            contig, start, end, _ = (column[odd[0]] for column in introns[1:])
            raise ValueError(
                f"{path} has the duplicate junction {introns.contigs[contig]}:{start}-{end} with different counts. "
                "Keep one row for each junction."
            )
        introns, counts = introns.take(firsts), counts[:, firsts]
    return batch._replace(introns=introns, counts=counts.tocsr())


def _read_sparse(name: str, path: Path, shift: tuple[int, int]) -> Batch:
    if path.parent.match("SJ/raw"):
        raise ValueError(f"{path} is STARsolo's. Read it with `sp.io.read_starsolo`.")
    table = read_table(listed := required(path.with_name("junctions.tsv")))
    if not (headers := _place_columns(table)):
        raise ValueError(f"{listed} has the columns {some(table.columns)}. It needs chrom, start and end.")
    introns = _introns(pd.DataFrame({key: table[header] for key, header in headers.items()}), listed, shift)
    cells = read_barcodes(required(path.with_name("barcodes.tsv"))).to_pylist()
    counts = read_counts(path, len(table), np.arange(len(cells), dtype=np.int32), len(cells), listed_in=listed)
    return _each_once(Batch(cells, introns, counts, name), path)
