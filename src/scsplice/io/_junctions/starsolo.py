"""Read the junction and gene matrices of STARsolo."""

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
from scsplice._core.names import is_in
from scsplice.io._cell_names.barcodes import split
from scsplice.io._cell_names.chosen import RUN, Cells, cell_table, choose, wanted_cells
from scsplice.io._cell_names.samples import Offered, Wanted, likely_cells
from scsplice.io._expression.read import Expression, distinct_genes
from scsplice.io._junctions.assemble import Reader, assemble
from scsplice.io._junctions.build import Batch
from scsplice.io._junctions.solo_runs import EXACT, NO_DEDUP, Matrices, Run, describe, find_runs, junction_list
from scsplice.io._paths import File, Files, existing
from scsplice.io._tables.matrix_market import matrix_shape, read_barcodes, read_counts, read_matrix
from scsplice.io._tables.read import read_table


class _Kept(NamedTuple):
    """A run's cells, as it spells them and as the result will."""

    run: Run
    barcodes: pd.Index
    names: pd.Index


@shared_params
def read_starsolo(
    path: Files,
    *,
    expression: Expression | Literal[False] | None = None,
    cells: Cells | None = None,
    annotation: File | None = None,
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
    {cells}
        By default they are the filtered barcodes of a droplet run, and all cells of a SmartSeq run.
    annotation
        A GTF or GFF3 file, whose gene lengths turn the gene counts of a SmartSeq run into TPM.
    genes
        The folder that gives the filtered barcodes and expression: by default ``"Gene"``, else a ``"GeneFull"``.
    dedup
        Which of several ``umiDedup-*.mtx`` to read. For droplets the default is the first of ``"1MM_CR"``,
        ``"1MM_All"``, the directional modes and ``"Exact"``. For SmartSeq it is ``"NoDedup"``, or ``"Exact"`` where
        the former has counted both mates of a pair.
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
    folders = find_runs(path)
    wanted = wanted_cells(cells, folders)
    runs = [describe(name, folder, genes, dedup) for name, folder in folders.items()]
    runs = runs if dedup else _counting_pairs_once(runs)
    if modes := dict.fromkeys(run.mode for run in runs if run.mode):
        logger.info(f"Reading the counts of the mode {some(modes)}.")
    with_umis = [run.name for run in runs if run.is_droplet and run.is_collapsed]
    if umi is None and 0 < len(with_umis) < len(runs):
        raise ValueError(f"Only the runs {some(with_umis)} hold UMIs. Read the others apart.")
    umi = bool(with_umis) if umi is None else umi
    names, kept = _keep(runs, wanted)
    rna = _gene_counts(kept, umi) if expression is None else None if expression is False else expression
    params = {"matrices": [run.matrix.name for run in runs], "genes": genes}
    # A droplet's reads come from one end of a gene, so their number does not follow its length.
    lengths = None if expression is None and any(run.is_droplet for run in runs) else annotation
    reader = Reader("read_starsolo", params, umi, trust_strands=True, annotation=lengths)
    return assemble(map(_batch, kept), reader, names, rna, store)


def _counting_pairs_once(runs: list[Run]) -> list[Run]:
    """Go over to ``Exact`` where SmartSeq's ``NoDedup`` has counted a junction in both mates."""
    if not all(run.mode == NO_DEDUP and EXACT in run.junctions.by_mode and not run.is_droplet for run in runs):
        return runs
    if not any(_read(run, _barcodes(run.junctions))[1] for run in runs):
        return runs
    logger.warning(
        f"STARsolo's {NO_DEDUP} matrix counts both mates of a pair where they overlap. Reading its {EXACT} one, which "
        "counts a pair once, and drops duplicates."
    )
    return [run._replace(mode=EXACT, is_collapsed=True) for run in runs]


def _barcodes(matrices: Matrices) -> pd.Index:
    return pd.Index(read_barcodes(existing(matrices.barcodes)).to_pylist(), dtype=object)


def _called(run: Run) -> pd.Index | None:
    if not run.is_droplet:
        return _barcodes(run.junctions)
    return run.called and _barcodes(run.genes[0])


def _keep(runs: list[Run], wanted: Wanted | None) -> tuple[pd.Index, list[_Kept]]:
    """Choose the cells before any matrix is read, since a raw one has millions of barcodes."""
    called = [_called(run) for run in runs]
    lists: list[pd.Index] = []
    for run, own in zip(runs, called, strict=True):
        if wanted is None and (own is None or own.empty):
            raise FileNotFoundError(
                f"{run.folder} has no cells in Gene/filtered/barcodes.tsv, and most raw barcodes are empty droplets. "
                "List the barcodes of the cells with `cells=`."
            )
        lists.append(own if wanted is None or not run.is_droplet else _candidates(run, own, wanted))
    run_of = np.repeat(np.arange(len(runs)), list(map(len, lists)))
    barcodes = pd.Index(np.concatenate(lists), dtype=object)
    obs = cell_table(list(barcodes), [runs[at].name for at in run_of])
    check_unique(obs.index, "cell", f"The list of barcodes of {runs[0].folder}")

    def depths() -> np.ndarray:
        return np.concatenate([_are_cells(*each) for each in zip(runs, called, lists, strict=True)])

    names, rows = obs.index, np.arange(len(obs))
    if wanted is not None:
        names, rows = choose(wanted, Offered(obs.index, [obs[RUN].to_numpy(object)] if RUN in obs else [], depths))
    # In the matrix's own order, its entries need no sorting.
    order = np.argsort(rows)[(rows < 0).sum() :]
    parts = [(run, order[run_of[rows[order]] == at]) for at, run in enumerate(runs)]
    if unused := [run.name for run, own in parts if not len(own)]:
        logger.warning(f"None of the chosen cells is in the runs {some(unused)}.")
    return names, [_Kept(run, barcodes[rows[own]], names[own]) for run, own in parts if len(own)]


def _are_cells(run: Run, called: pd.Index | None, barcodes: pd.Index) -> np.ndarray:
    """Flag the barcodes that STARsolo called or, if it called none, that have a cell's counts."""
    if called is not None:
        return is_in(barcodes, called)
    n_junctions, n_barcodes = matrix_shape(run.matrix)
    counts = read_matrix(run.matrix, n_junctions, n_barcodes, listed_in=run.junctions.features)
    is_cell = likely_cells(np.ravel(counts.sum(axis=1)), np.zeros(n_barcodes, int))
    return np.isin(np.arange(len(barcodes)), _rows(run.junctions, barcodes)[0][is_cell])


def _candidates(run: Run, called: pd.Index | None, wanted: Wanted) -> pd.Index:
    """Return the raw barcodes that are cells, or that a wanted name may stand for."""
    bare = split(wanted.names)["barcode"].fillna(pd.Series(wanted.names.str.removesuffix("-1")))
    spellings = [*bare, *(bare + "-1"), *([] if called is None else called)]
    raw = read_barcodes(run.junctions.barcodes)
    found = raw.filter(pc.is_in(raw, pa.array(spellings, pa.string())))
    return pd.Index((found if len(found) else raw[:3]).to_pylist(), dtype=object)


def _rows(matrices: Matrices, cells: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Return the position among `cells` of each of a matrix's barcodes, or -1; and the cells that it lacks."""
    barcodes = read_barcodes(existing(matrices.barcodes))
    spellings = pa.array([*cells, *cells.str.removesuffix("-1"), *(cells + "-1")], pa.string())
    found = pc.index_in(barcodes, spellings).fill_null(-1).to_numpy()
    if (exact := (found >= 0) & (found < len(cells))).sum() >= len(cells):
        found = np.where(exact, found, -1)
    rows = np.where(found < 0, -1, found % len(cells)).astype(np.int32)
    check_unique(cells[rows[rows >= 0]], "cell", str(matrices.barcodes))
    return rows, cells.delete(rows[rows >= 0])


def _read(run: Run, cells: pd.Index) -> tuple[Batch, int]:
    """Return some cells' counts, and by how many they exceed the reads that STAR saw on their junctions."""
    listed, introns, n_reads = junction_list(run)
    rows, lacking = _rows(run.junctions, cells)
    if len(lacking):
        raise ValueError(f"{run.junctions.barcodes} lacks the cells {some(lacking, 3)}. Give the files of one run.")
    counts = read_counts(run.matrix, len(n_reads), rows, len(cells), listed_in=listed)
    excess = 0 if run.is_droplet else int(np.maximum(np.ravel(counts.sum(axis=0)) - n_reads, 0).sum())
    return Batch(list(cells), introns, counts, run.name), excess


def _batch(kept: _Kept) -> Batch:
    batch, excess = _read(kept.run, kept.barcodes)
    if excess:
        logger.warning(
            f"{kept.run.matrix} counts both mates of a pair where they overlap: at least {excess:,} of its "
            f"{batch.counts.sum():,} reads are counted twice. For true counts, pass "
            f"the run's BAM file to `sp.io.read_bam`, or use `--soloUMIdedup {EXACT}`."
        )
    return batch._replace(cells=list(kept.names))


def _gene_counts(kept: list[_Kept], umi: bool) -> AnnData | None:
    blocks, tables = [], []
    for run, cells, _ in kept:
        # STAR filters only the first of several modes.
        found = ((each, *_rows(each, cells)) for each in run.genes if run.mode in each.by_mode)
        if not (complete := next(((each, rows) for each, rows, lacking in found if lacking.empty), None)):
            logger.warning(f"{run.folder} has no gene counts of the cells, so there is no 'rna'. See `expression=`.")
            return None
        (_, by_mode, _, listed), rows = complete
        tables.append(read_table(listed, header=False).iloc[:, :2].astype(object))
        if not tables[-1].equals(tables[0]):
            raise ValueError(
                f"{listed} lists other genes than the first run. Read the runs apart, and use `sp.concat`."
            )
        blocks.append(read_counts(by_mode[run.mode], len(tables[0]), rows, len(cells), listed_in=listed))
    var = pd.DataFrame({keys.GENE_NAME: tables[0].iloc[:, -1].tolist()}, index=tables[0].iloc[:, 0].tolist())
    obs = cell_table(
        [name for each in kept for name in each.names], [each.run.name for each in kept for _ in each.names]
    )
    counts = sparse.vstack(blocks, format="csr", dtype=np.float32)
    return AnnData(counts, obs=obs, var=distinct_genes(var), uns={keys.UMI: umi})
