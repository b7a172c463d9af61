"""Genes of three exons that are written 5' to 3' and then placed on either strand, so their features are known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from Bio.Data.CodonTable import standard_dna_table
from Bio.Seq import reverse_complement

import scsplice as sp
from scsplice._events.rows import describe_events

CODONS = {residue: codon for codon, residue in standard_dna_table.forward_table.items()}


def random_text(rng, size, letters="ACGT"):
    return "".join(rng.choice(list(letters), size))


def coding(protein):
    return "".join(CODONS[residue] for residue in protein)


def toy_gene(rng, exons=None, introns=None, isoforms=((0, 1, 2), (0, 2)), frame=0):
    """Return a gene's five parts, and the exons of its coding transcripts."""
    exons = exons or [coding(random_text(rng, rng.integers(12, 40), CODONS)) for _ in range(3)]
    introns = introns or ["GT" + random_text(rng, rng.integers(220, 300)) + "AG" for _ in range(2)]
    return SimpleNamespace(parts=[exons[0], introns[0], exons[1], introns[1], exons[2]], isoforms=isoforms, frame=frame)


def place(genes, folder, rng):
    """Put each gene on a contig of its own, every second one on the minus strand, and write the files."""
    fasta, gtf, events = [], [], []
    for number, gene in enumerate(genes):
        sense, strand = "".join(gene.parts), "+-"[number % 2]
        sizes = np.array([len(part) for part in gene.parts])
        spans = np.column_stack([sizes.cumsum() - sizes + 1, sizes.cumsum()])
        spans = spans if strand == "+" else len(sense) + 1 - spans[:, ::-1]
        forward = sense if strand == "+" else reverse_complement(sense)
        fasta.append(f">{number + 1}\n" + "".join(base.lower() if rng.random() < 0.5 else base for base in forward))
        for isoform, exons in enumerate(gene.isoforms):
            for exon in exons:
                start, end = spans[2 * exon]
                names = f'gene_id "ENSG{number}.1"; transcript_id "ENST{number}0{isoform}.1";'
                frame = gene.frame if exon == exons[0] else 0
                gtf += [
                    f"chr{number + 1}\t.\t{row}\t{start}\t{end}\t.\t{strand}\t{frame}\t{names}"
                    for row in ("exon", "CDS")
                ]
        introns = np.sort(spans[[1, 3]], axis=0)
        skip = np.array([[[introns[0, 0], introns[1, 1]]]])
        event = describe_events(
            "SE", [f"chr{number + 1}"], [strand], exon=spans[[2]], inclusion=introns[None], exclusion=skip
        )
        events.append(event.assign(gene_id=f"ENSG{number}.1", gene_name=f"Gene{number}"))
    (folder / "genome.fa").write_text("\n".join(fasta) + "\n")
    (folder / "genes.gtf").write_text("\n".join(gtf) + "\n")
    return SimpleNamespace(
        genes=genes, var=pd.concat(events), folder=folder, genome=folder / "genome.fa", gtf=folder / "genes.gtf"
    )


def with_psi(var, n_cells=2):
    """Return `splicing` with these events and Psi alone."""
    return sp.io.from_psi(np.full((n_cells, len(var)), 0.5), var=var)["splicing"]


def bare(var):
    return var[["chrom", "strand", "exon_start", "exon_end"]]
