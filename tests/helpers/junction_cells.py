"""Small junction data and annotations, written out by hand."""

from itertools import pairwise

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core.container import new_mudata, storable


def cells_with(counts, *, umi=False, obs=None, rna=None):
    """Make a MuData from {"chrom:start-end:strand": reads in each cell}."""
    var = pd.Series(list(counts), index=list(counts)).str.extract(
        r"(?P<chrom>.+):(?P<start>\d+)-(?P<end>\d+):(?P<strand>.)"
    )
    matrix = sparse.csc_matrix(np.array(list(counts.values()), dtype=np.int32).T)
    obs = storable(pd.DataFrame(obs, index=[f"c{cell}" for cell in range(matrix.shape[0])]))
    junctions = ad.AnnData(matrix, obs=obs, var=storable(var.astype({"start": int, "end": int})), uns={"umi": umi})
    return new_mudata({"rna": rna, "junctions": junctions})


def introns_of(transcripts, reads=(20,)):
    """Give every intron of (gene, chrom, strand, exons) the same reads."""
    return {
        f"{chrom}:{left[1] + 1}-{right[0] - 1}:{strand}": list(reads)
        for _, chrom, strand, exons in transcripts
        for left, right in pairwise(sorted(exons))
    }


def write_gtf(path, transcripts):
    lines = [
        f'{chrom}\t.\texon\t{start}\t{end}\t.\t{strand}\t.\tgene_id "{gene}"; transcript_id "t{number}"; '
        f'gene_name "{gene.lower()}";\n'
        for number, (gene, chrom, strand, exons) in enumerate(transcripts)
        for start, end in exons
    ]
    path.write_text("".join(lines))
    return path


def dense(mdata, layer):
    return mdata["splicing"].layers[layer].toarray().T.tolist()


CASSETTE = [
    ("G", "chr1", "+", [(1, 100), (301, 500), (801, 1000), (1201, 1400), (1601, 1800)]),
    ("G", "chr1", "+", [(1, 100), (801, 1000), (1201, 1400), (1601, 1800)]),
]
BEFORE, AFTER, SKIP = "chr1:101-300:+", "chr1:501-800:+", "chr1:101-800:+"
