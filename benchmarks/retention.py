"""False and true hits among retained introns where pre-mRNA differs, on 2,000 cells and genes of six introns."""

import harness  # noqa: F401
import numpy as np
from scipy.stats import false_discovery_control

import scsplice as sp

N_CELLS, N_GENES, MOLECULES = 2000, 750, 2
CASES = {
    "the same": {},
    "doubled in all genes": {"pre_mrna_fold": 2},
    "doubled in a fifth of genes": {"pre_mrna_fold": 2, "switched_share": 0.2},
}
FURTHER = {
    "doubled; 8 donors": {"pre_mrna_fold": 2, "n_donors": 8},
    "doubled; amplified reads": {"pre_mrna_fold": 2, "umi": False},
    "doubled; a quarter of the molecules": {"pre_mrna_fold": 2, "molecules": MOLECULES / 4},
    "the same; a tenth of the molecules": {"molecules": MOLECULES / 10},
    "doubled from 0.3, as in nuclei": {"pre_mrna_fold": 2, "pre_mrna": 0.3},
}


def run(test, name, options):
    options = {"molecules": MOLECULES, "trajectory": test == "trend"} | options
    mdata = sp.sim.simulate_retention(N_CELLS, N_GENES, delta_psi=0.15, rng=7, **options)
    adata = mdata["splicing"]
    if test == "autocorrelation":
        state = adata.obs["pseudotime"] + (adata.obs["group"] == "1")
        adata.obsm["X_state"] = np.column_stack([state, np.random.default_rng(0).normal(0, 0.1, N_CELLS)])
        sp.pp.gaussian_neighbors(mdata, use_rep="X_state", n_neighbors=15)
    getattr(sp.tl, test)(mdata, *{"differential": ["group"], "trend": ["pseudotime"]}.get(test, []))
    table, var = sp.get.results(mdata, test).set_index("event").reindex(adata.var_names), adata.var
    null = ~var["changed"] & (var["switched"] | ~var["switched"].any())
    raw, hits = false_discovery_control(table["pval_raw"].fillna(1)) < 0.05, table["pval_adj"] < 0.05
    rates = [f"{(table[column][null] < 0.05).mean():.1%}" for column in ("pval_raw", "pval")]
    found = [f"{(each & var['changed']).sum()} + {(each & ~var['changed']).sum()}" for each in (raw, hits)]
    print(
        "|",
        " | ".join([f"`{test}`", name, *rates, *found, f"{hits[raw & var['changed']].mean():.0%}"]),
        "|",
        flush=True,
    )


if __name__ == "__main__":
    print("| Test | Pre-mRNA | Null, raw | Null | True + false hits, raw | True + false hits | Kept |")
    for test in ("differential", "trend", "autocorrelation"):
        for name, options in (CASES | FURTHER if test == "differential" else CASES).items():
            run(test, name, options)
