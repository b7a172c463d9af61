"""Read junction counts that other tools tabulated, from files or from memory."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Literal

import pandas as pd
from anndata import AnnData
from mudata import MuData

from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice, logger
from scsplice._core.parallel import thread_map
from scsplice._events.conventions import SHIFTS
from scsplice.io._cell_names.chosen import Cells, wanted_cells
from scsplice.io._cell_names.spellings import BARCODE
from scsplice.io._expression.read import Expression, _copied
from scsplice.io._junctions.assemble import Reader, assemble
from scsplice.io._junctions.bed import read_bed
from scsplice.io._junctions.coordinates import on_introns
from scsplice.io._junctions.star import SJ_ROW, note_empty
from scsplice.io._junctions.tables import Table, of_object, read_folder, read_text
from scsplice.io._paths import File, Files, find_files, reading
from scsplice.io._tables.text import WORKBOOKS, first_lines

type Coordinates = Literal["intron", "bed", "exon"]

# A folder gives the files with the first of these that it has.
JUNCTION_ENDINGS = (
    r"\.juncswbarcodes",
    r"(\.bam)?\.juncs?",
    r"\.jcounts",
    r"(junctions)?\.bed",
    r"\.gct",
    r"matrix\.mtx",
    r"perind_numers\.counts\w*",
)
_RARER_ENDINGS = (r"(counts)?\.mtx", r"\.h5ad", r"junctions\.[ct]sv")
_DROPLET = rf"^{BARCODE}|(?<![A-Z])[ACGT]{{16}}(?![A-Z])"  # After a prefix, shorter ones may be a well's indexes.


@shared_params
def read_junctions(
    path: Files,
    *,
    expression: Expression | None = None,
    cells: Cells | None = None,
    annotation: File | None = None,
    coordinates: Coordinates | None = None,
    umi: bool | None = None,
    store: File | None = None,
) -> MuData:
    """Read junction counts of regtools, LeafCutter or featureCounts, or a table or matrix of them.

    Parameters
    ----------
    path
        A file, a folder, a list, or a dict by name. The content shows the format:

        - regtools' BED12 or LeafCutter's ``.junc``, a file for each cell;
        - regtools with barcodes, as two more columns or in a file of the same name that ends in ``.barcodes``;
        - featureCounts' ``.jcounts``, or LeafCutter's ``perind_numers``;
        - a CSV, TSV, GCT or xlsx table, either way round, with names such as ``chr1:100-200:+`` or ``chr1_100_200``,
          or with the columns `chrom`, `start`, `end` and `strand`;
        - a long table, with those names or columns and with `cell` and `count`, or that of SICILIAN and SpliZ;
        - ``matrix.mtx``, with ``barcodes.tsv`` and those names or columns in ``junctions.tsv`` or ``features.tsv``;
        - an h5ad file, as :func:`from_junctions` takes it.
    {expression}
    {cells}
    annotation
        A GTF or GFF3 file. Its introns show how a table counts positions, and it gives `expression` gene lengths.
    coordinates
        What a plain table's positions are: the intron's first and last base, 1-based; the intron as in BED; or the
        exon bases on either side. By default `annotation` shows it; else they are taken for the intron's.
    umi
        Whether the counts are molecules. By default only those of a table whose cells are barcodes are.
    {store}

    Returns
    -------
    `junctions` as from :func:`read_star`, with `uns["umi"]`. With `expression`, also `rna`. What a long table or an
    h5ad file says of each cell is kept in `obs`.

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
    check_choice("coordinates", coordinates, (None, *SHIFTS))
    files = find_files(path, JUNCTION_ENDINGS + _RARER_ENDINGS, "junction files (.junc, .bed, .jcounts, .mtx or .h5ad)")
    note_empty([file for file in files.values() if not file.stat().st_size and file.suffix in (".junc", ".bed")])
    tables = thread_map(lambda item: _read_file(*item), list(files.items()), "Reading junctions")
    first = next(tables)
    runs = [batch.run for batch in first.batches if batch.run] if len(files) == 1 else files
    wanted = wanted_cells(cells, runs)
    tables = chain([first], tables)
    if umi is None:
        umi, tables = _holds_umis(first), _alike(tables, _holds_umis(first))
        if umi and first.umi is None:
            logger.warning(
                "The cells are barcodes, so the counts are taken for UMIs. If they are reads, pass `umi=False`."
            )
    reader = Reader(
        "read_junctions", {"coordinates": coordinates, "annotation": annotation}, umi, annotation=annotation
    )
    return assemble(on_introns(tables, coordinates, annotation), reader, wanted, expression, store)


@shared_params
def from_junctions(
    counts: AnnData | pd.DataFrame,
    *,
    umi: bool = False,
    expression: Expression | None = None,
    annotation: File | None = None,
    coordinates: Coordinates | None = None,
) -> MuData:
    """Make a MuData from junction counts in memory.

    Parameters
    ----------
    counts
        Cells x junctions, which are left as they are. Junctions have names such as ``chr1:100-200:+``, or an AnnData
        has the columns `chrom`, `start`, `end` and `strand` in `var`. Its layer `counts` is used if it has one, and
        its `obs`, `gene_id` and `gene_name` are kept.
    umi
        Whether the counts are molecules. An AnnData may also say so in `uns["umi"]`.
    {expression}
    annotation, coordinates
        How the positions are counted, as in :func:`read_junctions`.

    Returns
    -------
    `junctions` as from :func:`read_star`, with `uns["umi"]`. With `expression`, also `rna`.

    Examples
    --------
    >>> counts = pd.DataFrame({"chr1:100-200:+": [3, 0], "chr1:100-500:+": [1, 2]}, index=["a", "b"])
    >>> sp.io.from_junctions(counts)["junctions"].shape
    (2, 2)
    """
    check_choice("coordinates", coordinates, (None, *SHIFTS))
    if not isinstance(counts, AnnData | pd.DataFrame):
        raise TypeError(
            f"`counts` must be an AnnData or a DataFrame that names its junctions, not {type(counts).__name__}."
        )
    table = of_object(counts, None, "`counts`")
    params = {"coordinates": coordinates, "annotation": annotation}
    reader = Reader("from_junctions", params, umi or bool(table.umi), annotation=annotation)
    return assemble(on_introns([table], coordinates, annotation), reader, None, expression, None)


def _read_file(name: str, path: Path) -> Table:
    if ".mtx" in path.suffixes:
        return read_folder(name, path)
    if path.suffix == ".h5ad":
        return of_object(_copied(path), name, path)
    if path.suffix.lower() not in WORKBOOKS:
        with reading(path, "a junction file"):
            lines = [line.rstrip("\r\n") for line in first_lines(path, 10)]
        if lines and re.match(SJ_ROW, lines[0]):
            raise ValueError(f"{path} has the columns of STAR's SJ.out.tab. Read it with `sp.io.read_star`.")
        if batch := read_bed(name, path, lines):
            return Table(path, [batch], None, False)
    return read_text(name, path)


def _holds_umis(table: Table) -> bool:
    if table.umi is not None:
        return table.umi
    cells = (cell for batch in table.batches for cell in batch.cells)
    return getattr(table.layout, "may_hold_umis", True) and all(map(re.compile(_DROPLET).search, cells))


def _alike(tables: Iterable[Table], umi: bool) -> Iterator[Table]:
    for table in tables:
        if _holds_umis(table) != umi:
            raise ValueError(
                f"{table.source} seems to hold {'reads' if umi else 'UMIs'}, unlike the files before it. "
                "Read them apart, or say which all hold with `umi=`."
            )
        yield table
