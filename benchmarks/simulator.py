"""The simulator's speed, its agreement with the 2020 paper, and how near Census and the filter come to the truth."""

import argparse
import sys
from pathlib import Path

import pandas as pd
from harness import SHARED, report, seconds

import scsplice as sp

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
from paper_simulation import coverage_against_truth, published_shares, simulated_shares

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cells", type=int, default=300)
parser.add_argument("--seeds", type=int, default=5)
options = parser.parse_args()
seeds = range(options.seeds)

report("simulate", seconds(lambda: sp.sim.simulate(n_cells=options.cells, rng=0)), "limit", 2, 1)

published = published_shares(SHARED)
runs = {run: simulated_shares(*run, seeds, options.cells) for run in published.index.droplevel("block").unique()}
gaps = (pd.concat(runs, names=published.index.names) - published).abs().max(skipna=False)
print(f"\nLargest gap from the paper in {len(published)} rows (target 0.03):\n{gaps.round(3).to_string()}")

halves = sp.sim.half_binary(sp.sim.sweep_expression(n_cells=max(2, options.cells // 10), rng=0))
table = pd.DataFrame({"ours": halves, "paper": {0.1: 128, 0.2: 66, 0.5: 45}})
print(f"\nMolecules at which half of the observations are binary (target: within 15%):\n{table.round(1)}")

figures = {
    capture: pd.DataFrame(
        coverage_against_truth(sp.sim.simulate(n_cells=options.cells, capture=capture, rng=seed)) for seed in seeds
    ).mean()
    for capture in (0.02, 0.05, 0.1, 0.25)
}
print(f"\nEstimates against the truth, by capture rate:\n{pd.DataFrame(figures).round(2)}")
