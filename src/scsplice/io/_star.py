"""Read STAR's junction files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from mudata import MuData
from pyarrow import csv

from scsplice._core import keys
from scsplice._core.container import new_mudata
from scsplice._core.parallel import thread_map
from scsplice.io._junctions import Batch, Introns, build_junctions, checked_introns, one_cell
from scsplice.io._paths import Files, find_files, reading

SJ_ENDING = r"SJ\.out\.tab"
SJ_FILE = "STAR's SJ.out.tab, with nine tab-separated columns and no header"
_COLUMNS = ["chrom", "start", "end", "strand", "motif", "annotated", "unique", "multimapped", "overhang"]


def read_star(path: Files, *, multimapped: bool = False) -> MuData:
    """Read the ``SJ.out.tab`` files that STAR (Dobin et al. 2013) wrote, one for each cell."""

    def read(item: tuple[str, Path]) -> Batch:
        name, file = item
        with reading(file, SJ_FILE):
            return one_cell(name, *read_sj(file, ["unique", "multimapped"] if multimapped else ["unique"]))

    files = find_files(path, [SJ_ENDING], "SJ.out.tab files")
    batches = thread_map(read, list(files.items()), "Reading junctions")
    junctions = build_junctions(batches, umi=False, reader="read_star", params={"multimapped": multimapped})
    return new_mudata({keys.JUNCTIONS: junctions})


def read_sj(path: Path, counted: list[str]) -> tuple[Introns, np.ndarray]:
    """Return the introns of an ``SJ.out.tab``, and the sum of the `counted` columns."""
    types = {"chrom": pa.string()} | dict.fromkeys(["start", "end", "strand", *counted], pa.int64())
    with pa.input_stream(path) as stream:
        text = stream.read_buffer()
    table = csv.read_csv(
        pa.BufferReader(text if text.size else b"\n"),  # A cell may have no junction.
        csv.ReadOptions(column_names=_COLUMNS, use_threads=False),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
    )
    counts = sum((table[name].to_numpy() for name in counted), np.zeros(len(table), np.int64))
    return checked_introns(*table.columns[:4]), counts
