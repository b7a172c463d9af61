"""Read STAR's junction files."""

import os
from codecs import BOM_UTF8
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from mudata import MuData
from pyarrow import csv

from scsplice._core.columns import runs
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, some
from scsplice._core.parallel import thread_map
from scsplice.io._cell_names.chosen import Cells, wanted_cells
from scsplice.io._expression.read import Expression
from scsplice.io._junctions.assemble import Reader, assemble
from scsplice.io._junctions.build import Batch, Introns, cells_in_turn, checked_introns
from scsplice.io._paths import File, Files, find_files, reading

SJ_ENDING = r"SJ\.out\.tab"
SJ_FILE = "STAR's SJ.out.tab, with nine tab-separated columns and no header"
SJ_ROW = r"[^\t]+(\t\d+){8}\s*$"
_BYTES_PER_TASK = 300_000
_COLUMNS = ["chrom", "start", "end", "strand", "motif", "annotated", "unique", "multimapped", "overhang"]


@shared_params
def read_star(
    path: Files,
    *,
    expression: Expression | None = None,
    cells: Cells | None = None,
    multimapped: bool = False,
    store: File | None = None,
) -> MuData:
    """Read the ``SJ.out.tab`` files that STAR (Dobin et al. 2013) wrote, one for each cell.

    Parameters
    ----------
    path
        A folder, which is searched with its subfolders; a list of files or folders; or a dict from each cell's name to
        its file. A cell is named by what precedes ``SJ.out.tab``, or else by its folder. Files may be gzipped.
    {expression}
    {cells}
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
    counted = ["unique", "multimapped"] if multimapped else ["unique"]
    files = list(find_files(path, [SJ_ENDING], "SJ.out.tab files").items())
    wanted, sizes = wanted_cells(cells, []), np.array([file.stat().st_size for _, file in files])
    _refuse_solo([file for _, file in files])
    note_empty([files[at][1] for at in np.flatnonzero(sizes == 0)])
    tasks = [files[run] for run in runs(sizes, _BYTES_PER_TASK)]
    batches = chain.from_iterable(thread_map(lambda task: _read_cells(dict(task), counted), tasks, "Reading junctions"))
    return assemble(
        batches, Reader("read_star", {"multimapped": multimapped}, trust_strands=True), wanted, expression, store
    )


def note_empty(files: list[Path]) -> None:
    """Name the files without a byte, which a failed job leaves as well as an empty well."""
    if files:
        logger.warning(f"Taking the empty files {some(files, 3)} for cells without reads. Check that their jobs ended.")


def _refuse_solo(files: list[Path]) -> None:
    @cache
    def runs_in(folder: Path) -> list[str]:
        with os.scandir(folder) as entries:
            folders = [Path(entry) for entry in entries if entry.is_dir()]
        return [each.name for each in folders if each.name.endswith("Solo.out") or (each / "SJ" / "raw").is_dir()]

    for file in files:
        if any(name.startswith(file.name.partition("SJ.out.tab")[0]) for name in runs_in(file.parent)):
            raise ValueError(f"{file} sums all cells of a STARsolo run. Read it with `sp.io.read_starsolo`.")


def _read_cells(files: dict[str, Path], counted: list[str]) -> list[Batch]:
    """Parse small files in one go, since starting the parser costs more than they do."""
    texts = []
    for file in files.values():
        with reading(file, SJ_FILE):
            texts.append(_text(file))
    return _batches(files, texts, counted)


def _batches(files: dict[str, Path], texts: list[bytes], counted: list[str]) -> list[Batch]:
    try:
        with reading(next(iter(files.values())), SJ_FILE):
            introns, counts = _parse(b"".join(texts), counted)
            ends = np.cumsum([text.count(b"\n") for text in texts]) if texts[1:] else np.array([len(counts)])
            if ends[-1] != len(counts):
                raise ValueError("it has blank lines")
            return [cells_in_turn(list(files), introns, counts, ends)]
    except ValueError:
        if len(texts) == 1:
            raise
    # On its own, a file with blank lines can be read, and a faulty one gets named.
    pairs = zip(files.items(), texts, strict=True)
    return [batch for file, text in pairs for batch in _batches(dict([file]), [text], counted)]


def read_sj(path: Path, counted: list[str]) -> tuple[Introns, np.ndarray]:
    """Return the introns of an ``SJ.out.tab``, and the sum of the `counted` columns."""
    return _parse(_text(path), counted)


def _text(path: Path) -> bytes:
    with pa.input_stream(path) as stream:
        text: bytes = stream.read().removeprefix(BOM_UTF8)  # Joined to another file, it would begin a contig.
    if text and not text.endswith(b"\n"):
        logger.warning(f"{path} does not end its last line, as STAR would. It may be truncated.")
        return text + b"\n"
    return text


def _parse(text: bytes, counted: list[str]) -> tuple[Introns, np.ndarray]:
    types = {"chrom": pa.string()} | dict.fromkeys(["start", "end", "strand", *counted], pa.int64())
    table = csv.read_csv(
        pa.BufferReader(text or b"\n"),  # A cell may have no junction.
        csv.ReadOptions(column_names=_COLUMNS, use_threads=False),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
    )
    counts = sum((table[name].to_numpy() for name in counted), np.zeros(len(table), np.int64))
    return checked_introns(*table.columns[:4]), counts
