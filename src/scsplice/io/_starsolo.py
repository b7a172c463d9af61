"""Read the junction and gene matrices of STARsolo."""

import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import keys
from scsplice._core.checks import check_unique
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, some
from scsplice.io._assemble import assemble
from scsplice.io._cell_names import BARCODE
from scsplice.io._expression import Expression, distinct_genes
from scsplice.io._junctions import Batch, cell_table
from scsplice.io._matrix_market import chosen_cells, plain_or_gzipped, read_barcodes, read_counts, required
from scsplice.io._paths import File, Files, existing, names_of, reading, walk
from scsplice.io._star import SJ_FILE, read_sj
from scsplice.io._tables import read_table

_GENE_FOLDERS = ("Gene", "GeneFull", "GeneFull_Ex50pAS", "GeneFull_ExonOverIntron")
_UMI_MODES = ("1MM_CR", "1MM_All", "1MM_Directional", "1MM_Directional_UMItools", "Exact", "NoDedup")
_READ_MODES = ("NoDedup", "Exact")  # Without collapsing, the counts equal those of `read_star`.


class _Run(NamedTuple):
    name: str
    folder: Path
    matrix: str
    umi: bool
    genes: Path | None
    cells: pd.Index


@shared_params
def read_starsolo(
    path: Files,
    *,
    expression: Expression | Literal[False] | None = None,
    cells: File | Iterable[str] | Mapping[str, File | Iterable[str]] | None = None,
    genes: str | None = None,
    dedup: str | None = None,
    umi: bool | None = None,
    store: File | None = None,
) -> MuData:
    """Read runs of STARsolo (Kaminow et al. 2021) that were made with ``--soloFeatures Gene SJ``.

    Parameters
    ----------
    path
        A ``Solo.out`` folder, a folder with one or more below it, a list of those, or a dict by the name of the run.
    expression
        By default the runs' own gene counts. Else an AnnData, what :func:`read_expression` reads, or False for none.
    cells
        Barcodes to keep, as a list or a file, or a dict of those by run. By default the filtered barcodes of a droplet
        run, and all cells of a SmartSeq run.
    genes
        The folder that gives the filtered barcodes and expression: by default ``"Gene"``, else a ``"GeneFull"``.
    dedup
        Which of several ``umiDedup-*.mtx`` to read. By default ``"NoDedup"`` for SmartSeq, and for droplets the first
        of ``"1MM_CR"``, ``"1MM_All"``, the directional modes and ``"Exact"``.
    umi
        Whether the counts are molecules. By default those of droplet runs are, except under ``"NoDedup"``.
    {store}

    Returns
    -------
    `junctions` as from :func:`read_star`, with `uns["umi"]`, and `rna`. Several runs are told apart by `obs["run"]`;
    if they share a barcode, every cell's name ends in ``-run``.

    Examples
    --------
    >>> mdata = sp.io.read_starsolo({"day0": "day0/Solo.out", "day7": "day7/Solo.out"})
    """
    folders = _find_runs(path)
    if isinstance(cells, Mapping) and set(cells) != set(folders):
        raise ValueError(f"`cells` names the runs {some(cells)}, but they are {some(folders)}. Give a list for each.")
    if cells is not None and not isinstance(cells, Mapping):
        cells = dict.fromkeys(folders, chosen_cells(cells))
    runs = [_describe(name, folder, cells[name] if cells else None, genes, dedup) for name, folder in folders.items()]
    if umi is None and len({run.umi for run in runs}) > 1:
        raise ValueError(f"Only the runs {some(run.name for run in runs if run.umi)} hold UMIs. Read the others apart.")
    umi = runs[0].umi if umi is None else umi
    rna = _gene_counts(runs, umi) if expression is None else None if expression is False else expression
    params = {"matrices": [run.matrix for run in runs], "genes": genes}
    return assemble(_batches(runs), rna, store, umi=umi, reader="read_starsolo", params=params)


def _find_runs(path: Files) -> dict[str, Path]:
    def below(given: File) -> list[Path]:
        start = existing(given).absolute()
        inside = [start.parent] if start.name == "SJ" else [start.parents[1]] if start.match("SJ/raw") else [start]
        candidates = inside if (inside[0] / "SJ" / "raw").is_dir() else sorted(walk(start))
        if found := [folder for folder in candidates if (folder / "SJ" / "raw").is_dir()]:
            return found
        raise FileNotFoundError(f"There is no SJ/raw folder in {start}. Run STARsolo with `--soloFeatures Gene SJ`.")

    if isinstance(path, Mapping):
        named = {str(name): below(each) for name, each in path.items()}
        if crowded := [name for name, found in named.items() if len(found) > 1]:
            raise ValueError(f"The folders of {some(crowded)} hold several runs. Give one Solo.out for each name.")
        runs = {name: found[0] for name, found in named.items()}
    else:
        folders = [run for each in ([path] if isinstance(path, str | PathLike) else path) for run in below(each)]
        runs = dict(zip(names_of(folders, r"Solo\.out"), folders, strict=True))
    if not runs:
        raise ValueError("No run was given. Give the path of a Solo.out folder.")
    return runs


