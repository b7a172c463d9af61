"""How many reads a captured molecule leaves on a junction."""

from typing import Literal

import numpy as np
from scipy import sparse

from scsplice._core import columns, keys, resolve, store
from scsplice._core.checks import as_counts
from scsplice._core.docs import shared_params
from scsplice._core.messages import JUNCTION_SOURCE, check_choice, logger, missing_step
from scsplice._core.resolve import Data
from scsplice._math.coverage_rate import mean_of_ratios, ratio_of_sums
from scsplice.pp._gene_molecules import gene_molecules, take_rows

_METHODS = {"ratio_of_sums": ratio_of_sums, "mean_of_ratios": mean_of_ratios}


@shared_params
def coverage_rate(
    data: Data, *, method: Literal["ratio_of_sums", "mean_of_ratios"] = "ratio_of_sums", copy: bool = False
) -> Data | None:
    """Estimate each cell's reads per junction per captured molecule (Buen Abad Najar et al. 2020).

    Every molecule of a gene has its constitutive junctions, so their reads are compared with the gene's
    molecules from :func:`scsplice.pp.census`.

    Parameters
    ----------
    data
        The MuData, with `junctions`, `rna` and `splicing`.
    method
        ``"ratio_of_sums"`` is the paper's formula, over the genes with at least one molecule in the cell.
        ``"mean_of_ratios"`` is that of its code and of Psix, which a few tiny Census counts can inflate.
    {copy}

    Returns
    -------
    Writes `obs["coverage_rate"]` to `splicing`: NaN for a cell without expression or constitutive reads.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.census(mdata)
    >>> sp.pp.coverage_rate(mdata)
    >>> bool(mdata["splicing"].obs["coverage_rate"].median() > 0)
    True
    """
    check_choice("method", method, _METHODS)
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    if resolve.is_umi(adata):
        raise ValueError("UMI counts are molecules already, and need no coverage rate. Leave this step out.")
    junctions = resolve.modality(data, keys.JUNCTIONS)
    constitutive = np.flatnonzero(junctions.var.reindex(columns=[keys.CONSTITUTIVE]).isin([True]))
    if not len(constitutive):
        raise missing_step(
            "constitutive junctions, which come from a GTF with protein-coding genes", "sp.pp.find_events(mdata, gtf)"
        )
    molecules = gene_molecules(data, junctions.var.iloc[constitutive])
    rows = resolve.rows(adata.obs_names, junctions, JUNCTION_SOURCE)

    entries = (np.ones(len(constitutive)), (np.arange(len(constitutive)), molecules.genes))
    gene_of_junction = sparse.csc_matrix(entries, shape=(len(constitutive), molecules.counts.shape[1]))
    reads = as_counts(columns.take(junctions.X, constitutive), JUNCTION_SOURCE) @ gene_of_junction
    n_junctions = np.bincount(molecules.genes).astype(float)
    if keys.N_CONSTITUTIVE in junctions.var:  # A junction with no read in any cell has no column, yet it counts.
        n_junctions[molecules.genes] = junctions.var[keys.N_CONSTITUTIVE].to_numpy()[constitutive]
    rates, cells = np.full(adata.n_obs, np.nan), molecules.measured
    rates[cells] = _METHODS[method](take_rows(reads.tocsr(), rows[cells]), molecules.counts[cells], n_junctions)
    if np.isnan(rates).all():
        raise ValueError(
            "No cell has a read on a constitutive junction of an expressed gene. "
            "Check that the junctions and the expression come from the same cells and annotation."
        )

    store.record(adata, keys.COVERAGE_RATE, tool="coverage_rate", params={"method": method})
    adata.obs[keys.COVERAGE_RATE] = rates
    logger.info(
        f"Coverage rate: a median of {np.nanmedian(rates):.3g} reads per junction per molecule; "
        f"cells where it is unknown: {np.isnan(rates).sum():,}."
    )
    return data if copy else None
