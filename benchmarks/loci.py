"""Results by locus: nulls, and planted changes against edgeR's diffSplice and DRIMSeq.

Needs `install_peers.sh`, and R with DRIMSeq. The arguments are a seed, and `nulls`, `power` or `speed`.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import report, run_peer, seconds, table_of
from scipy.stats import false_discovery_control

import scsplice as sp

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
from spliced_cells import GENE, cassette_umis, rival_donors

N_GENES, CHANGED = 400, 0.3
EDGER = """
import sys, time, numpy as np, pandas as pd
from edgepython import calc_norm_factors, diff_splice, glm_ql_fit, make_dgelist
table = pd.read_csv(sys.argv[1])
genes, counts = table.pop("gene_id").to_numpy(), table.drop(columns="feature_id").to_numpy(float)
design = np.column_stack([np.ones(counts.shape[1]), np.arange(counts.shape[1]) >= counts.shape[1] // 2])
def test():
    fit = glm_ql_fit(calc_norm_factors(make_dgelist(counts=counts)), design=design)
    return diff_splice(fit, coef=1, geneid=genes, exonid=np.arange(len(genes)))
test()
start = time.perf_counter(); found = test(); took = time.perf_counter() - start
pd.DataFrame({"gene_id": pd.DataFrame(found["gene.genes"]).iloc[:, 0].to_numpy(), "edgeR, F": found["gene.p.value"],
    "edgeR, Simes": found["gene.Simes.p.value"]}).to_csv(sys.argv[2], index=False)
print(took)
"""
DRIMSEQ = """
suppressMessages(library(DRIMSeq)); paths <- commandArgs(TRUE); counts <- read.csv(paths[1])
cells <- names(counts)[-(1:2)]
group <- factor(seq_along(cells) > length(cells) / 2); design <- model.matrix(~group)
took <- system.time({
    d <- dmDSdata(counts, data.frame(sample_id = cells, group = group))
    d <- dmTest(dmFit(dmPrecision(d, design = design), design = design, bb_model = FALSE), coef = 2, bb_model = FALSE)
})
write.csv(data.frame(gene_id = results(d)$gene_id, DRIMSeq = results(d)$pvalue), paths[2], row.names = FALSE)
cat(took[["elapsed"]])
"""


def by_gene(mdata):
    sp.pp.find_events(mdata)
    sp.tl.differential(mdata, "group")
    return sp.get.results(mdata, "differential", level="gene").set_index("gene_id")["pval"]


def shares(pvals):
    return f"{(pvals.dropna() < 0.05).mean():.1%}, {(pvals.dropna() < 0.001).mean():.2%}"


def nulls(rng):
    for molecules in (0.1, 2):
        for both, left in ((0, 0.5), (0, 0.85), (0.5, 0.5), (1, 0.5)):
            psi = rng.uniform(0.15, 0.85, 4000)
            mdata = cassette_umis(rng, psi, n_cells=1000, molecules=molecules, fold=8, both=both, left=left)
            pvals = by_gene(mdata)
            sp.tl.modality(mdata, "group")
            means = sp.get.results(mdata, "modality").query("type == 'SE'")
            error = (means["psi"] - psi[means["exon_start"] // GENE - 1]).groupby(means["group"]).mean().abs().max()
            print(f"| {molecules} UMIs, {both} on both, {left} on the left | {shares(pvals)} | {error:.3f} |")
    for rate, molecules in ((None, 0.3), (None, 3), (0.5, 2), (3, 2), (10, 1), (10, 5)):
        mdata = rival_donors(rng, 6000, n_cells=300, n_forms=6, molecules=molecules, fold=8, rate=rate)
        print(f"| Six forms, {molecules} molecules, rate {rate} | {shares(by_gene(mdata))} |", flush=True)


def with_edger(rng, folder, n_genes, options):
    """Return new cells, and edgeR's seconds on them. The counts and its p-values are left in `folder`."""
    mdata = rival_donors(rng, n_genes, n_cells=300, n_forms=6, changed=CHANGED, **options)
    junctions = mdata["junctions"]
    counts = table_of(junctions).T.rename_axis("feature_id").reset_index()
    counts.insert(0, "gene_id", junctions.var["gene_id"].to_numpy())
    counts[junctions.X.getnnz(axis=0) > 0].sort_values("gene_id").to_csv(folder / "counts.csv", index=False)
    return mdata, *run_peer("edgepython", EDGER, folder / "counts.csv", folder / "edger.csv")


def power(rng, folder, options):
    mdata, edger = with_edger(rng, folder, N_GENES, options)
    (folder / "peer.R").write_text(DRIMSEQ)
    command = ["Rscript", folder / "peer.R", folder / "counts.csv", folder / "drimseq.csv"]
    drimseq = float(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1])
    peers = [pd.read_csv(folder / name, index_col=0) for name in ("edger.csv", "drimseq.csv")]
    cells = []
    for name, pvals in pd.concat([by_gene(mdata).rename("scsplice"), *peers], axis=1).items():
        hits = pvals.dropna().index[false_discovery_control(pvals.dropna()) < 0.05]
        is_true = hits.str[1:].astype(int) < CHANGED * N_GENES
        cells.append(f"{name} {is_true.sum()} true, {(~is_true).sum()} false")
    print("|", options, "|", " | ".join(cells), f"| edgeR {edger:.2g} s, DRIMSeq {drimseq:.2g} s |")


def speed(rng, folder, options):
    mdata, edger = with_edger(rng, folder, 3000, options)
    sp.pp.find_events(mdata)

    def from_counts():
        del mdata["splicing"].uns["scsplice"]  # So that the technical fit is timed too
        sp.tl.differential(mdata, "group")
        sp.get.results(mdata, "differential", level="gene")

    report(f"Test by gene, {options}", seconds(from_counts), "edgeR", edger, 10)


if __name__ == "__main__":
    random = np.random.default_rng(int(sys.argv[1]))
    if sys.argv[2] == "nulls":
        sys.exit(nulls(random))
    with TemporaryDirectory() as scratch:
        for case in ({"molecules": 0.5}, {"molecules": 2, "loss": 1.5}, {"molecules": 1, "rate": 5, "fold": 2}):
            {"power": power, "speed": speed}[sys.argv[2]](random, Path(scratch), case)