def _describe(
    name: str, folder: Path, cells: File | Iterable[str] | None, genes: str | None, dedup: str | None
) -> _Run:
    raw = folder / "SJ" / "raw"
    present = (
        [existing(folder / genes)] if genes else [folder / each for each in _GENE_FOLDERS if (folder / each).is_dir()]
    )
    filtered = [file for each in present if (file := plain_or_gzipped(each / "filtered" / "barcodes.tsv"))]
    if (summary := folder / "SJ" / "Summary.csv").is_file():
        is_droplet = b"CB+UMI" in summary.read_bytes()
    else:
        is_droplet = bool(filtered or re.match(BARCODE, str(read_barcodes(required(raw / "barcodes.tsv"))[0])))
    if cells is None and is_droplet and not filtered:
        raise FileNotFoundError(
            f"{folder} has no Gene/filtered/barcodes.tsv, and most raw barcodes are empty droplets. "
            "List the barcodes of the cells with `cells=`."
        )
    if cells is None:
        cells = filtered[0] if is_droplet else required(raw / "barcodes.tsv")
    matrix = _matrix_name(raw, dedup, _UMI_MODES if is_droplet else _READ_MODES)
    gene_folder = filtered[0].parents[1] if filtered else next(iter(present), None)
    return _Run(name, folder, matrix, is_droplet and "NoDedup" not in matrix, gene_folder, chosen_cells(cells))


def _matrix_name(raw: Path, dedup: str | None, preferred: tuple[str, ...]) -> str:
    if dedup is None and plain_or_gzipped(raw / "matrix.mtx"):
        return "matrix.mtx"
    for mode in [dedup] if dedup else preferred:
        if plain_or_gzipped(raw / f"umiDedup-{mode}.mtx"):
            logger.info(f"Reading the {mode} counts of {raw}.")
            return f"umiDedup-{mode}.mtx"
    raise FileNotFoundError(
        f"{raw} has no {f'umiDedup-{dedup}' if dedup else 'matrix'}.mtx; it has "
        f"{some(sorted(file.name for file in raw.iterdir()))}. Check the run, and `dedup`."
    )


def _rows(folder: Path, cells: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Return the position among `cells` of each of a matrix's barcodes, or -1; and the cells that it lacks."""
    barcodes = read_barcodes(required(folder / "barcodes.tsv"))
    spellings = pa.array([*cells, *cells.str.removesuffix("-1"), *(cells + "-1")], pa.string())
    found = pc.index_in(barcodes, spellings).fill_null(-1).to_numpy()
    if (exact := (found >= 0) & (found < len(cells))).sum() >= len(cells):
        found = np.where(exact, found, -1)
    rows = np.where(found < 0, -1, found % len(cells)).astype(np.int32)
    check_unique(cells[rows[rows >= 0]], "cell", str(folder / "barcodes.tsv"))
    return rows, cells.delete(rows[rows >= 0])


def _all_rows(folder: Path, cells: pd.Index) -> np.ndarray:
    rows, lacking = _rows(folder, cells)
    if len(lacking):
        raise ValueError(f"{folder / 'barcodes.tsv'} lacks the cells {some(lacking, 3)}. Give barcodes of this run.")
    return rows


def _junction_file(folder: Path) -> Path:
    """Find the matrix's rows. STAR's link to them may dangle, or lead to another run's file."""
    listed = folder / "SJ" / "raw" / "features.tsv"
    own, beside = plain_or_gzipped(listed), folder.with_name(folder.name.removesuffix("Solo.out") + "SJ.out.tab")
    if found := own if own and not own.is_symlink() else plain_or_gzipped(beside) or own:
        return found
    raise FileNotFoundError(f"{listed} is absent or a dangling link, and there is no {beside}. Put that file back.")


def _batches(runs: list[_Run]) -> Iterator[Batch]:
    def read(run: _Run) -> Batch:
        raw, listed = run.folder / "SJ" / "raw", _junction_file(run.folder)
        with reading(listed, SJ_FILE):
            introns, _ = read_sj(listed, [])
        rows = _all_rows(raw, run.cells)
        counts = read_counts(required(raw / run.matrix), len(introns.start), rows, len(run.cells), listed_in=listed)
        return Batch(list(run.cells), introns, counts, run.name)

    return map(read, runs)


def _gene_counts(runs: list[_Run], umi: bool) -> AnnData | None:
    blocks, tables = [], []
    for run in runs:
        folders = [run.genes / kind for kind in ("filtered", "raw")] if run.genes else []
        # STAR filters only the first of several modes, and names the result matrix.mtx.
        if not (folders := [folder for folder in folders if plain_or_gzipped(folder / run.matrix)]):
            logger.warning(f"{run.folder} has no gene counts, so there is no 'rna' modality. See `expression=`.")
            return None
        folder = folders[-1] if len(_rows(folders[0], run.cells)[1]) else folders[0]
        listed = required(folder / "features.tsv")
        tables.append(read_table(listed, header=False).iloc[:, :2].astype(object))
        if not tables[-1].equals(tables[0]):
            raise ValueError(
                f"{listed} lists other genes than the first run. Read the runs apart, and use `sp.concat`."
            )
        rows = _all_rows(folder, run.cells)
        blocks.append(
            read_counts(required(folder / run.matrix), len(tables[0]), rows, len(run.cells), listed_in=listed)
        )
    var = pd.DataFrame({keys.GENE_NAME: tables[0].iloc[:, -1].tolist()}, index=tables[0].iloc[:, 0].tolist())
    obs = cell_table([cell for run in runs for cell in run.cells], [run.name for run in runs for _ in run.cells])
    counts = sparse.vstack(blocks, format="csr", dtype=np.float32)
    return AnnData(counts, obs=obs, var=distinct_genes(var), uns={keys.UMI: umi})
