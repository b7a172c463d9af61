"""Transcript usage on Lebrigand's cells: nulls, replication, and planted changes against edgeR's diffSplice.

Needs `install_peers.sh`. The argument is the number of seeds, 1 by default.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import SHARED, report, run_peer, seconds, table_of
from loci import EDGER
from scipy.stats import false_discovery_control

import scsplice as sp

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
from lebrigand_trials import CYCLING, GLIA, NEURONS, by_gene, cells_of, halves, planted, same_signs, thinned


def nulls(mdata, rng):
    for name, types in (("all cells", ()), ("neurons", [NEURONS]), ("57 radial glia", [GLIA])):
        adata = cells_of(mdata, "s951", *types)
        half = halves(adata, rng)
        for trial, counts in (("permuted", adata), ("thinned fivefold", thinned(adata, half, 0.2, rng))):
            data, genes = by_gene(counts, half)
            pvals, weighted = genes["pval"].dropna(), sp.get.results(data, "differential", level="gene", weighted=True)
            shares = f"{(pvals < 0.05).mean():.1%} | {(pvals < 0.001).mean():.2%} | weighted: "
            shares += f"{(weighted['pval'].dropna() < 0.05).mean():.1%}, {(weighted['pval_adj'] < 0.05).sum()} hits"
            print(f"| {name}, {trial} | {len(pvals):,} genes | {shares} |", flush=True)


def after_thinning(mdata, rng):
    adata = cells_of(mdata, "s951", GLIA, NEURONS)
    is_glia = (adata.obs["cell_type"] == GLIA).to_numpy()
    found = by_gene(adata, is_glia)[1].query("pval_adj < 0.05").index
    thin = thinned(adata, is_glia, 0.2, rng)
    for min_cells in (None, 10):
        again = by_gene(thin, is_glia, min_cells=min_cells)[1].reindex(found)
        tested, kept = again["pval"].notna().mean(), (again["pval_adj"] < 0.05).mean()
        print(f"Of {len(found)} genes, with glia thinned and {min_cells=}: {tested:.0%} tested, {kept:.0%} found")


def against_edger(mdata, rng, folder):
    adata = cells_of(mdata, "s951", GLIA, CYCLING, NEURONS)
    adata = adata[rng.permutation(adata.n_obs)].copy()
    second = np.arange(adata.n_obs) >= adata.n_obs // 2
    adata, changed = planted(adata, second, rng)
    adata.var = adata.var[["gene_id"]]  # Both test transcripts alone.
    ours = by_gene(adata, second)[0]
    # edgeR finds more, and sooner, without the transcripts that are in few cells.
    common = adata[:, adata.X.getnnz(axis=0) >= 10]
    counts = table_of(common).T.rename_axis("feature_id").reset_index()
    counts.insert(0, "gene_id", common.var["gene_id"].to_numpy(object))
    counts[counts["gene_id"].duplicated(keep=False)].sort_values("gene_id").to_csv(folder / "counts.csv", index=False)
    (took,) = run_peer("edgepython", EDGER, folder / "counts.csv", folder / "edger.csv")
    peers, true = pd.read_csv(folder / "edger.csv", index_col=0).dropna(), {}
    adjusted = {name: pd.Series(false_discovery_control(pvals), pvals.index) for name, pvals in peers.items()}
    for name, weighted in (("scsplice", False), ("scsplice, weighted", True)):
        genes = sp.get.results(ours, "differential", level="gene", weighted=weighted)
        adjusted[name] = genes.set_index("gene_id")["pval_adj"]
    for name, pvals in adjusted.items():
        is_true = pvals.index[pvals < 0.05].isin(changed)
        true[name] = is_true.sum()
        ratios = "" if name in peers else "".join(f"; {true[name] / true[peer]:.2f} times {peer}" for peer in peers)
        print(f"{name}: {true[name]} true and {(~is_true).sum()} false hits, of {len(changed)} planted{ratios}")

    def test():
        sp.tl.differential(ours, "group")
        sp.get.results(ours, "differential", level="gene")

    report("Test by gene", seconds(test), "edgeR's diffSplice", took, 10)


if __name__ == "__main__":
    cells = sp.datasets.lebrigand2020(SHARED / "annotation/GRCm38.gtf.gz")
    sp.tl.differential(cells, "cell_type")
    print("Top genes:", *sp.get.results(cells, "differential", level="gene")["gene_name"][:10])
    signs = same_signs(cells)
    print(f"Of {len(signs)} genes found in s951, s190 has {signs.count()}: {signs.mean():.1%} with the same sign")
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 1):
        random = np.random.default_rng(seed)
        nulls(cells, random)
        after_thinning(cells, random)
        with TemporaryDirectory() as scratch:
            against_edger(cells, random, Path(scratch))
