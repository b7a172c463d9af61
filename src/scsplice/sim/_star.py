"""Write a simulation as the files that a real experiment starts from."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.columns import in_memory
from scsplice._core.files import hidden_folder
from scsplice.sim._library import READ_LENGTH
from scsplice.sim._loci import CASSETTE, EXONS

_VALUES_AT_ONCE = 1_000_000


def write_star(mdata: MuData, folder: str | PathLike[str]) -> None:
    """Write a simulation as STAR junction files, a GTF, a TPM table and a cell table.

    Parameters
    ----------
    mdata
        The result of :func:`simulate`, with reads rather than UMIs.
    folder
        A new or empty folder. It gets `star/<cell>.SJ.out.tab`, `genes.gtf`, `tpm.tsv` (genes x cells) and
        `cells.tsv` (`group`, `pseudotime` and `donor`), or nothing if writing fails.

    Examples
    --------
    >>> import os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.sim.write_star(sp.sim.simulate(n_cells=10, n_genes=60, rng=0), folder)
    ...     sorted(os.listdir(folder))
    ['cells.tsv', 'genes.gtf', 'star', 'tpm.tsv']
    """
    splicing, junctions, rna = (resolve.modality(mdata, name) for name in (keys.SPLICING, keys.JUNCTIONS, keys.RNA))
    if EXONS not in splicing.varm:
        raise ValueError("These data have no simulated genes. Pass the result of `sp.sim.simulate`.")
    if resolve.is_umi(splicing):
        raise ValueError("STAR's junction files hold reads, but these counts are UMIs. Simulate with `umi=False`.")
    with new_folder(folder) as staging:
        _write_junctions(junctions, staging / "star")
        _gtf_rows(splicing).to_csv(staging / "genes.gtf", sep="\t", header=False, index=False, quoting=csv.QUOTE_NONE)
        _write_tpm(rna, staging / "tpm.tsv")
        cells = splicing.obs[["group", "pseudotime", "donor"]].assign(**{keys.SIMULATED: True})
        cells.to_csv(staging / "cells.tsv", sep="\t", index_label="cell")


@contextmanager
def new_folder(folder: str | PathLike[str]) -> Iterator[Path]:
    """Give a place to write files, which move to a new or empty folder once all are whole."""
    folder = Path(folder).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{str(folder)!r} is in use. Give a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with hidden_folder(folder) as name:
        staging = Path(name)
        yield staging
        for path in list(staging.iterdir()):
            path.rename(folder / path.name)


def _write_junctions(junctions: AnnData, folder: Path) -> None:
    folder.mkdir()
    var, counts = junctions.var, sparse.csr_matrix(in_memory(junctions.X))
    strand = np.where(var["strand"] == "+", 1, 2)  # Also the codes of the motif GT/AG on either strand
    places = zip(var["chrom"], var["start"], var["end"], strand, strict=True)
    heads = np.array([f"{chrom}\t{start}\t{end}\t{code}\t{code}\t1\t" for chrom, start, end, code in places], object)
    for cell, (start, stop) in zip(junctions.obs_names, pairwise(counts.indptr), strict=True):
        rows = zip(heads[counts.indices[start:stop]].tolist(), counts.data[start:stop].tolist(), strict=True)
        text = "".join([f"{head}{reads}\t0\t{READ_LENGTH // 2}\n" for head, reads in rows])
        (folder / f"{cell}.SJ.out.tab").write_text(text, encoding="utf-8", newline="\n")


def _gtf_rows(splicing: AnnData) -> pd.DataFrame:
    rows = []
    for gene, bounds in zip(splicing.var.itertuples(), splicing.varm[EXONS], strict=True):
        exons = bounds.reshape(-1, 2).tolist()
        span = (exons[0][0], exons[-1][1])
        names = f'gene_id "{gene.gene_id}"; gene_name "{gene.gene_name}"; gene_type "protein_coding";'
        features = [("gene", span, names)]
        for number, own in enumerate((exons, exons[:CASSETTE] + exons[CASSETTE + 1 :]), start=1):
            attributes = f'{names} transcript_id "{gene.gene_id}-{number}"; transcript_type "protein_coding";'
            features += [("transcript", span, attributes), *(("exon", exon, attributes) for exon in own)]
        rows += [(gene.chrom, "scsplice", kind, *place, ".", gene.strand, ".", text) for kind, place, text in features]
    return pd.DataFrame(rows)


def _write_tpm(rna: AnnData, path: Path) -> None:
    tpm, step = sparse.csc_matrix(rna.layers[keys.TPM]), max(1, _VALUES_AT_ONCE // rna.n_obs)
    for start in range(0, rna.n_vars, step):
        genes = slice(start, start + step)
        table = pd.DataFrame(tpm[:, genes].toarray().T, index=rna.var_names[genes], columns=rna.obs_names)
        table.to_csv(path, sep="\t", mode="a", header=start == 0, index_label=keys.GENE_ID)
