"""Cells with a planted splicing factor, and genes that only look like one."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.special import expit

import scsplice as sp
from scsplice._core.container import set_modality

N_EVENTS = 40
SIGNS = np.resize([1, -1], N_EVENTS)


def regulated(seed=0, n_cells=400, effect=0.6):
    """Two clusters whose depth varies tenfold. Events follow the cluster, a factor, and a state that no gene shows."""
    rng = np.random.default_rng(seed)
    cluster = np.arange(n_cells) % 2
    depth = np.exp(rng.normal(0.5 * cluster, 0.7))
    activity = rng.normal(cluster, 0.7)
    state = effect * activity + cluster + rng.normal(0, 0.3, n_cells)
    psi = expit(rng.normal(0, 1, N_EVENTS) + SIGNS * (state[:, None] - state.mean()))
    # Each event's gene is expressed more in one cluster, so what is missing follows the clusters.
    molecules = rng.poisson(1.5 * depth[:, None] * np.where(cluster[:, None] == (np.arange(N_EVENTS) < 20), 1, 0.2))
    included = rng.binomial(molecules, psi)
    obs = pd.DataFrame({"cluster": cluster.astype(str), "depth": depth, "state": state})
    mdata = sp.io.from_counts(
        rng.poisson(6 * included), rng.poisson(3 * (molecules - included)), obs=obs.rename(index=str)
    )
    rates = {"factor": 2 * np.exp(activity), "marker": 1 + 20 * cluster, "deep": 3 * depth, "silent": 0}
    rates = pd.DataFrame(rates | {f"other{at}": rate for at, rate in enumerate(rng.lognormal(1, 1.5, 200))})
    rna = AnnData(sparse.csr_matrix(rng.poisson(rates.to_numpy() * depth[:, None]), dtype=np.float32))
    rna.obs_names, rna.var_names = mdata["splicing"].obs_names, list(rates)
    set_modality(mdata, "rna", rna)
    return mdata


def signed(mdata):
    return dict(zip(mdata["splicing"].var_names, SIGNS, strict=True))
