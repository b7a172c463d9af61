"""A small experiment whose molecules and coverage rates are known."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

import scsplice as sp
from scsplice._core.container import set_modality

N_CELLS, N_GENES = 40, 30


def known_molecules(seed=0):
    """Event i lies in gene i, and junction j in gene j // 3. Each gene's third junction is not constitutive."""
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame({"group": ["L2/3", "L5"] * (N_CELLS // 2)}, index=[f"c{cell}" for cell in range(N_CELLS)])
    genes = np.array([f"g{gene}" for gene in range(N_GENES)])
    molecules = rng.lognormal(np.linspace(-1, 4, N_GENES), 1, (N_CELLS, N_GENES))
    molecules *= rng.random(molecules.shape) < 0.8
    rates = rng.uniform(0.5, 4, N_CELLS)
    depth, psi = molecules * rates[:, None], rng.uniform(0.1, 0.9, N_GENES)
    rna = ad.AnnData(molecules, obs=obs[[]], var=pd.DataFrame(index=genes), layers={"mrna": molecules.copy()})
    rna.obs["total_mrna"], rna.obs["census_outlier"] = molecules.sum(axis=1), False
    var = pd.DataFrame({"gene_id": genes}, index=[f"e{event}" for event in range(N_GENES)])
    inclusion, exclusion = rng.poisson(2 * depth * psi), rng.poisson(depth * (1 - psi))
    mdata = sp.io.from_counts(inclusion, exclusion, obs=obs, var=var, expression=rna)
    mdata["splicing"].obs["true_rate"] = rates
    constitutive = np.tile([True, True, False], N_GENES)
    reads = sparse.csr_matrix(rng.poisson(depth.repeat(3, axis=1) * np.where(constitutive, 1, 0.2)), dtype=np.int32)
    var = pd.DataFrame({"gene_id": genes.repeat(3), "constitutive": constitutive}).rename(index="j{}".format)
    set_modality(mdata, "junctions", ad.AnnData(reads, obs=obs[[]], var=var))
    return mdata


def counts(mdata):
    return tuple(mdata["splicing"].layers[name].toarray() for name in ("inclusion", "exclusion"))
