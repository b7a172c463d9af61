"""Genes whose expression follows an event's Psi."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from scsplice._core import keys, pairs, resolve
from scsplice._core.block import Block
from scsplice._core.checks import check_unique
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import logger
from scsplice._core.parallel import thread_map
from scsplice._core.resolve import Data
from scsplice._math import fdr
from scsplice._math.gene_ranks import SortedGenes, sort_genes
from scsplice._math.residuals import weighted_residuals
from scsplice._math.spearman import Depth, correlate
from scsplice.tl._expression.values import aligned_expression, gene_positions, gene_symbols, log2_tpm

MAX_PAIRS = 50_000_000


@shared_params
def correlated_genes(
    data: Data,
    events: str | Iterable[str] | None = None,
    *,
    genes: str | Iterable[str] | None = None,
    most_variable: bool = False,
    groupby: str | None = None,
    group: str | None = None,
    layer: str | None = None,
    min_cells: int = 10,
    mask: str | None = None,
    key_added: str = "correlated_genes",
    copy: bool = False,
) -> Data | None:
    """Correlate the Psi of events with the expression of genes, over the observed cells (Song et al. 2017).

    `score` is Spearman's rho. Its p-value is scipy's, except where both sides are so tied that a few cells could
    make it tiny; there it allows for the skew. With counts, `pval` is the largest of that and the p-values of tests
    that hold the cell's depth or the event's own coverage fixed, so a gene that only follows those is no hit.

    Parameters
    ----------
    data
        The MuData, with `rna`.
    {events}
    genes
        Names or symbols of the genes to test; by default all. A call takes up to 50 million pairs.
    most_variable
        Test only the paper's candidates: genes whose variance of log2(TPM + 1) is over two standard deviations
        above the mean variance.
    {groupby}
    group
        Use only this group's cells, as the paper does. Over several groups, their marker genes follow every event
        that differs between them.
    layer
        Layer of `rna` with the expression; by default `X`. Taking logs does not change ranks.
    {min_cells}
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, and an events x genes matrix in `varm` for each of `score`, `pval` and `pval_adj`, the
    false discovery rate over all pairs. :func:`scsplice.get.results` gives a row per pair, with `gene`,
    `gene_symbol` and `n_cells`; `gene_name` there is the event's own gene. A gene that is constant has no row.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.correlated_genes(mdata, mdata["splicing"].var_names[:5])
    >>> hits = sp.get.results(mdata, "correlated_genes").query("pval_adj < 0.05 and abs(score) > 0.5")
    """
    data = resolve.writable(data, copy)
    adata, rna = resolve.splicing(data), resolve.modality(data, keys.RNA)
    check_unique(rna.var_names, "gene", "The 'rna' modality")
    positions, cells = resolve.events(adata, events), resolve.cells_of_group(data, groupby, group)
    columns = np.arange(rna.n_vars) if genes is None else gene_positions(rna, genes)
    if most_variable:
        columns = columns[_is_most_variable(data, layer, cells)[columns]]
    if not 0 < len(positions) * len(columns) <= MAX_PAIRS:
        raise ValueError(
            f"Got {len(positions):,} events x {len(columns):,} genes, but a call takes 1 to {MAX_PAIRS:,} pairs. "
            "Choose them with `events`, `genes` or `most_variable`."
        )
    expression, measured = aligned_expression(data, layer, None if genes is None and not most_variable else columns)
    observations = Observations(adata, mask=mask, cells=cells & measured, events=positions)
    depths = Observations(adata).sum(_cell_depths, "Depth") if observations.has_counts else None
    if depths is None:
        logger.warning("Without counts, a gene that only follows read depth cannot be told from a true hit.")

    score, pval, n_cells = _correlate_all(observations, sort_genes(expression), depths, max(min_cells, 3))
    pairs.write(
        data,
        key_added,
        tool="correlated_genes",
        params={"groupby": groupby, "group": group, "layer": layer, "min_cells": min_cells, "mask": mask},
        rank_by=["pval", "-n_cells"],
        events=positions,
        partners={"gene": rna.var_names[columns].tolist(), "gene_symbol": gene_symbols(rna).iloc[columns].tolist()},
        fields={"score": score, "pval": pval, "pval_adj": fdr.adjust(pval)},
        per_event={"n_cells": n_cells},
    )
    return data if copy else None


def _is_most_variable(data: Data, layer: str | None, cells: np.ndarray) -> np.ndarray:
    logged, measured = log2_tpm(data, layer)
    share = (cells & measured) / max((cells & measured).sum(), 1)
    variance = logged.power(2).T @ share - (logged.T @ share) ** 2
    return variance > variance.mean() + 2 * variance.std()


def _cell_depths(block: Block) -> np.ndarray:
    """Return cells x (reads per junction, reads, observed events)."""
    weights = (block.depth(), block.reads(), None)
    return np.column_stack([np.bincount(block.cells, each, block.n_cells) for each in weights])


def _correlate_all(
    observations: Observations, genes: SortedGenes, depths: np.ndarray | None, min_cells: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    def one_event(block: Block, depth: Depth | None, event: int) -> tuple[np.ndarray, np.ndarray, int]:
        span = slice(block.indptr[event], block.indptr[event + 1])
        cells, psi = block.cells[span], block.psi[span]
        if len(cells) < min_cells or psi.min() == psi.max():
            untested = np.full(len(genes.indptr) - 1, np.nan)
            return untested, untested, len(cells)
        own = None if depth is None else Depth(*(field[span] for field in depth))
        return *correlate(genes, cells, psi, own), len(cells)

    def depth_of(block: Block) -> Depth | None:
        if depths is None:
            return None
        own, totals = np.column_stack([block.depth(), block.reads()]), depths[block.cells]
        return Depth(weighted_residuals(block)[0], own, (totals[:, :2] - own).round(6), totals[:, 2])

    # An event is much work for few entries, so threads share out events rather than blocks.
    found = []
    for block in observations.each(lambda block: block, "Events"):
        work = partial(one_event, block, depth_of(block))
        found += list(thread_map(work, range(len(block.events)), "Correlated genes"))
    score, pval, n_cells = map(np.array, zip(*found, strict=True))
    return score, pval, n_cells
