"""Measure study designs against known truth: `python benchmarks/designs.py [SEED] [TRIAL ...]`."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from calibration import alternative, header, row
from harness import SHARED, report, seconds
from scipy import stats

import scsplice as sp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from plain_cells import draw, follow
from study_cells import cells, deep_samples, effects, geuvadis, gtex, shares, sloped, study, t_test, true_hits

N_EVENTS = 5000
CHANGED = np.arange(N_EVENTS) < N_EVENTS / 5


def tails(pval):
    return "{:.1%}, {:.2%}".format(*shares(pval))


def pvalues(tool, data, *arguments, group=None, field="pval", **options):
    """Return a test's p-values in the order of the events."""
    tool(data, *arguments, key_added="tried", **options)
    table = sp.get.results(data, "tried", group=group)
    names = (data["splicing"] if hasattr(data, "mod") else data).var_names
    return table[field].iloc[np.argsort(names.get_indexer(table["event"]), kind="stable")].reset_index(drop=True)


def samples(rng):
    header("Null between donors", "differential", "trend", "kruskal", "autocorrelation", "differential, cells as units")
    for n_donors, per_donor, sd, options in (
        (4, 60, 0.3, {}),
        (6, 60, 0.15, {}),
        (6, 60, 0.3, {"umi": True, "molecules": 0.3}),
        (6, 300, 0.3, {"umi": True, "molecules": 1}),
        (12, 40, 0.3, {}),
    ):
        obs = cells(rng, n_donors, per_donor)
        obs["age"] = np.repeat(rng.uniform(20, 80, n_donors), per_donor)
        adata = study(rng, obs, effects(rng, obs, N_EVENTS, sd, "donor"), **options)
        follow(rng, adata, (obs["condition"] == "treated").to_numpy())
        found = (
            pvalues(sp.tl.differential, adata, "condition"),
            pvalues(sp.tl.trend, adata, "age"),
            pvalues(sp.tl.kruskal, adata, "condition"),
            pvalues(sp.tl.autocorrelation, adata),
            pvalues(sp.tl.differential, adata, "condition", replicate=None),
        )
        row(f"{n_donors} x {per_donor} cells, SD {sd}{', UMIs' * bool(options)}", *map(tails, found))


def crossing(rng):
    header("Cell types across 6 donors", "Null", "True hits", "Null, `replicate=None`", "True hits")
    for name in ("Even", "Uneven", "One type in one donor"):
        obs = cells(rng, 6, 100, skew=0.4 * (name == "Uneven"))
        if name.startswith("One"):
            obs.loc[:99, "cell_type"] = "own"
        shift = 0.1 * np.outer(obs["cell_type"] == "t0", CHANGED)
        adata = study(rng, obs, effects(rng, obs, N_EVENTS, 0.3, "donor"), shift)
        found = [
            pvalues(sp.tl.differential, adata, "cell_type", reference="t2", group="t0", replicate=replicate)
            for replicate in ("auto", None)
        ]
        row(name, *(value for pval in found for value in (tails(pval[~CHANGED]), true_hits(pval, CHANGED))))


def cell_types(rng):
    header("Condition and cell type", "Test", "Null", "True hits")
    for n_donors, skew, paired in ((6, 0.5, False), (12, 0.5, False), (6, 0.0, True)):
        obs = cells(rng, n_donors, 150, skew=skew)
        if paired:
            obs["condition"] = rng.choice(["control", "treated"], len(obs))
        logits = effects(rng, obs, N_EVENTS, 0.7, "cell_type") + effects(rng, obs, N_EVENTS, 0.2, "donor")
        logits += effects(rng, obs, N_EVENTS, 0.15, "donor", "cell_type", "condition")
        treated, name = obs["condition"] == "treated", f"{n_donors} donors{', each in both conditions' * paired}"
        adata = study(rng, obs, logits + 0.8 * np.outer(treated, CHANGED))
        pval = pvalues(sp.tl.differential, adata, "condition", covariates="cell_type")
        row(name, "`covariates`", tails(pval[~CHANGED]), true_hits(pval, CHANGED))
        pval, each = pvalues(sp.tl.differential, adata, "condition", within="cell_type"), np.repeat(CHANGED, 3)
        row(name, "`within`", tails(pval[~each]), true_hits(pval, each))
        null = pvalues(sp.tl.differential, adata, "condition", within="cell_type", field="pval_interaction")
        adata = study(rng, obs, logits + 1.5 * np.outer(treated & (obs["cell_type"] == "t1"), CHANGED))
        pval = pvalues(sp.tl.differential, adata, "condition", within="cell_type", field="pval_interaction")
        row(name, "Interaction", f"{tails(null[~each])}; {tails(null[each])}", true_hits(pval[::3], CHANGED))


def slopes(rng):
    header("Coverage falls e-fold in", "End", "differential", "trend", "kruskal", "autocorrelation")
    second = np.arange(1000) >= 500
    for reach, end, kinds in (
        (300, "3'", ("SE",)),
        (300, "5'", ("SE",)),
        (700, "3'", ("SE",)),
        (300, "3'", ("SE", "MXE", "A3SS", "A5SS")),
        (300, "5'", ("SE", "MXE", "A3SS", "A5SS")),
    ):
        mdata = sloped(rng, np.where(second, reach, 1000), end, 3000, kinds=kinds)
        follow(rng, mdata["splicing"], second)
        calls = (sp.tl.differential, "group"), (sp.tl.trend, "time"), (sp.tl.kruskal, "group"), (sp.tl.autocorrelation,)
        found = (pvalues(tool, mdata, *arguments) for tool, *arguments in calls)
        row(f"{reach} against 1,000 bases, {', '.join(kinds)}", end, *map(tails, found))
    mdata = sloped(rng, np.full(1000, 500), n_genes=3000, shift=0.1)
    hits = [
        (stats.false_discovery_control(pvalues(sp.tl.differential, data, "group").dropna()) < 0.05).sum()
        for data in (mdata, mdata["splicing"])
    ]
    print("\nWith equal slopes: {} hits, and {} without the junctions that the guard reads.".format(*hits))


