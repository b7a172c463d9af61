"""Long reads in a BAM file: accuracy on simulated ones, and counts and time beside IsoQuant's."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pysam
from harness import PEERS, report, seconds

import scsplice as sp

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
from long_alignments import SPACING, pooled_psi, write_long_reads

N_GENES, N_TIMED_GENES, N_CELLS = 400, 120, 100


def events_of(folder, cells):
    mdata = sp.io.read_bam(folder / "sorted.bam", annotation=folder / "genes.gtf", cells=list(cells))
    sp.pp.find_events(mdata, folder / "genes.gtf")
    return mdata


def isoquant(folder):
    files = ["--bam", "sorted.bam", "--reference", "genome.fa", "--genedb", "genes.gtf", "-o", "isoquant"]
    options = "--data_type nanopore -t 2 --read_group tag:CB --analysis exon_quantification --large_output none"
    command = [PEERS / "isoquant/bin/isoquant", *files, *options.split(), "--genedb_output", ".", "--no_report"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def accuracy(mdata, groups, psi):
    adata = mdata["splicing"]
    gene = adata.var["exon_start"].to_numpy() // SPACING
    print(f"{adata.n_vars} events in {len(set(gene))} of {len(psi)} genes.")
    for kind in ("SE", "A3SS"):
        for group in "ab":
            errors = (pooled_psi(adata[groups[adata.obs_names] == group]) - psi[gene])[adata.var["type"] == kind]
            is_high = psi[gene][adata.var["type"] == kind] > 0.5
            print(f"{kind}, group {group}: Psi is off by {errors[~is_high].mean():+.3f} where it is low, ", end="")
            print(f"and by {errors[is_high].mean():+.3f} where it is high.")
    adata.obs["group"] = groups
    sp.tl.differential(mdata, "group")
    print(f"Null: {(sp.get.results(mdata, 'differential')['pval'].dropna() < 0.05).mean():.1%} at p < 0.05.")


def agreement(adata, folder):
    theirs = pd.read_csv(folder / "isoquant/OUT/OUT.exon_grouped_tag_CB_counts.linear.tsv", sep="\t")
    adata = adata[:, adata.var["type"] == "SE"]
    for layer, column in (("inclusion", "include_counts"), ("exclusion", "exclude_counts")):
        table = theirs.pivot_table(column, "group_id", "start", "sum")
        other = table.reindex(index=adata.obs_names, columns=adata.var["exon_start"]).fillna(0).to_numpy()
        own = adata.layers[layer].toarray()
        share = np.mean(own == other)
        print(f"{layer}: {share:.2%} of cells x exons equal IsoQuant's; {own.sum():,} against {other.sum():,.0f}.")


def write_sorted(folder, n_genes):
    folder.mkdir()
    truth = write_long_reads(folder, n_genes, N_CELLS)
    pysam.sort("-o", str(folder / "sorted.bam"), str(folder / "reads.bam"))
    pysam.index(str(folder / "sorted.bam"))
    return truth


if __name__ == "__main__":
    sp.settings.n_jobs = 2
    with TemporaryDirectory() as name:
        groups, psi = write_sorted(folder := Path(name, "large"), N_GENES)
        accuracy(events_of(folder, groups.index), groups, psi)
        groups, _ = write_sorted(folder := Path(name, "timed"), N_TIMED_GENES)
        ours = seconds(lambda: events_of(folder, groups.index))
        theirs = seconds(lambda: isoquant(folder), repeats=1, warm=False)
        n_reads = int(pysam.view("-c", str(folder / "sorted.bam")))
        report(f"Exon counts from {n_reads:,} long reads", ours, "IsoQuant", theirs, 5)
        agreement(events_of(folder, groups.index)["splicing"], folder)
