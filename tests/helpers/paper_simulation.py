"""The simulator beside the 2020 paper's own run. The benchmark uses this too."""

import pandas as pd

import scsplice as sp

SHARES = ["observed_fraction", "binary_pooled"]


def published_shares(shared):
    table = pd.read_csv(shared / "simulation" / "sim1_binary_by_capture.tsv", sep="\t", dtype={"capture": str})
    table = table[table["capture"] != "true"].astype({"capture": float}).replace({"block": {"skipped": "excluded"}})
    return table.set_index(["regime", "capture", "block"])[SHARES].sort_index()


def simulated_shares(regime, capture, seeds, n_cells=300):
    """Return the shares for each kind of exon, averaged over seeds."""
    runs = []
    for seed in seeds:
        adata = sp.sim.simulate(regime=regime, capture=capture, n_cells=n_cells, rng=seed)["splicing"]
        seen = [adata.layers[name].toarray() > 0 for name in ("inclusion", "exclusion")]
        counts = pd.DataFrame({"any": (seen[0] | seen[1]).mean(axis=0), "one": (seen[0] ^ seen[1]).mean(axis=0)})
        means = counts.groupby(adata.var["truth"].astype(str).to_numpy()).mean()
        runs.append(pd.DataFrame(dict(zip(SHARES, (means["any"], means["one"] / means["any"]), strict=True))))
    return sum(runs) / len(runs)


def coverage_against_truth(mdata):
    """Run Census, the coverage rate and the molecule filter, and compare each with the truth."""
    sp.pp.census(mdata)
    sp.pp.coverage_rate(mdata)
    sp.tl.filter_molecules(mdata)
    adata, molecules = mdata["splicing"], mdata["rna"].obs["total_mrna"]
    captured, passing = adata.to_df("true_captured"), adata.layers["reliable"].toarray()
    rate, true_rate = adata.obs["coverage_rate"], adata.obs["true_coverage_rate"]
    alternative = (adata.var["truth"] == "alternative").to_numpy()
    errors = (sp.get.psi(mdata) - adata.layers["true_psi"]).abs().loc[:, alternative]
    return {
        "census_ratio": (molecules / captured.sum(axis=1)).median(),
        "census_r": molecules.corr(captured.sum(axis=1)),
        "rate_ratio": (rate / true_rate).median(),
        "rate_r": rate.corr(true_rate),
        "filter_precision": (captured.to_numpy()[passing] >= 10).mean(),
        "filter_recall": passing[captured >= 10].mean(),
        "psi_error_all": errors.sum().sum() / errors.count().sum(),
        "psi_error_passing": errors.to_numpy()[passing[:, alternative]].mean(),
    }
