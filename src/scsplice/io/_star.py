"""Read STAR's junction files."""

from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from mudata import MuData
from pyarrow import csv

from scsplice._core.columns import runs
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger
from scsplice._core.parallel import thread_map
from scsplice.io._assemble import assemble
from scsplice.io._expression import Expression
from scsplice.io._junctions import Batch, Introns, cells_in_turn, checked_introns
from scsplice.io._paths import File, Files, find_files, reading

SJ_ENDING = r"SJ\.out\.tab"
SJ_FILE = "STAR's SJ.out.tab, with nine tab-separated columns and no header"
_BYTES_PER_TASK = 300_000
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
    counted = ["unique", "multimapped"] if multimapped else ["unique"]
    files = list(find_files(path, [SJ_ENDING], "SJ.out.tab files").items())
    tasks = [files[run] for run in runs(np.array([file.stat().st_size for _, file in files]), _BYTES_PER_TASK)]
    batches = chain.from_iterable(thread_map(lambda task: _read_cells(dict(task), counted), tasks, "Reading junctions"))
    return assemble(batches, expression, store, umi=False, reader="read_star", params={"multimapped": multimapped})


def _read_cells(files: dict[str, Path], counted: list[str]) -> list[Batch]:
    """Parse small files in one go, since starting the parser costs more than they do."""
    for file in files.values():
        if file.with_name(file.name.partition("SJ.out.tab")[0] + "Solo.out").is_dir():
            raise ValueError(f"{file} sums all cells of a STARsolo run. Read it with `sp.io.read_starsolo`.")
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
        text: bytes = stream.read()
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
