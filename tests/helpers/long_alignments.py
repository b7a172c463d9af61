"""Long reads over genes of five exons, with shifted splice sites and lost 5' ends."""

import numpy as np
import pandas as pd
import pysam

SPACING = 5000
WIDTHS = np.array([200, 150, 120, 150, 250])
STARTS = 1 + 700 * np.arange(1, 6)


def isoforms(gene):
    """Return the including and the excluding form. Every fourth gene's differ by three bases at an acceptor."""
    exons = SPACING * gene + np.column_stack([STARTS, STARTS + WIDTHS - 1])
    if gene % 4 < 3:
        return exons, np.delete(exons, 2, axis=0)
    shorter = exons.copy()
    shorter[2] += (0, -3) if strand_of(gene) == "-" else (3, 0)
    return exons, shorter


def strand_of(gene):
    return "+-"[gene // 4 % 2]


def truncated(exons, length, strand):
    """Keep the bases nearest the 3' end."""
    if strand == "-":
        return -truncated(-exons[::-1, ::-1], length, "+")[::-1, ::-1]
    after = np.cumsum((exons[:, 1] - exons[:, 0] + 1)[::-1])[::-1]
    exons = exons + np.column_stack([np.maximum(after - length, 0), 0 * after])
    return exons[exons[:, 1] - exons[:, 0] >= 8]


def write_long_reads(folder, n_genes, n_cells, *, depth=3, lengths=(2000, 400), wobble=0.12, copies=1, seed=0):
    """Write `reads.bam`, `genes.gtf` and `genome.fa`. Return the cells' groups, and each gene's Psi in all of them."""
    rng = np.random.default_rng(seed)
    psi, barcodes = rng.uniform(0.2, 0.8, n_genes), ["".join(row) for row in rng.choice(list("ACGT"), (n_cells, 16))]
    genome, rows = rng.choice(list("ACGT"), SPACING * (n_genes + 1)), []
    for gene in range(n_genes):
        for form, exons in enumerate(isoforms(gene)):
            names = f'gene_id "G{gene}"; transcript_id "G{gene}.{form}";'
            rows += [f"chr1\tx\texon\t{start}\t{end}\t.\t{strand_of(gene)}\t.\t{names}\n" for start, end in exons]
            for before, after in zip(exons[:-1, 1], exons[1:, 0], strict=True):
                motif = list("GTAG" if strand_of(gene) == "+" else "CTAC")
                genome[[before, before + 1, after - 3, after - 2]] = motif
    (folder / "genes.gtf").write_text("".join(rows))
    (folder / "genome.fa").write_text(">chr1\n" + (genome := "".join(genome)) + "\n")

    header = {"SQ": [{"SN": "chr1", "LN": len(genome)}]}
    with pysam.AlignmentFile(folder / "reads.bam", "wb", header=header) as file:
        for gene in range(n_genes):
            forms, strand = isoforms(gene), strand_of(gene)
            for number, cell in enumerate(np.repeat(np.arange(n_cells), rng.poisson(depth, n_cells))):
                length = 280 + int(rng.exponential(lengths[cell % 2]))
                whole = truncated(forms[int(rng.random() > psi[gene])], length, strand)
                for copy in range(copies):
                    shifts = rng.choice([-4, -3, -2, -1, 1, 2, 3, 4], whole.size) * (rng.random(whole.size) < wobble)
                    exons = (whole + shifts.reshape(-1, 2) * (whole != whole[0, 0]) * (whole != whole[-1, 1])).tolist()
                    sizes = np.diff((np.array(exons) - [1, 0]).ravel()).tolist()
                    read = pysam.AlignedSegment(file.header)
                    read.query_name, read.flag = f"r{gene}.{number}.{copy}", 16 * int(rng.random() < 0.5)
                    read.reference_id, read.reference_start, read.mapping_quality = 0, exons[0][0] - 1, 60
                    read.cigartuples = [(3 * (at % 2), size) for at, size in enumerate(sizes)]
                    read.query_sequence = "".join(genome[start - 1 : end] for start, end in exons)
                    ts = "+-"[(strand == "-") != read.is_reverse]
                    read.set_tags([("CB", barcodes[cell], "Z"), ("UB", f"{gene}.{number}", "Z"), ("ts", ts, "A")])
                    file.write(read)
    return pd.Series(np.array(["a", "b"])[np.arange(n_cells) % 2], barcodes), psi


def pooled_psi(adata):
    included, excluded = (
        np.ravel(adata.layers[name].sum(axis=0)) / adata.var[f"n_{name}_junctions"]
        for name in ("inclusion", "exclusion")
    )
    return included / (included + excluded)
