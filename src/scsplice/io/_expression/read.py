"""Read expression, and let nothing but TPM into the layer `tpm`."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import anndata as ad
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys, store
from scsplice._core.backed import copy_of
from scsplice._core.checks import check_unique
from scsplice._core.container import storable
from scsplice._core.expression_unit import MILLION, guess_unit
from scsplice._core.keys import COUNTS
from scsplice._core.messages import check_choice, logger, some
from scsplice.io._cell_names.spellings import match_cells
from scsplice.io._expression.formats import ENDINGS
from scsplice.io._expression.genes import gene_lengths, is_gtf
from scsplice.io._expression.quantifiers import LENGTH, by_gene, read_quantities
from scsplice.io._expression.transcripts import are_transcripts, summing
from scsplice.io._paths import File, Files, existing, find_files, reading
from scsplice.io._tables.matrices import Axis
from scsplice.io._tables.read import begin_with

type Expression = Files | AnnData

_DATE = r"\d{1,2}-(Mar|Sep|Oct|Dec|Feb|Nov|Apr)|(Mar|Sep|Oct|Dec)-\d\d|\d{4}-\d\d-\d\d( 00:00:00)?"
_NOT_TPM = {
    COUNTS: "counts, which need gene lengths. Pass a GTF to `sp.io.read_expression(..., annotation=)`",
    "normalized": "normalised counts, which need gene lengths. Pass a GTF to `sp.io.read_expression(..., annotation=)`",
    "log": "log or scaled values. Give TPM or FPKM as they were before that",
    "subset": "a choice of genes. Give all genes",
}


def read_expression(
    path: Expression,
    *,
    annotation: File | None = None,
    unit: Literal["tpm", "fpkm", "counts"] | None = None,
    cells_in: Axis | None = None,
    strand: Literal["unstranded", "forward", "reverse"] | None = None,
) -> AnnData:
    """Read gene expression, and turn it into TPM where that can be done exactly.

    Parameters
    ----------
    path
        Files of RSEM, salmon, kallisto or STAR (``ReadsPerGene.out.tab``), as a folder, a list or a dict by cell name;
        the table of featureCounts; a matrix as CSV, TSV, GCT or xlsx; an h5ad file; or an AnnData, which is copied.
    annotation
        A GTF or GFF3 file, for the genes of transcripts and the lengths that counts need. For transcripts, a table
        of transcript, gene and optionally symbol will do; GENCODE's full names or a column `gene_id` need neither.
    unit
        What a matrix holds. By default its values show it.
    cells_in
        Whether a matrix has cells in its ``"rows"`` or ``"columns"``. It is needed only where nothing else shows it.
    strand
        Which of STAR's three columns to use. By default a stranded one if it has over 80% of the stranded counts.

    Returns
    -------
    Cells x genes, with TPM in `X` and `layers["tpm"]`. Counts are kept in `layers["counts"]`. Counts without lengths
    and log values stay in `X`, with a warning and no layer `tpm`. The `X` of an AnnData or h5ad file keeps its unit.
    Transcripts are summed by gene.

    Examples
    --------
    >>> import tempfile
    >>> table = pd.DataFrame({"gene": ["Actb", "Pkm"], "length": [1000, 3000], "a": [10, 10], "b": [0, 5]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table.to_csv(f"{folder}/counts.csv", index=False)
    ...     sp.io.read_expression(f"{folder}/counts.csv").to_df().round()
           Actb        Pkm
    a  750000.0   250000.0
    b       0.0  1000000.0
    """
    check_choice("unit", unit, (None, "tpm", "fpkm", COUNTS))
    return _read(path, annotation=annotation, unit=unit, cells_in=cells_in, strand=strand)


def expression_of(cells: pd.Index, expression: Expression, *, umi: bool, annotation: File | None = None) -> AnnData:
    """Return the `rna` modality for a reader's cells, under their names and in their order."""
    rna = _read(expression, annotation=annotation, cells=cells, umi=umi)
    found = match_cells(cells, rna.obs_names, _name(expression))
    if not np.array_equal(found, np.arange(rna.n_obs)):
        rna = rna[found[found >= 0]].copy()
    rna.obs_names = cells[found >= 0]
    return rna


def distinct_genes(genes: pd.DataFrame) -> pd.DataFrame:
    """Make `var`. Every copy of a repeated name is numbered, so that none passes for the gene of that name."""
    names = pd.Series(genes.index, dtype=object)
    if (repeated := names.duplicated(keep=False)).any():
        logger.warning(f"Numbered the genes whose names repeat: {some(names[repeated].unique())}.")
        names = names.mask(repeated, names + "#" + (names.groupby(names).cumcount() + 1).astype(str))
    if len(dates := genes.index[begin_with(genes.index, f"({_DATE})$")]):
        logger.warning(
            f"A spreadsheet seems to have turned genes into the dates {some(dates)}. They will match no gene."
        )
    return storable(genes.set_axis(pd.Index(names)))


def _name(source: Expression) -> str:
    return str(source) if isinstance(source, str | PathLike) else "the expression"


def _read(
    source: Expression,
    *,
    annotation: File | None = None,
    unit: str | None = None,
    cells_in: Axis | None = None,
    strand: str | None = None,
    cells: pd.Index | None = None,
    umi: bool = False,
) -> AnnData:
    name, per_base = _name(source), None
    if is_object := isinstance(source, AnnData) or name.endswith(".h5ad"):
        rna = _of_genes(_copied(source), annotation, name)
    elif isinstance(source, pd.DataFrame):
        raise ValueError("`expression` is a DataFrame. Pass `anndata.AnnData(table)`, with cells in its rows.")
    else:
        files = find_files(source, ENDINGS, "files of RSEM, salmon or kallisto, or gene counts of STAR")
        read = read_quantities(files, strand=strand, cells_in=cells_in, cells=cells)
        read = by_gene(read, annotation, next(iter(files.values())))
        per_base = read.per_base
        renamed = isinstance(source, Mapping) and len(read.cells) == len(files)
        obs = pd.DataFrame(index=pd.Index(list(files) if renamed else read.cells, dtype=object))
        rna, unit = AnnData(read.values, obs=obs, var=distinct_genes(read.features)), read.unit or unit
    check_unique(rna.obs_names, "cell", name)
    if 0 in rna.shape or (rna.X is None and keys.TPM not in rna.layers):
        raise ValueError(f"There are no values in {name}. Give cells x genes, with TPM in `X`.")

    if keys.TPM in rna.layers:
        # A layer of that name is taken at its word, unless it plainly holds something else.
        if (found := unit or _unit(rna.layers[keys.TPM], name)) in (COUNTS, "log") and not _was_read(rna):
            raise ValueError(f"The layer 'tpm' of {name} holds {_NOT_TPM[found]}, or delete the layer.")
        return rna
    if unit is None:
        unit = "log" if "log1p" in rna.uns else _unit(rna.X, name)
        if unit != "log" and _is_a_subset(rna):
            unit = "subset"
        elif unit == "fpkm" and re.search("(?i)tpm", Path(name).name):
            unit = "tpm"  # Of some of the genes, so rescaling would inflate it.
    if unit == COUNTS and COUNTS not in rna.layers:
        rna.layers[COUNTS] = rna.X.copy()
    # A molecule is counted once whatever its length, so UMIs have no TPM.
    if not (umi or rna.uns.get(keys.UMI, False)) or unit == "tpm":
        _add_tpm(rna, unit, annotation, name, per_base)
    if keys.TPM in rna.layers and unit != "tpm" and not is_object:
        rna.X = rna.layers[keys.TPM].copy()
    store.record(rna, "read_expression", tool="read_expression", params={"unit": unit, "annotation": annotation})
    return rna


def as_rna(adata: AnnData, *, umi: bool) -> AnnData:
    """Copy a user's AnnData as it is, and add the layer `tpm` if `X` plainly holds TPM."""
    rna = copy_of(adata)
    is_loaded = sparse.issparse(rna.X) or isinstance(rna.X, np.ndarray)
    if umi or keys.TPM in rna.layers or not (is_loaded and rna.n_vars) or "log1p" in rna.uns or _is_a_subset(rna):
        return rna
    if _is_finite(rna.X) and guess_unit(rna.X) == "tpm":
        rna.layers[keys.TPM] = rna.X.copy()
    return rna


def _is_a_subset(rna: AnnData) -> bool:
    """Tell whether only the variable genes are left. Scaled to a million, they would pass for TPM."""
    flags = rna.var.get("highly_variable")
    return (flags is not None and bool(flags.eq(True).all())) or (
        rna.raw is not None and rna.raw.n_vars > 2 * rna.n_vars
    )


def _is_finite(matrix: Any) -> bool:
    return bool(np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all())


def _was_read(rna: AnnData) -> bool:
    return "read_expression" in store.records(rna)


def _copied(source: Any) -> AnnData:
    if isinstance(source, AnnData):
        return copy_of(source)
    with reading(source, "an h5ad file"):
        try:
            return ad.read_h5ad(existing(source))
        except (KeyError, TypeError) as error:
            raise ValueError(error) from error


def _of_genes(rna: AnnData, annotation: File | None, name: str) -> AnnData:
    """Sum an AnnData of transcripts by gene. Logs cannot be summed, and never become TPM."""
    if not rna.n_vars or rna.X is None or _was_read(rna) or not are_transcripts(rna.var, annotation):
        return rna
    if "log1p" in rna.uns or _unit(rna.X, name) == "log":
        return rna
    ones, genes = summing(rna.var, annotation, name)
    logger.info(f"Summed the {rna.n_vars:,} transcripts of {name} to {len(genes):,} genes.")
    layers = {key: rna.layers[key] @ ones for key in (keys.TPM, COUNTS) if key in rna.layers}
    kept = {part: dict(getattr(rna, part)) for part in ("obsm", "obsp", "uns")}
    return AnnData(rna.X @ ones, obs=rna.obs, var=distinct_genes(genes), layers=layers, **kept)


def _unit(matrix: Any, name: str) -> str:
    if not _is_finite(matrix):
        raise ValueError(f"There are missing or infinite values in {name}. Write 0 where a gene was not seen.")
    return guess_unit(matrix)


def _add_tpm(rna: AnnData, unit: str, annotation: File | None, name: str, per_base: Any) -> None:
    lengths = None
    if unit in (COUNTS, "normalized") and per_base is not None:
        rna.layers[keys.TPM] = _per_million(per_base, np.ones(rna.n_vars))
        return
    if unit in (COUNTS, "normalized"):
        if annotation is not None and is_gtf(annotation) and LENGTH not in rna.var:
            rna.var[LENGTH] = gene_lengths(rna.var, annotation)
        lengths = rna.var[LENGTH].to_numpy(dtype=float) if LENGTH in rna.var else None
    if unit == "tpm":
        rna.layers[keys.TPM] = rna.X.copy()
    elif unit == "fpkm":
        logger.info(f"Taking {name} for FPKM, and rescaling each cell to a million.")
        rna.layers[keys.TPM] = _per_million(rna.X, np.ones(rna.n_vars))
    elif lengths is not None:
        if not (known := lengths > 0).all():
            logger.warning(f"{(~known).sum():,} genes have no length, and get 0 TPM: {some(rna.var_names[~known], 3)}.")
        rna.layers[keys.TPM] = _per_million(rna.X, 1 / np.where(known, lengths, np.inf))
    else:
        logger.warning(
            f"No TPM, which Census needs: {name} holds {_NOT_TPM[unit]}. If that is wrong, give `unit=` to "
            "`sp.io.read_expression`."
        )


def _per_million(matrix: Any, weights: np.ndarray) -> Any:
    sums = matrix @ weights
    scaled = sparse.diags(MILLION / np.where(sums > 0, sums, np.inf)) @ matrix @ sparse.diags(weights)
    return sparse.csr_matrix(scaled).sorted_indices() if sparse.issparse(scaled) else scaled
