"""Made-up files under the names that docstring examples use for a user's own, and an `mdata` that fits them."""

from itertools import product

import numpy as np
import pandas as pd
import pyhmmer
import pysam
from bigwig_files import write_bigwig
from junction_files import write_rows, write_run
from toy_genes import place, toy_gene

import scsplice as sp

N_GENES = 90


def uses_own_files(code):
    """Tell whether an example takes `mdata` or a file for granted."""
    return ("mdata" in code and "mdata =" not in code) or 'Solo.out"' in code or '.bam"' in code


def prepare(folder):
    """Write the files, and return the names that the examples use."""
    rng = np.random.default_rng(0)
    toy = place([toy_gene(rng) for _ in range(N_GENES)], folder, rng)
    kind = np.arange(N_GENES) % 3
    psi = rng.beta(np.array([1, 20, 0.05])[kind], np.array([20, 1, 0.05])[kind], (40, N_GENES))
    mdata = sp.io.from_psi(psi, var=toy.var)
    sp.tl.modality(mdata, method="anchor")

    sizes = {f"chr{number + 1}": len("".join(gene.parts)) for number, gene in enumerate(toy.genes)}
    exons = toy.var[["chrom", "exon_start", "exon_end"]].to_numpy()
    scores = (
        (chrom, at, at + 1, 0.2 * rng.random() + (0.2 + 0.3 * own) * np.exp(-max(start - at, at - end, 0) / 60))
        for (chrom, start, end), own in sorted(zip(map(tuple, exons), kind, strict=True))
        for at in range(sizes[chrom])
    )
    write_bigwig(folder / "phastCons.bw", sizes, scores)
    sp.pp.annotate_conservation(mdata, folder / "phastCons.bw")
    write_rows(folder / "conserved.bed", [(chrom, 0, size) for chrom, size in sizes.items()])
    write_rows(folder / "rmsk.bed", [(*exon, "Alu") for exon in exons[kind == 0]])
    write_rows(folder / "cisbp/M1.txt", [("Pos", *"ACGU"), *((at, *np.eye(4)[at % 4]) for at in range(1, 7))])
    write_rows(folder / "maxent/score5_matrix.txt", [("".join(word), 1) for word in product("ACGT", repeat=7)])
    lengths = (7, 7, 7, 7, 7, 3, 4, 3, 4)
    words = [(table, word, 1) for table, length in enumerate(lengths) for word in range(4**length)]
    write_rows(folder / "maxent/score3_matrix.txt", words)

    sp.pp.annotate_kmers(mdata, toy.genome)
    sp.pp.annotate_proteins(mdata, toy.genome, toy.gtf)
    var, amino = mdata["splicing"].var, pyhmmer.easel.Alphabet.amino()
    transcripts = pd.concat([var["transcript_inclusion"], var["transcript_exclusion"]]).dropna()
    write_rows(folder / "iupred.tsv", [("transcript", "disorder"), *((name, rng.random()) for name in transcripts)])
    protein = pyhmmer.easel.TextSequence(name="Toy", sequence=var["protein_inclusion"].iloc[0]).digitize(amino)
    with (folder / "Pfam-A.hmm").open("wb") as file:
        pyhmmer.plan7.Builder(amino).build(protein, pyhmmer.plan7.Background(amino))[0].write(file)
    write_rows(folder / "Pfam-A.clans.tsv", [("Toy", "CL1", "clan", "Toy", "")])

    for day in ("day0", "day7"):
        write_run(folder / day)
    write_rows(folder / "barcodes.tsv", [["AAAA-1"]])
    with pysam.AlignmentFile(
        folder / "possorted_genome_bam.bam", "wb", header={"SQ": [{"SN": "1", "LN": 999}]}
    ) as file:
        read = "r 0 1 101 60 10M100N10M * 0 0 * * CB:Z:AAAA-1 UB:Z:CC".replace(" ", "\t")
        file.write(pysam.AlignedSegment.fromstring(read, file.header))
    return {"mdata": mdata}
