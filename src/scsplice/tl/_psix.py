"""Psix: events whose Psi follows the state of the cell."""

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_range
from scsplice._core.resolve import Data
from scsplice._math import fdr, psix_null
from scsplice._math.psix import score, whole_molecules
from scsplice._model.circular import warn_if_circular
from scsplice._model.technical import given_rates, technical_model
from scsplice.tl._neighborhoods import neighborhoods


@converts_once
@shared_params
def psix(
    data: Data,
    *,
    use_rep: str = "X_pca",
    n_pcs: int | None = None,
    n_neighbors: int = 100,
    capture: float = 0.1,
    floor: float = 0.01,
    max_molecules: int = 100_000,
    n_permutations: int = 10_000,
    min_cells: int = 10,
    mask: str | None = None,
    rng: int | np.random.Generator | None = 0,
    key_added: str = "psix",
    copy: bool = False,
) -> Data | None:
    """Find events whose Psi changes across an embedding, by the score of Psix (Buen Abad Najar et al. 2022).

    The score is the mean log likelihood ratio of a cell's Psi under its neighbours' mean Psi and under the mean of
    all cells, given the molecules that it captured. Molecules are reads per junction over `obs["coverage_rate"]`,
    or over the molecule model's rate where that column is absent. UMIs count as they are.

    P-values come from permuting each event among the cells that observe it with about as many reads and molecules,
    so that a change of coverage alone does not make a hit.

    Parameters
    ----------
    {data}
    use_rep
        Embedding in `obsm` of `rna`, else of `splicing`. Cells that it lacks are left out.
    n_pcs
        Use only this many of its first columns.
    n_neighbors
        Other cells in a neighbourhood. Keep it well below the number of cells.
    capture
        Share of a cell's molecules that is captured.
    floor
        Least likelihood of an observation, which limits what one cell can add to the score.
    max_molecules
        Cap on the molecules of one observation. The default is in effect none, as in Psix's normal mode; its turbo
        mode has 20.
    n_permutations
        Fewest null draws behind each p-value, pooled from similar events. With 0, only scores are computed.
    {min_cells}
    {mask}
    {rng}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `score`, `pval`, `pval_adj` and `n_cells`. Read it with
    :func:`scsplice.get.results`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, trajectory=True, delta_psi=0.5, rng=0)
    >>> mdata["splicing"].obsm["time"] = mdata["splicing"].obs[["pseudotime"]].to_numpy()
    >>> sp.tl.psix(mdata, use_rep="time", n_neighbors=30)
    >>> hits = sp.get.results(mdata, "psix").query("pval_adj < 0.05")
    """
    check_range("capture", capture, 0.001, 0.99)
    check_range("floor", floor, 1e-12, 0.5)
    check_range("max_molecules", max_molecules, 1, 10_000_000)
    check_range("n_permutations", n_permutations, 0, 1_000_000)
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    resolve.require_counts(
        adata, "Psix", "Use `sp.tl.autocorrelation(data, method='geary')` or `sp.tl.kruskal`, which work on Psi alone."
    )
    seeds = np.random.default_rng(rng).integers(2**64, size=adata.n_vars, dtype=np.uint64)
    warn_if_circular(data, use_rep)
    graph = neighborhoods(resolve.embedding(data, use_rep, n_pcs), n_neighbors)
    observations, rates = Observations(adata, mask=mask, cells=graph.cells), _rates(data)

    def molecules(block: Block) -> np.ndarray:
        return whole_molecules(block.depth() / rates[block.cells], max_molecules)

    found = observations.map(lambda block: score(block, molecules(block), graph.weights, capture, floor), "Psix")
    tested = found.n_cells >= max(min_cells, 2)
    pvals = np.where(tested & (n_permutations > 0), 1.0, np.nan)
    # Where all cells agree, every permutation ties with the event.
    varying = np.flatnonzero(tested & (found.spread > 1e-20))
    if n_permutations and len(varying):
        bins = psix_null.bins(found.n_cells[varying], found.spread[varying])
        n_draws = -(-int(n_permutations) // min(map(len, bins)))
        table = psix_null.likelihood_table(capture, floor)

        def permute(block: Block) -> np.ndarray:
            own_seeds = seeds[block.events]
            return psix_null.standardised_draws(block, molecules(block), graph.weights, table, n_draws, own_seeds)

        draws = Observations(adata, mask=mask, cells=graph.cells, events=varying).map(permute, "Permutations")
        for members in bins:
            pvals[varying[members]] = psix_null.pooled_pvalues(draws[members])

    params: dict[str, object] = {
        "use_rep": use_rep,
        "n_pcs": n_pcs,
        "n_neighbors": n_neighbors,
        "capture": capture,
        "floor": floor,
    }
    params |= {"max_molecules": max_molecules, "n_permutations": n_permutations, "min_cells": min_cells, "mask": mask}
    scores = np.where(tested, found.score, np.nan)
    store.write(
        data,
        key_added,
        tool="psix",
        params=params | {"rng": rng},
        rank_by=["pval", "-score"] if n_permutations else ["-score"],
        overall={"score": scores, "pval": pvals, "pval_adj": fdr.adjust(pvals), "n_cells": found.n_cells},
        cells=graph.cells,
    )
    return data if copy else None


def _rates(data: Data) -> np.ndarray:
    """Return each cell's reads per junction and molecule. A cell that lacks a given rate takes the median."""
    adata, given = resolve.splicing(data), given_rates(data)
    if resolve.is_umi(adata):
        return np.ones(adata.n_obs)
    return technical_model(data).rates if given is None else given.fillna(given.median()).to_numpy()
