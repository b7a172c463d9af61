"""Read STAR's junction files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from mudata import MuData
from pyarrow import csv

from scsplice._core.docs import shared_params
from scsplice._core.messages import logger
from scsplice._core.parallel import thread_map
from scsplice.io._assemble import assemble
from scsplice.io._expression import Expression
from scsplice.io._junctions import Batch, Introns, checked_introns, one_cell
from scsplice.io._paths import File, Files, find_files, reading

SJ_ENDING = r"SJ\.out\.tab"
SJ_FILE = "STAR's SJ.out.tab, with nine tab-separated columns and no header"
_COLUMNS = ["chrom", "start", "end", "strand", "motif", "annotated", "unique", "multimapped", "overhang"]


@shared_params
def read_star(
    path: Files, *, expression: Expression | None = None, multimapped: bool = False, store: File | None = None
) -> MuData:
    """Read the ``SJ.out.tab`` files that STAR (Dobin et al. 2013) wrote, one for each cell.

    Parameters
    ----------
    path
        A folder, which is searched with its subfolders; a list of files or folders; or a dict from each cell's name to
        its file. A cell is named by what precedes ``SJ.out.tab``, or else by its folder. Files may be gzipped.
    expression
        The same cells' expression: an AnnData, which is copied, or what :func:`read_expression` reads.
    multimapped
        Also count reads that map to several places.
    {store}

    Returns
    -------
    The modality `junctions`, with counts in `X`, and `chrom`, `start`, `end` (the intron's first and last base,
    1-based) and `strand` (``.`` if unknown) in `var`. With `expression`, also `rna`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.sim.write_star(sp.sim.simulate(n_cells=10, n_genes=60, rng=0), folder)
    ...     mdata = sp.io.read_star(f"{folder}/star", expression=f"{folder}/tpm.tsv")
    >>> mdata["junctions"].n_obs, mdata["rna"].n_obs
    (10, 10)
    """

    def read(item: tuple[str, Path]) -> Batch:
        name, file = item
        if file.with_name(file.name.partition("SJ.out.tab")[0] + "Solo.out").is_dir():
            raise ValueError(f"{file} sums all cells of a STARsolo run. Read it with `sp.io.read_starsolo`.")
        with reading(file, SJ_FILE):
            return one_cell(name, *read_sj(file, ["unique", "multimapped"] if multimapped else ["unique"]))

    files = find_files(path, [SJ_ENDING], "SJ.out.tab files")
    batches = thread_map(read, list(files.items()), "Reading junctions")
    return assemble(batches, expression, store, umi=False, reader="read_star", params={"multimapped": multimapped})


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
    if text.size and text[-1] != ord("\n"):
        logger.warning(f"{path} does not end its last line, as STAR would. It may be truncated.")
    counts = sum((table[name].to_numpy() for name in counted), np.zeros(len(table), np.int64))
    return checked_introns(*table.columns[:4]), counts
