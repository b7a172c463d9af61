"""Read the published models of splice sites and of RNA-binding motifs."""

from pathlib import Path

import numpy as np
import pandas as pd

from scsplice._core.messages import logger
from scsplice._math.features.kmers import kmer_names
from scsplice._math.features.maxent import ACCEPTOR_WORDS
from scsplice.io._paths import File, existing, reading

_MAXENT_REMEDY = "Give the folder with score5_matrix.txt and score3_matrix.txt, as maxentpy has them."
_CISBP_REMEDY = "Give the unpacked CISBP-RNA download, or its folder of matrices, with the columns Pos, A, C, G and U."


def read_maxent(folder: File) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return MaxEntScan's donor table and its nine acceptor tables, with words in alphabetical order."""
    folder = existing(folder)
    sizes = [4**length for _, length, _ in ACCEPTOR_WORDS]
    words = pd.MultiIndex.from_arrays(
        [np.repeat(range(len(sizes)), sizes), np.concatenate(list(map(np.arange, sizes)))]
    )
    donor = _maxent_table(folder, "score5_matrix", pd.Index(kmer_names([7])))
    return donor, np.split(_maxent_table(folder, "score3_matrix", words), np.cumsum(sizes)[:-1])


def _maxent_table(folder: Path, name: str, words: pd.Index) -> np.ndarray:
    path = min(folder.glob(f"{name}.txt*"), default=None)
    if path is None:
        raise FileNotFoundError(f"There is no {name}.txt in {folder}. {_MAXENT_REMEDY}")
    with reading(path, "a MaxEntScan table", _MAXENT_REMEDY):
        table = pd.read_csv(path, sep=r"\s+", header=None, index_col=list(range(words.nlevels)))
        values = table.reindex(index=words, columns=[words.nlevels])[words.nlevels].to_numpy(dtype=np.float64)
    if not (values > 0).all():
        raise ValueError(f"{path} lacks a positive value for {np.sum(~(values > 0)):,} words. {_MAXENT_REMEDY}")
    return values


def read_cisbp(path: File) -> dict[str, np.ndarray]:
    """Return each motif's positions x (A, C, G, U) probabilities, under its id and its proteins' names."""
    path = existing(path)
    folder = next((inner for inner in sorted(path.glob("pwms*"), reverse=True) if inner.is_dir()), path)
    files = [path] if path.is_file() else sorted(folder.glob("[!.]*.txt*"))
    files = [file for file in files if not file.name.upper().startswith(("RBP_INFORMATION", "README"))]
    proteins = _binding_proteins([folder, folder.parent])
    motifs = {}
    for file in files:
        if len(matrix := _motif_matrix(file)):
            motif = file.name.partition(".txt")[0]
            motifs[f"{proteins[motif]} ({motif})" if motif in proteins else motif] = matrix
    if not motifs:
        raise ValueError(f"{path} has no motif matrices. {_CISBP_REMEDY}")
    if len(motifs) < len(files):
        logger.info(f"{len(files) - len(motifs):,} of the files in {folder} are empty, and were left out.")
    return motifs


def _motif_matrix(file: Path) -> np.ndarray:
    with reading(file, "a motif matrix", _CISBP_REMEDY):
        try:
            table = pd.read_csv(file, sep=r"\s+").rename(columns={"T": "U"})
        except pd.errors.EmptyDataError:  # CISBP-RNA's download has files without a matrix.
            return np.empty((0, 4))
        matrix = table.reindex(columns=list("ACGU")).to_numpy(dtype=np.float64)
    if (matrix < 0).any() or not np.allclose(matrix.sum(axis=1), 1, atol=0.02):
        raise ValueError(f"The rows of {file} are not probabilities that add up to 1. {_CISBP_REMEDY}")
    return matrix


def _binding_proteins(folders: list[Path]) -> dict[str, str]:
    """Name each motif's proteins: those measured directly if there are any, else those inferred."""
    files = [file for folder in folders for file in sorted(folder.glob("RBP_Information*.txt*"), reverse=True)]
    if not files:
        return {}
    with reading(files[0], "a table of proteins", "Download it again, or remove it."):
        table = pd.read_csv(files[0], sep="\t", usecols=["Motif_ID", "RBP_Name", "RBP_Status"], dtype=str).dropna()
    is_direct = table["RBP_Status"] == "D"
    table = table[is_direct | ~is_direct.groupby(table["Motif_ID"]).transform("any")]
    return {motif: "/".join(sorted(set(names))) for motif, names in table.groupby("Motif_ID")["RBP_Name"]}
