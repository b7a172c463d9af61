"""Read the values and names in the files of RSEM, salmon, kallisto, STAR and featureCounts, or in a plain matrix."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import keys
from scsplice._core.checks import check_unique
from scsplice._core.compress import sparse_from_dense
from scsplice._core.messages import check_choice, logger, some
from scsplice._core.parallel import thread_map
from scsplice.io._gene_annotation import genes_of
from scsplice.io._matrix_tables import NOT_VALUES, Axis, check_named, split_matrix
from scsplice.io._numbers import as_floats
from scsplice.io._paths import File
from scsplice.io._tables import begin_with, names_in, read_table

# A folder is read by the first of these that it has.
ENDINGS = (
    r"genes\.results",
    r"isoforms\.results",
    r"quant\.genes\.sf",
    r"quant\.sf",
    r"abundance\.tsv",
    r"ReadsPerGene\.out\.tab",
)
STRAND_COLUMNS = ("unstranded", "forward", "reverse")
LENGTH = "length"
_NOT_A_GENE = r"N_(unmapped|multimapping|noFeature|ambiguous)$|__"  # The tallies of STAR and HTSeq
_GENE_COLUMNS = {
    keys.GENE_ID: r"(?i)gene[ _.]?ids?|ensembl\w*",
    keys.GENE_NAME: r"(?i)(external_)?gene([ _.]?(short_)?name)?|\w*[ .]?symbols?|name",
}


class Quantities(NamedTuple):
    """Cells x genes values. `unit` is None where the format does not fix it."""

    values: sparse.csr_matrix
    cells: list[str]
    genes: pd.DataFrame
    unit: str | None
    are_transcripts: bool = False


def read_quantities(
    files: dict[str, Path],
    *,
    annotation: File | None,
    strand: str | None,
    cells_in: Axis | None,
    cells: pd.Index | None,
) -> Quantities:
    """Read files of one kind, and sum transcripts to genes."""
    check_choice("strand", strand, (None, *STRAND_COLUMNS))
    paths = list(files.values())
    if strand is None and _is_star(paths[0]):
        strand = _library_strand(paths[:: -(-len(paths) // 20)])

    def read(item: tuple[str, Path]) -> Quantities:
        return _read_file(*item, strand, cells_in, cells)

    parts = thread_map(read, list(files.items()), "Reading expression")
    first = next(parts)
    blocks, names = [first.values], list(first.cells)
    for path, part in zip(paths[1:], parts, strict=True):
        blocks.append(_in_order_of(first, part, path, paths[0]))
        names += part.cells
    check_unique(pd.Index(names), "cell", some(paths, 2))
    values, genes = sparse.vstack(blocks, format="csr") if blocks[1:] else first.values, first.genes
    genes = genes.set_axis(names_in(genes.index))  # Only now: the other files' names never become Python objects.
    if first.are_transcripts:
        genes = genes.astype(object) if keys.GENE_ID in genes else genes_of(genes.index, annotation, paths[0])
        codes, ids = pd.factorize(genes[keys.GENE_ID])
        values = values @ sparse.csr_matrix((np.ones(len(codes)), (np.arange(len(codes)), codes)))
        genes = genes[~genes[keys.GENE_ID].duplicated()].drop(columns=keys.GENE_ID).set_axis(ids)
    values.sort_indices()
    return Quantities(values, names, genes, first.unit)


def _in_order_of(first: Quantities, part: Quantities, path: Path, first_path: Path) -> sparse.csr_matrix:
    ours, theirs = first.genes.index, part.genes.index
    if part.unit != first.unit:
        raise ValueError(f"{path} and {first_path} come from different tools. Give files of one kind.")
    if ours.equals(theirs):
        return part.values
    if len(odd := ours.symmetric_difference(theirs)) or not (ours.is_unique and theirs.is_unique):
        raise ValueError(
            f"{path} and {first_path} list different genes, such as {some(odd, 3)}. One is truncated, or was made "
            "with another annotation. Quantify all cells alike."
        )
    return part.values[:, theirs.get_indexer(ours)]


def _is_star(path: Path) -> bool:
    return "ReadsPerGene" in path.name


def _star_counts(path: Path) -> pd.DataFrame:
    table = read_table(path, header=False, text="")
    if table.shape[1] != 4 or table.iloc[0, 0] != "N_unmapped":
        raise ValueError(f"{path} is not STAR's gene counts, which have four columns and begin with N_unmapped.")
    table = table.iloc[4:].set_axis(["gene", *STRAND_COLUMNS], axis=1).set_index("gene")
    return pd.DataFrame(as_floats(table, path), table.index, table.columns)


def _library_strand(paths: list[Path]) -> str:
    totals = pd.DataFrame([_star_counts(path).sum() for path in paths]).sum()
    stranded = [side for side in STRAND_COLUMNS[1:] if totals[side] > 0.8 * (totals["forward"] + totals["reverse"])]
    strand = stranded[0] if stranded else "unstranded"
    logger.info(
        f"Using STAR's {strand} gene counts: {totals['forward']:,.0f} forward, {totals['reverse']:,.0f} reverse."
    )
    return strand


def _read_file(name: str, path: Path, strand: str | None, cells_in: Axis | None, cells: pd.Index | None) -> Quantities:
    if _is_star(path):
        counts = _star_counts(path)
        return Quantities(_checked(counts[[strand]].to_numpy().T, path), [name], counts[[]], keys.COUNTS)
    table = read_table(path, text=NOT_VALUES)
    columns = table.columns.str.lower()
    if "tpm" in columns and columns.isin(["expected_count", "numreads", "est_counts"]).any():
        table = table.set_axis(table.iloc[:, 0].array).set_axis(columns, axis=1)
        check_named(table.index[-1:], "row", path)
        tpm = _checked(as_floats(table[["tpm"]], path).T, path)
        of_genes = table.columns[0] == "gene_id" or ".genes." in path.name
        genes = table.filter([] if of_genes else [keys.GENE_ID])
        return Quantities(tpm, [name], genes, "tpm", are_transcripts=not of_genes)

    is_featurecounts = "geneid" in columns and LENGTH in columns
    values, names, described = split_matrix(
        table, path, cells_in="columns" if is_featurecounts else cells_in, cells=cells
    )
    genes = pd.DataFrame(index=described.index)
    for header, text in described.items():
        if str(header).lower() == LENGTH:
            genes[LENGTH] = as_floats(text.to_frame(), path)[:, 0]
        for key, pattern in _GENE_COLUMNS.items():
            if re.fullmatch(pattern, str(header)):
                genes[key] = [value or None for value in text.tolist()]
    if (is_tally := begin_with(genes.index, _NOT_A_GENE)).any():
        values, genes = values[:, ~is_tally], genes[~is_tally]
    is_rsem = table.columns.str.endswith(".results").any()  # Its merged matrix holds expected counts.
    unit = keys.COUNTS if is_featurecounts or is_rsem else None
    are_transcripts = begin_with(genes.index, r"ENS[A-Z]*T\d{6}").mean() > 0.5
    return Quantities(_checked(values, path), list(names), genes, unit, bool(are_transcripts))


def _checked(values: np.ndarray, path: Path) -> sparse.csr_matrix:
    matrix = sparse_from_dense(values).tocsr()
    if not np.isfinite(values := matrix.data).all():
        raise ValueError(f"{path} has missing or infinite values. Write 0 where a gene was not seen.")
    if (values < 0).any():
        raise ValueError(f"{path} has negative values, such as {values.min():g}. Give TPM, not log or scaled values.")
    return matrix
