"""`tl.correlated_genes` against a loop of `scipy.stats.spearmanr`. Arguments: cells, events, genes."""

import sys

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import report, seconds
from scipy.stats import spearmanr

import scsplice as sp

n_cells, n_events, n_genes = map(int, sys.argv[1:] or (500, 100, 10_000))
LOOPED_PAIRS = 3000

rng = np.random.default_rng(0)
values = rng.lognormal(3, 1, (n_cells, n_genes)) * (rng.random((n_cells, n_genes)) < 0.5)
rna = AnnData(values, obs=pd.DataFrame(index=[f"cell_{number}" for number in range(n_cells)]))
observed = rng.random((n_cells, n_events)) < 0.6
counts = sp.io.from_counts(*(rng.poisson(5, (2, n_cells, n_events)) * observed), expression=rna)
psi = sp.get.psi(counts).to_numpy()


def loop():
    for event, gene in rng.integers((n_events, n_genes), size=(LOOPED_PAIRS, 2)):
        seen = observed[:, event] & ~np.isnan(psi[:, event])
        spearmanr(psi[seen, event], values[seen, gene])


theirs = seconds(loop) * n_events * n_genes / LOOPED_PAIRS
for name, mdata in (("counts", counts), ("Psi alone", sp.io.from_psi(psi, expression=rna))):
    step = f"`tl.correlated_genes`, {name}, {n_cells:,} cells x {n_events:,} events x {n_genes:,} genes"
    ours = seconds(lambda mdata=mdata: sp.tl.correlated_genes(mdata))
    report(step, ours, f"`spearmanr` loop, scaled from {LOOPED_PAIRS:,} pairs", theirs, 50)
