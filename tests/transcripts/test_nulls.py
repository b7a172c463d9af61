"""Nulls on counts that are no plain molecules."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import scsplice as sp

N_GENES = 1200


def molecules(rng, depths):
    """Return cells x genes x two transcripts, whose shares vary between cells and not between groups."""
    mean = rng.uniform(0.1, 0.9, N_GENES)
    shares = rng.beta(8 * mean, 8 * (1 - mean), (len(depths), N_GENES))
    means = depths[:, None] * rng.lognormal(-0.5, 1, N_GENES) * rng.gamma(2, 0.5, shares.shape)
    return rng.poisson(np.stack([means * shares, means * (1 - shares)], axis=2))


def share_called(counts, group, *, umi):
    var = pd.DataFrame({"gene_id": np.repeat([f"g{gene}" for gene in range(N_GENES)], 2)}).rename(index="t{}".format)
    obs = pd.DataFrame({"group": np.where(group, "a", "b")}).rename(index=str)
    mdata = sp.io.from_transcripts(AnnData(counts.reshape(len(group), -1), obs=obs, var=var), umi=umi)
    sp.pp.find_events(mdata)
    sp.tl.differential(mdata, "group")
    return (sp.get.results(mdata, "differential", level="gene")["pval"].dropna() < 0.05).mean()


@pytest.mark.parametrize("n_shallow", [25, 100])
def test_amplified_reads_of_a_shallow_group(n_shallow):
    rng, group = np.random.default_rng(0), np.arange(200) < n_shallow
    reads = rng.poisson(rng.gamma(molecules(rng, np.where(group, 0.2, 1)), 6))
    assert 0.01 < share_called(reads, group, umi=False) < 0.065


def after_em(rng, counts, ambiguous):
    """Share out the molecules that fit both transcripts by each cell's others, or else evenly."""
    unique = rng.binomial(counts, 1 - ambiguous)
    total = unique.sum(axis=2, keepdims=True)
    return counts.sum(axis=2, keepdims=True) * np.where(total > 0, unique / total.clip(1), 0.5)


def test_the_noise_of_em_is_absorbed():
    rng, group = np.random.default_rng(0), np.arange(200) < 100
    assert 0.02 < share_called(after_em(rng, molecules(rng, np.ones(200)), 0.6), group, umi=True) < 0.065
