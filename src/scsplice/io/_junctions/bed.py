"""Read the junctions of regtools and LeafCutter: BED files."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy import sparse

from scsplice.io._junctions.build import Batch, Introns, cells_in_turn, checked_introns
from scsplice.io._paths import COMPRESSED, reading
from scsplice.io._tables.matrix_market import plain_or_gzipped

_ROW = r"[^\t]+\t\d+\t\d+\t[^\t]*\t[^\t]+\t[-+.?](\t|$)"
_ABOVE = r"(?i)track |browser |#[^\t]*$|#?chr\w*(\t\w+){3}\tscore\tstrand(\tthickStart|$)"


def read_bed(name: str, path: Path, lines: list[str]) -> Batch | None:
    """Return a file's cells, or None if its first `lines` show that it is no BED file."""
    skip = next((at for at, line in enumerate(lines) if not re.match(_ABOVE, line)), len(lines))
    if not any(lines[skip:]) and re.search(rf"\.(juncs?|bed){COMPRESSED}", path.name):
        none = np.empty(0, np.int64)
        return cells_in_turn([name], Introns([], none, none, none, none), none, [0])
    if not re.match(_ROW, row := "".join(lines[skip : skip + 1])):
        return None
    with reading(path, "a junction file of regtools or LeafCutter"):
        return _read_rows(name, path, skip, row)


def _read_columns(path: Path, width: int, numeric: list[int], skip: int = 0) -> list[pa.ChunkedArray]:
    types = {str(at): pa.int64() if at in numeric else pa.string() for at in range(width)}
    return csv.read_csv(
        path,
        csv.ReadOptions(column_names=list(types), skip_rows=skip, use_threads=False, block_size=1 << 24),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=types, null_values=[]),
    ).columns


def _read_rows(name: str, path: Path, skip: int, first: str) -> Batch:
    if (width := first.rstrip().count("\t") + 1) not in (6, 12, 14):
        raise ValueError(f"it has {width} columns, not 6, 12 or 14")
    columns = _read_columns(path, first.count("\t") + 1, [1, 2, 4], skip)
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
