"""Rank splicing factors by how much of some events' variation their expression explains."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.special import gammaincc, ndtr

from scsplice._core import keys, resolve
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, some
from scsplice._core.names import is_in
from scsplice._core.resolve import Data, Groups
from scsplice._math import fdr
from scsplice._model.weighed import Weighed, weighed
from scsplice.tl._expression.values import gene_positions, gene_symbols
from scsplice.tl._relative_expression import Expression, relative_expression

_N_FLIPS = 200
_FEWEST_EXPRESSING = 10
_GENES_AT_ONCE = 64


@shared_params
def regulators(
    data: Data,
    events: pd.DataFrame | str | Iterable[str],
    genes: str | Iterable[str],
    *,
    groupby: str | Sequence[str] | None,
    layer: str | None = None,
    mask: str | None = None,
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Rank candidate splicing factors by how well their expression explains a set of events.

    Each gene is compared with each event's Psi within groups, and beyond the cells' depth. So a gene that only marks a
    cluster, or is seen more in deep cells, does not rank high. Association is no proof of regulation.

    Parameters
    ----------
    data
        The MuData, with `rna`.
    events
        Event ids or genes, or a table with the column `event`, such as the hits of a test.
    genes
        The candidates, by name or symbol. Those that `rna` lacks are left out, with a warning.
    groupby
        Cell column with the clusters, or several columns, such as cluster and donor. `None` takes all cells as one
        population; any marker of a cluster then explains that cluster's events.
    layer
        Layer of `rna` with the expression; by default `counts`, `tpm` or `X`.
    {mask}
    {rng}

    Returns
    -------
    A row per `gene`, best first. `score` is the mean squared z of its association with the events, less the 1 that
    chance gives. `pval` and `pval_adj` test the score, with cells as the units. `n_up` and `n_down` count the events
    whose inclusion rises or falls with the gene, at 5% FDR. A gene that under ten cells express (`n_cells`) has NaN.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=100, n_groups=2, delta_psi=0.4, rng=0)
    >>> sp.tl.differential(mdata, "group")
    >>> hits = sp.get.results(mdata, "differential").query("pval_adj < 0.05")
    >>> table = sp.tl.regulators(mdata, hits, ["Gene1", "Gene2", "Gene3"], groupby="group")
    """
    rna = resolve.modality(data, keys.RNA)
    positions = resolve.events(resolve.splicing(data), events["event"] if isinstance(events, pd.DataFrame) else events)
    if not len(positions):
        raise ValueError("`events` is empty, so there is nothing to explain. Name at least one event.")
    columns, expression, groups = (
        _candidates(rna, genes),
        relative_expression(data, layer),
        resolve.groups(data, groupby),
    )
    groups = Groups(np.where(expression.total > 0, groups.codes, -1).astype(np.int32), groups.names)
    cells = np.flatnonzero(groups.codes >= 0)
    residuals = _within_groups(weighed(data, positions, groups, mask), groups)[cells].T

    shares, seed = expression.shares[:, columns][cells], np.random.default_rng(rng).integers(2**63)
    parts = []
    for first in range(0, len(columns), _GENES_AT_ONCE):
        levels = _beyond_depth(shares[:, first : first + _GENES_AT_ONCE].toarray("C"), expression, groups, cells)
        parts.append(_association(residuals, levels, np.random.default_rng(seed)))
    n_cells = shares.getnnz(axis=0)
    table = pd.concat(parts, ignore_index=True)
    table.loc[n_cells < _FEWEST_EXPRESSING] = np.nan
    table.insert(0, "gene", gene_symbols(rna).to_numpy()[columns])
    table.insert(3, "pval_adj", fdr.adjust(table["pval"].to_numpy()))
    return table.assign(n_cells=n_cells).sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _candidates(rna: AnnData, genes: str | Iterable[str]) -> np.ndarray:
    wanted = pd.Index([genes] if isinstance(genes, str) else list(genes), dtype=object)
    if wanted.empty:
        raise ValueError("`genes` is empty. Name the splicing factors to rank.")
    is_there = is_in(wanted, rna.var_names) | is_in(wanted, gene_symbols(rna))
    if is_there.any() and not is_there.all():
        logger.warning(f"The expression data lack {np.sum(~is_there):,} of the genes: {some(wanted[~is_there])}.")
    return gene_positions(rna, wanted[is_there] if is_there.any() else wanted)


def _within_groups(observed: Weighed, groups: Groups) -> sparse.csr_matrix:
    """Return the weighted residuals of Psi from each group's mean."""
    weight, weighted_psi = (each.tocoo() for each in observed)
    stratum = weight.col.astype(np.int64) * len(groups.names) + groups.codes[weight.row]
    mean = np.bincount(stratum, weighted_psi.data)[stratum] / np.bincount(stratum, weight.data)[stratum]
    residuals = (weighted_psi.data - weight.data * mean).round(6)  # Constant Psi leaves exactly nothing.
    return sparse.csr_matrix((residuals, (weight.row, weight.col)), weight.shape)


def _beyond_depth(shares: np.ndarray, expression: Expression, groups: Groups, cells: np.ndarray) -> np.ndarray:
    """Return what depth leaves unexplained of log expression, within each group."""
    levels = np.log1p(shares * np.median(expression.total[cells]))
    depth = np.log([expression.total[cells], expression.n_genes[cells]]).T
    for rows in pd.Series(cells).groupby(groups.codes[cells]).indices.values():
        centered = depth[rows] - depth[rows].mean(axis=0)
        design = np.column_stack([np.ones(len(rows)), centered, centered**2])
        levels[rows] -= design @ np.linalg.lstsq(design, levels[rows], rcond=1e-6)[0]
    return levels


def _association(residuals: sparse.csc_matrix, levels: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Test events x cells residuals against cells x genes levels.

    Events of one cell vary together, so the null comes from flipping the signs of whole cells, and a gamma fit.
    """
    spread = np.sqrt(residuals.power(2) @ levels**2)
    is_tested = spread > 1e-9
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=is_tested)
    z, n_tested = residuals @ levels * scale, is_tested.sum(axis=0)
    n_tested = np.where(n_tested > 0, n_tested, np.nan)

    def flipped() -> np.ndarray:
        signs = np.repeat(rng.choice([-1.0, 1.0], len(levels)), np.diff(residuals.indptr))
        changed = sparse.csc_matrix((residuals.data * signs, residuals.indices, residuals.indptr), residuals.shape)
        return ((changed @ levels * scale) ** 2).sum(axis=0)

    variance = np.var([flipped() for _ in range(_N_FLIPS)], axis=0) + 1e-12
    total = (z**2).sum(axis=0)
    is_hit = np.column_stack([fdr.adjust(each) < 0.05 for each in np.where(is_tested, 2 * ndtr(-np.abs(z)), np.nan).T])
    return pd.DataFrame(
        {
            "score": total / n_tested - 1,
            "pval": gammaincc(n_tested**2 / variance, total * n_tested / variance),
            "n_up": (is_hit & (z > 0)).sum(axis=0, dtype=float),
            "n_down": (is_hit & (z < 0)).sum(axis=0, dtype=float),
        }
    )
