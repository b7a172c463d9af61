"""Files to Psi against outrigger, and `find_events` against pandas' reading of the GTF.

An argument below 1 scales the sizes down. At full size the largest GTF takes 12 GB of temporary space.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import numpy as np
import pandas as pd
from harness import PEERS, SHARED, report, seconds
from scipy import sparse

import scsplice as sp
from scsplice._core.container import new_mudata, storable
from scsplice._events.ids import junction_ids

TASIC = SHARED / "outrigger/tasic2016"
N_GENES, N_EXONS, N_TRANSCRIPTS, JUNCTIONS_PER_GENE, N_CELLS = 25_000, 12, 5, 40, 100


def files_to_psi(files):
    mdata = sp.io.read_star(files, multimapped=True)
    sp.pp.find_events(mdata, TASIC / "annotation.gtf", method="outrigger", types=["SE", "MXE"])
    sp.tl.filter_junctions(mdata)
    return sp.get.psi(mdata, mask="compatible")


def with_outrigger(files, folder):
    tools = PEERS / "outrigger/bin"
    environ = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", "MPLBACKEND": "Agg"}
    for step in (["index", "--sj-out-tab", *files, "--gtf", folder / "annotation.gtf"], ["psi"]):
        subprocess.run([tools / "outrigger", *step], cwd=folder, env=environ, check=True, capture_output=True)


def genome(n_genes, path):
    """Write a GTF with GENCODE's rows and attributes, and return junctions on it, most of them novel."""
    rng, introns = np.random.default_rng(0), []
    with path.open("w") as file:
        for gene in range(n_genes):
            chrom, strand, origin = gene % 24, gene // 24 % 2, gene // 24 * 50_000
            starts = origin + 3000 * np.arange(1, N_EXONS + 1)
            for transcript in range(N_TRANSCRIPTS):
                kept = np.delete(starts, rng.integers(N_EXONS, size=transcript % 2))
                tail = (
                    f'\t.\t{"+-"[strand]}\t.\tgene_id "ENSG{gene:011}.5"; transcript_id "ENST{gene:09}{transcript}"; '
                    f'gene_type "protein_coding"; gene_name "GENE{gene}"; transcript_type "protein_coding"; '
                    f'transcript_name "GENE{gene}-20{transcript}"; exon_number 1; exon_id "ENSE00002234944.1"; '
                    'level 2; transcript_support_level "1"; tag "basic"; havana_gene "OTTHUMG00000000961.2"; '
                    'havana_transcript "OTTHUMT00000362751.1";\n'
                )
                file.writelines(
                    f"chr{chrom}\tHAVANA\t{feature}\t{start}\t{start + 149}{tail}"
                    for start in kept.tolist()
                    for feature in ("exon", "CDS")
                )
            left = np.concatenate([starts[:-1], starts[:-2:3], rng.choice(starts, JUNCTIONS_PER_GENE - 15)]) + 150
            right = np.concatenate([starts[1:], starts[2::3], left[15:] + rng.integers(100, 9000, len(left) - 15)]) - 1
            introns.append(np.column_stack(np.broadcast_arrays(chrom, left, right, strand, np.arange(len(left)) < 17)))
    var = pd.DataFrame(np.concatenate(introns), columns=["chrom", "start", "end", "strand", "deep"])
    var = var.drop_duplicates(["chrom", "start", "end"])
    var = var.assign(chrom="chr" + var["chrom"].astype(str), strand=np.array(["+", "-"])[var["strand"]])
    deep = var.pop("deep").to_numpy(dtype=np.int32)
    var.index = junction_ids(*(var[name] for name in var))
    cells = (rng.integers(10, size=(len(var), 1)) + np.arange(0, N_CELLS, 10)).ravel()
    counts = sparse.csc_matrix((np.repeat(1 + 19 * deep, 10), cells, 10 * np.arange(len(var) + 1)))
    return ad.AnnData(counts, var=storable(var))


def main(folder, scale):
    files = sorted((TASIC / "sj").iterdir())[: max(round(264 * scale), 20)]
    (folder / "annotation.gtf").write_bytes((TASIC / "annotation.gtf").read_bytes())  # outrigger writes beside it.
    theirs = seconds(lambda: with_outrigger(files, folder), repeats=1, warm=False)
    report(
        f"Files to events and Psi, {len(files)} cells", seconds(lambda: files_to_psi(files)), "outrigger", theirs, 100
    )

    gtf, times = folder / "genes.gtf", []
    for factor in (1, 10):
        mdata = new_mudata({"junctions": genome(round(N_GENES * scale * factor), gtf)})
        step = f"`find_events`, {mdata['junctions'].n_vars:,} junctions"
        times.append(seconds(lambda mdata=mdata: sp.pp.find_events(mdata, gtf), repeats=1, warm=False))
        if factor == 1:
            theirs = seconds(lambda: pd.read_csv(gtf, sep="\t", header=None), repeats=1, warm=False)
            report(step, times[0], "pandas reading the GTF", theirs, 0.5)
    report(step, times[1], "ten runs at a tenth of the size", 10 * times[0], 0.8)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 1)
