"""A gene with an event of each type, and junction counts whose sums the tests can take for themselves."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import scsplice as sp
from scsplice._core.container import set_modality
from scsplice._events.ids import junction_ids
from scsplice._events.rows import describe_events

# On the plus strand: the included exon, and the introns of each isoform.
EVENTS = {
    "AFE": ((1001, 1100), [(1101, 5000)], [(3101, 5000)]),
    "SE": ((8001, 8060), [(5121, 8000), (8061, 20000)], [(5121, 20000)]),
    "MXE": ((22001, 22090), [(20201, 22000), (22091, 30000)], [(20201, 25000), (25091, 30000)]),
    "A5SS": ((30001, 30180), [(30181, 35000)], [(30121, 35000)]),
    "A3SS": ((39961, 40100), [(35101, 39960)], [(35101, 40000)]),
    "ALE": ((60001, 60900), [(42101, 60000)], [(42101, 50000)]),
}
CONSTITUTIVE = (40101, 42000)


def placed(span, strand):
    """Mirror a span for the minus strand."""
    return span if strand == "+" else (70000 - span[1], 70000 - span[0])


def introns(kind, strand):
    return [sorted(placed(intron, strand) for intron in isoform) for isoform in EVENTS[kind][1:]]


def gene_cells(strand="+", n_cells=60, groups=("a", "L2/3", "c"), gene="Nrxn1"):
    rng = np.random.default_rng(0)
    obs = pd.DataFrame(index=[f"cell{number}" for number in range(n_cells)])
    obs["group"] = pd.Categorical.from_codes(np.arange(n_cells) % len(groups), groups)
    obs["time"] = rng.permutation(n_cells) / n_cells
    reads, rows, sums = {placed(CONSTITUTIVE, strand): rng.poisson(5, n_cells)}, [], []
    for kind, (exon, *_) in EVENTS.items():
        isoforms = introns(kind, strand)
        psi = rng.uniform(0.05, 0.95, len(groups))[obs["group"].cat.codes]
        depth = 8 * (rng.random(n_cells) < 0.8)
        for isoform, part in zip(isoforms, (psi, 1 - psi), strict=True):
            reads |= {intron: rng.poisson(depth * part) for intron in isoform}
        sums.append([sum(reads[intron] for intron in isoform) for isoform in isoforms])
        spans = dict(zip(("inclusion", "exclusion"), (np.array([each]) for each in isoforms), strict=True))
        rows.append(describe_events(kind, ["chr1"], [strand], exon=np.array([placed(exon, strand)]), **spans))
    var = pd.concat(rows).assign(gene_name=gene, gene_id="G1")
    mdata = sp.io.from_counts(*np.transpose(sums, (1, 2, 0)), obs=obs, var=var)
    mdata["splicing"].obsm["X_umap"] = rng.normal(size=(n_cells, 2))
    table = pd.DataFrame(list(reads), columns=["start", "end"]).assign(chrom="chr1", strand=strand, gene_id="G1")
    table.index = junction_ids(table["chrom"], table["start"], table["end"], table["strand"])
    counts = sparse.csr_matrix(np.column_stack(list(reads.values())), dtype=np.int32)
    set_modality(mdata, "junctions", AnnData(counts, obs=obs[[]], var=table))
    return mdata


def event_of(mdata, kind):
    return mdata["splicing"].var.query("type == @kind").index[0]
