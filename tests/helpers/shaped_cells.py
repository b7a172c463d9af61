"""Small data with a known truth, for the tests of the Expedition analyses."""

import numpy as np
import pandas as pd
from anndata import AnnData

import scsplice as sp

SHAPES = {"excluded": (1, 30), "included": (30, 1), "middle": (15, 15), "bimodal": (0.03, 0.03), "multimodal": (1, 1)}


def reads_of(psi, molecules, rng):
    """Capture molecules, and read each a few times on each junction."""
    including, skipping = rng.poisson(molecules * psi), rng.poisson(molecules * (1 - psi))
    return rng.poisson(2 * rng.gamma(2 * including, 0.5)), rng.poisson(rng.gamma(2 * skipping, 0.5))


def as_rna(values, names=None):
    cells = [f"cell_{number}" for number in range(len(values))]
    genes = [f"gene_{number}" for number in range(values.shape[1])]
    obs = pd.DataFrame(index=cells if names is None else names)
    return AnnData(np.asarray(values, dtype=float), obs=obs, var=pd.DataFrame(index=genes))


def shaped(pairs, n_cells=80, seed=0, expression=None):
    """Psi of groups "a" and "b", with an event for each pair of modalities. Event i lies in gene i."""
    from scipy.stats import beta

    rng, grid = np.random.default_rng(seed), (np.arange(n_cells) + 0.5) / n_cells

    def draw(name):
        return np.full(n_cells, np.nan) if name is None else rng.permutation(beta.ppf(grid, *SHAPES[name]))

    psi = np.column_stack([np.concatenate([draw(first), draw(second)]) for first, second in pairs])
    obs = pd.DataFrame({"group": np.repeat(["a", "b"], n_cells)}, index=[f"cell_{n}" for n in range(len(psi))])
    var = pd.DataFrame({"gene_name": [f"gene_{n}" for n in range(len(pairs))]}, [f"e{n}" for n in range(len(pairs))])
    mdata = sp.io.from_psi(psi, obs=obs, var=var, expression=None if expression is None else as_rna(expression))
    sp.tl.modality(mdata, "group", method="anchor")
    return mdata


def thin_half(adata, rate, seed=0):
    """Return the counts with a random half of the cells thinned, and that half."""
    rng = np.random.default_rng(seed)
    half = rng.random(adata.n_obs) < 0.5
    layers = [adata.layers[name].tocsc(copy=True) for name in ("inclusion", "exclusion")]
    for layer in layers:
        layer.data = rng.binomial(layer.data, np.where(half[layer.indices], rate, 1))
    return layers, half
