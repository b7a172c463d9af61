"""Measure the molecule model against known truth: `python benchmarks/calibration.py [SEED] [TRIAL ...]`."""

import sys
from pathlib import Path

import harness  # noqa: F401
import numpy as np
import pandas as pd
from scipy import stats

import scsplice as sp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from plain_cells import follow, intermediate, spearman_pvalue, thin, two_groups

TESTS = ["kruskal", "differential", "trend", "autocorrelation"]
LEAST_TESTS = 10_000


def row(*cells):
    print("|", " | ".join(f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def alternative(adata):
    return adata.var_names[adata.var["truth"] == "alternative"]


def es_cells():
    adata = sp.datasets.chen2016()["splicing"]
    return adata[adata.obs["cluster"] == "ES"].copy()


def hits(pval, changed):
    tested = pval.notna()
    return int(((stats.false_discovery_control(pval[tested]) < 0.05) & changed[tested]).sum())


def labels(mdata, rate):
    mdata = mdata.copy()
    adata = mdata["splicing"]
    if rate == "true":
        adata.obs["coverage_rate"] = adata.obs["true_coverage_rate"]
    elif rate == "Census":
        sp.pp.census(mdata)
        sp.pp.coverage_rate(mdata)
    sp.tl.modality(mdata)
    return sp.get.results(mdata, "modality", events=alternative(adata))["modality"]


def modality(rng):
    header("Capture", "Rate from", "Unimodal called bimodal", "Unimodal decided", "Bimodal found")
    for capture in (0.1, 0.05, 0.02):
        runs = {
            regime: [sp.sim.simulate(regime=regime, capture=capture, rng=rng) for _ in range(3)]
            for regime in ("unimodal", "bimodal")
        }
        for rate in ("true", "Census", "counts"):
            uni, bi = (pd.concat([labels(mdata, rate) for mdata in each]) for each in runs.values())
            decided = uni.notna() & (uni != "undetermined")
            row(str(capture), rate, (uni == "bimodal").mean(), decided.mean(), (bi == "bimodal").mean())
    adata = es_cells()
    sp.tl.modality(adata)
    found = sp.get.results(adata, "modality", events=intermediate(adata))["modality"]
    row(f"Chen, {len(found)} ES exons", "counts", (found == "bimodal").mean(), (found != "undetermined").mean(), "")


def null_pvalues(rng, adata, second, events):
    adata.obs["side"] = second.astype(int)
    follow(rng, adata, second)
    sp.tl.kruskal(adata, "side")
    sp.tl.differential(adata, "side")
    sp.tl.trend(adata, "time")
    sp.tl.autocorrelation(adata)
    pvalues = pd.DataFrame({name: adata.varm[name]["pval"] for name in TESTS})
    return pvalues.assign(textbook=adata.varm["kruskal"]["pval_textbook"]).loc[events]


def nulls(rng):
    chen = es_cells()
    exons = intermediate(chen)

    def real(share, keep):
        adata, second = chen.copy(), rng.permutation(chen.n_obs) < share * chen.n_obs
        thin(rng, adata, second, keep)
        return null_pvalues(rng, adata, second, exons)

    def simulated(n_cells, keep=1, **options):
        adata = sp.sim.simulate(n_cells=n_cells, n_groups=2, rng=rng, **options)["splicing"]
        second, events = (adata.obs["group"] == "1").to_numpy(), intermediate(adata)
        thin(rng, adata, second, keep)
        return null_pvalues(rng, adata, second, events)

    trials = {
        "Chen, permuted": lambda: real(0.5, 1),
        "Chen, permuted, 1 to 4": lambda: real(0.2, 1),
        "Chen, one half thinned": lambda: real(0.5, 0.1),
        "100 cells": lambda: simulated(100, n_genes=6000),
        "300 cells, 1 to 9": lambda: simulated(300, n_genes=6000, group_sizes=(1, 9)),
        "300 cells, one half thinned": lambda: simulated(300, 0.1, n_genes=6000),
        "300 cells, bimodal, one half thinned": lambda: simulated(300, 0.1, n_genes=6000, regime="bimodal"),
        "100 cells, eightfold": lambda: simulated(100, n_genes=6000, expression_fold=8),
        "300 cells, eightfold": lambda: simulated(300, n_genes=6000, expression_fold=8),
        "300 cells, eightfold, 1 to 4": lambda: simulated(300, n_genes=6000, expression_fold=8, group_sizes=(1, 4)),
        "300 cells, eightfold, UMIs": lambda: simulated(300, n_genes=6000, expression_fold=8, umi=True),
        "2,000 cells, eightfold": lambda: simulated(2000, expression_fold=8),
        "5,000 cells, eightfold": lambda: simulated(5000, expression_fold=8),
    }
    header("Null", "Exons", "Tested, at least", *TESTS, "textbook Kruskal-Wallis")
    for name, trial in trials.items():
        parts = []
        while sum(map(len, parts)) < LEAST_TESTS:
            parts.append(trial())
        found = pd.concat(parts)
        shares = [f"{(p < 0.05).sum() / p.count():.1%}, {(p < 0.001).sum() / p.count():.2%}" for _, p in found.items()]
        row(name, len(found), found.notna().mean().min(), *shares)


def donors(rng):
    header("3 against 3 donors", "Tests", "Null p < 0.05", "Without `replicate`", "True hits", "t-test's true hits")
    for donor_sd, delta in ((0.05, 0.2), (0.1, 0.3)):
        options = {"n_cells": 600, "n_groups": 2, "n_donors": 6, "donor_sd": donor_sd, "rng": rng}
        adata = sp.sim.simulate(n_genes=33_000, **options)["splicing"]
        sp.tl.differential(adata, "group", replicate="donor")
        sp.tl.differential(adata, "group", replicate=None, key_added="by_cell")
        null, naive = (adata.varm[key].loc[alternative(adata), "pval"].dropna() for key in ("differential", "by_cell"))
        adata = sp.sim.simulate(n_genes=4500, delta_psi=delta, **options)["splicing"]
        sp.tl.differential(adata, "group", replicate="donor")
        means = sp.get.psi(adata).groupby([adata.obs["group"], adata.obs["donor"]], observed=True).mean()
        t_test = pd.Series(stats.ttest_ind(means.loc["0"], means.loc["1"]).pvalue, adata.var_names)
        true_hits = [hits(pval, adata.var["changed"]) for pval in (adata.varm["differential"]["pval"], t_test)]
        row(f"Donor SD {donor_sd}, shift {delta}", len(null), (null < 0.05).mean(), (naive < 0.05).mean(), *true_hits)


def at_rate(rng, rate, **options):
    """Simulate at the depth that gives this coverage rate."""
    usual = sp.sim.simulate(n_cells=30, rng=rng)["splicing"].obs["true_coverage_rate"].mean()
    return sp.sim.simulate(n_genes=15_000, depth=1e6 * rate / usual, rng=rng, **options)


def power(rng):
    header(
        "Shift of 0.1, rate", "`differential`", "Textbook", "Ratio", "`kruskal`", "`delta_psi` covered", "`psi` covered"
    )
    for rate in (0.35, 1.4, 3, 13):
        adata = at_rate(rng, rate, n_groups=2, delta_psi=0.1)["splicing"]
        sp.tl.kruskal(adata, "group")
        sp.tl.differential(adata, "group", reference="0")
        sp.tl.modality(adata, "group")
        pvalues = adata.varm["differential"]["pval"], *(adata.varm["kruskal"][p] for p in ("pval_textbook", "pval"))
        ours, textbook, guarded = (hits(pval, adata.var["changed"]) for pval in pvalues)
        truth, events = pd.DataFrame(np.asarray(adata.varm["true_mean_psi"]), adata.var_names), alternative(adata)
        delta = sp.get.results(adata, "differential", group="1", events=events).dropna(subset="pval").set_index("event")
        psi = sp.get.results(adata, "modality", group="0", events=events).dropna(subset="psi").set_index("event")
        covered = (
            (truth[1] - truth[0])[delta.index].between(delta["delta_low"], delta["delta_high"]).mean(),
            truth[0][psi.index].between(psi["psi_low"], psi["psi_high"]).mean(),
        )
        row(str(rate), ours, textbook, f"{ours / textbook:.2f}", guarded, *covered)


def trajectories(rng):
    import scanpy as sc

    header("Trajectory, shift of 0.2, rate", "`trend`", "Spearman", "On lines alone", "`autocorrelation`", "Geary")
    for rate in (0.35, 3):
        mdata = at_rate(rng, rate, trajectory=True, delta_psi=0.2)
        adata, rna = mdata["splicing"], mdata["rna"]
        sc.pp.log1p(rna)
        sc.pp.pca(rna, 10)
        sc.pp.neighbors(rna)
        sp.tl.trend(mdata, "pseudotime")
        sp.tl.autocorrelation(mdata)
        sp.tl.autocorrelation(mdata, method="geary", n_permutations=20_000, key_added="geary")
        time, changed = adata.obs["pseudotime"], adata.var["changed"]
        spearman = sp.get.psi(mdata).apply(spearman_pvalue, values=time)
        trend, ours, geary = (adata.varm[key]["pval"] for key in ("trend", "autocorrelation", "geary"))
        steady = adata.var["module"] < 1  # Unchanged, or on a line
        lines = " against ".join(str(hits(pval[steady], changed[steady])) for pval in (trend, spearman))
        row(str(rate), hits(trend, changed), hits(spearman, changed), lines, hits(ours, changed), hits(geary, changed))


def second_simulator(rng):
    header("Gamma amplification, rate", "Unimodal called bimodal", "Decided", "Bimodal found", "Power over textbook")
    for rate in (0.35, 3, 13):
        shifted = two_groups(rng, n_events=5000, shift=0.1, changed=0.3, rate=rate)["splicing"]
        bimodal = two_groups(rng, n_events=1500, concentration=0.12, rate=rate)["splicing"]
        for adata in (shifted, bimodal):
            sp.tl.modality(adata)
        sp.tl.kruskal(shifted, "group")
        sp.tl.differential(shifted, "group")
        uni, bi = (sp.get.results(adata, "modality")["modality"] for adata in (shifted, bimodal))
        pvalues = shifted.varm["differential"]["pval"], shifted.varm["kruskal"]["pval_textbook"]
        ratio = np.divide(*(hits(pval, shifted.var["delta"] != 0) for pval in pvalues))
        decided = uni.notna() & (uni != "undetermined")
        row(str(rate), (uni == "bimodal").mean(), decided.mean(), (bi == "bimodal").mean(), f"{ratio:.2f}")


if __name__ == "__main__":
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else np.random.SeedSequence().entropy % 10**6
    print(f"Seed {seed}")
    for trial in (modality, nulls, donors, power, trajectories, second_simulator):
        if trial.__name__ in sys.argv[2:] or not sys.argv[2:]:
            trial(np.random.default_rng(seed))