def deep(rng):
    header("Deep samples", "Null", "True hits", "t-test's null", "t-test's true hits")
    for n, shift, depth, sd in (
        (3, 0.3, 7.5, 0.02),
        (3, 0.1, 7.5, 0.02),
        (3, 0.3, 3, 0.05),
        (3, 0.3, 6, 0.08),
        (2, 0.3, 6, 0.02),
        (10, 0.1, 4, 0.05),
    ):
        adata, changed = deep_samples(rng, n, N_EVENTS, shift, depth, sd)
        found = pvalues(sp.tl.differential, adata, "group"), t_test(adata, adata.obs["group"] == "a")
        name = f"{n} against {n}, shift {shift}, SD {sd}, {np.exp(depth):.0f} reads"
        row(name, *(value for pval in found for value in (tails(pval[~changed]), true_hits(pval, changed))))
    header("Real samples", "p < 0.05, p < 0.001", "Hits", "t-test", "t-test's hits")
    brain, people = gtex(SHARED), geuvadis(SHARED)
    trials = {
        "GTEx, 6 against 6": [(brain, np.arange(12), 6)],
        "GTEx, 3 against 3": [(brain, [0, 1, 2, 6, 7, 8], 3)],
        "GTEx, within a tissue": [(brain, start + rng.permutation(6), 3) for start in (0, 6) * 5],
        "Geuvadis, permuted": [(people, rng.permutation(58), 29) for _ in range(20)],
        "Geuvadis, 3 against 3 at random": [(people, rng.permutation(58)[:6], 3) for _ in range(20)],
    }
    for name, splits in trials.items():
        ours, theirs = [], []
        for source, chosen, n in splits:
            adata = source[chosen].copy()
            adata.obs["side"] = np.arange(adata.n_obs) < n
            ours.append(pvalues(sp.tl.differential, adata, "side"))
            theirs.append(t_test(adata, adata.obs["side"]))
        row(
            name,
            *(
                value
                for found in (ours, theirs)
                for value in (tails(pd.concat(found)), sum(true_hits(pval, pval.notna()) for pval in found))
            ),
        )


def planning(rng):
    header("Shift", "Cells", "Donors", "UMIs", "`power`", "Simulated", "`power_fdr`", "Simulated")
    for shift, n_cells, n_donors, umi in (
        (0.1, 50, 0, False),
        (0.1, 300, 0, True),
        (0.2, 30, 0, True),
        (0.1, 300, 3, False),
        (0.2, 150, 3, True),
        (0.2, 100, 2, False),
        (0.1, 600, 6, False),
    ):
        pilot = sp.sim.simulate(n_cells=200, n_genes=3000, n_donors=4, umi=umi, rng=rng)["splicing"]
        events = alternative(pilot)
        planned = sp.tl.power(pilot, shift, n_cells=n_cells, n_donors=n_donors, events=events, changed_share=0.5)
        options = {"n_donors": 2 * n_donors or None, "delta_psi": shift, "changed_share": 0.5, "umi": umi}
        adata = sp.sim.simulate(n_cells=2 * n_cells, n_genes=3000, n_groups=2, rng=rng, **options)["splicing"]
        adata = adata[:, alternative(adata)].copy()
        sp.tl.differential(adata, "group")
        found = (adata.varm["differential"].loc[adata.var["changed"], ["pval", "pval_adj"]] < 0.05).mean()
        row(
            str(shift),
            n_cells,
            n_donors,
            umi,
            planned["power"][0],
            found["pval"],
            planned["power_fdr"][0],
            found["pval_adj"],
        )


def speed(rng):
    print()
    for n_cells, molecules, umi in ((2000, 3, False), (20_000, 0.1, True)):
        obs = cells(rng, 8, n_cells // 8, n_types=10).assign(depth=rng.normal(size=n_cells))
        adata = draw(rng, np.tile(rng.uniform(0.1, 0.9, 2000), (n_cells, 1)), molecules=molecules, umi=umi, obs=obs)[
            "splicing"
        ]
        test = partial(sp.tl.differential, adata)
        ours, plain = (seconds(partial(test, "cell_type", covariates=each)) for each in ("depth", None))
        report(f"A numeric covariate, {n_cells:,} cells", ours, "the plain test", plain, 0.2)
        for replicate in ("donor", None):
            ours = seconds(partial(test, "condition", within="cell_type", replicate=replicate))
            loop = seconds(partial(over_subsets, adata, replicate))
            report(f"`within`, {n_cells:,} cells, `{replicate=}`", ours, "a loop over subsets", loop, 1)


def over_subsets(adata, replicate):
    for name in adata.obs["cell_type"].unique():
        sp.tl.differential(adata[adata.obs["cell_type"] == name].copy(), "condition", replicate=replicate)


if __name__ == "__main__":
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else np.random.SeedSequence().entropy % 10**6
    print(f"Seed {seed}")
    for trial in (samples, crossing, cell_types, slopes, deep, planning, speed):
        if trial.__name__ in sys.argv[2:] or not sys.argv[2:]:
            trial(np.random.default_rng(seed))
