"""Genes whose expression does not differ between groups."""

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice._math.gene_ranks import kruskal_pvals, sort_genes
from scsplice.tl._expression.values import aligned_expression


@shared_params
def non_de_genes(data: Data, groupby: str, *, layer: str | None = None) -> pd.DataFrame:
    """Find the genes that are not differentially expressed between groups (Song et al. 2017).

    Parameters
    ----------
    data
        The MuData, with `rna`.
    {groupby}
    layer
        Layer of `rna` with the expression; by default `X`.

    Returns
    -------
    A row per gene of `rna`, in its order: `gene`, the Kruskal-Wallis `pval`, `q` (that times the number of tested
    genes, uncapped) and `non_de` (q > 1). A gene that is the same in all cells is not tested, and is `non_de`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> steady = sp.tl.non_de_genes(mdata, "group").query("non_de")["gene"]
    """
    expression, measured = aligned_expression(data, layer)
    codes = np.where(measured, resolve.groups(data, groupby).codes, -1)
    if len(np.unique(codes[codes >= 0])) < 2:
        raise ValueError(f"Comparing expression needs two groups with cells in 'rna', but {groupby!r} has fewer.")
    pval = kruskal_pvals(sort_genes(expression), codes)
    q = pval * np.isfinite(pval).sum()
    return pd.DataFrame({"gene": resolve.modality(data, keys.RNA).var_names, "pval": pval, "q": q, "non_de": ~(q <= 1)})
