"""Plant a splicing factor among genes that follow cluster or depth, and see where it ranks.

python benchmarks/regulators.py
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import scsplice as sp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from regulated_cells import regulated, signed

rows = []
for seed in range(20):
    mdata = regulated(seed)
    table = sp.tl.regulators(mdata, list(signed(mdata)), mdata["rna"].var_names, groupby="cluster").set_index("gene")
    sp.tl.score_events(mdata, signed(mdata))
    obs, others = mdata["splicing"].obs, table.filter(like="other", axis=0)["pval"].dropna()
    error = obs["splicing_score"] - obs["splicing_score"].groupby(obs["cluster"], observed=True).transform("mean")
    rows.append(
        {
            "factor first": table.index[0] == "factor",
            "marker at 5% FDR": table["pval_adj"]["marker"] < 0.05,
            "depth gene at 5% FDR": table["pval_adj"]["deep"] < 0.05,
            "others with p < 0.05": (others < 0.05).mean(),
            "others with p < 0.001": (others < 0.001).mean(),
            "r of score and state": obs["splicing_score"].corr(obs["state"]),
            "r of score and depth, within clusters": error.corr(np.log(obs["depth"])),
        }
    )
print(pd.DataFrame(rows).mean().round(4).to_string())
