"""Flag the observations that rest on enough molecules, or on enough reads."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.block import Block
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import check_range, logger, warn
from scsplice._core.resolve import Data
from scsplice.pp._gene_molecules import gene_molecules

Rule = Callable[[Block], np.ndarray]


@converts_once
@shared_params
def filter_molecules(
    data: Data,
    *,
    min_molecules: float = 10,
    use_census: bool = True,
    key_added: str = keys.RELIABLE,
    copy: bool = False,
) -> Data | None:
    """Flag the observations that come from enough mRNA molecules (Buen Abad Najar et al. 2020).

    An observation passes if Census gives its gene `min_molecules` in that cell, and it has the reads that so many
    molecules are expected to give: `min_molecules` * C * (nI * Psi + nE * (1 - Psi)), with C the cell's coverage
    rate. Nothing passes in a cell that is a Census outlier or has no rate, nor in a gene without expression.
    UMI counts are molecules, so they are compared with `min_molecules` directly.

    Parameters
    ----------
    {data}
    min_molecules
        Fewest molecules.
    use_census
        Whether to ask for the gene's molecules too. Turn it off if you have coverage rates but no expression.
    {key_added}
    {copy}

    Returns
    -------
    Writes `layers[key_added]`, sparse and boolean, for the `mask` of tools and plots. Nothing is deleted.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.census(mdata)
    >>> sp.pp.coverage_rate(mdata)
    >>> sp.tl.filter_molecules(mdata)
    >>> reliable_psi = sp.get.psi(mdata, mask="reliable")
    """
    check_range("min_molecules", min_molecules)
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    observations = Observations(adata)
    resolve.require_counts(adata, "The molecule filter")
    if resolve.is_umi(adata):
        rules: list[Rule] = [lambda block: block.depth() >= min_molecules]
    else:
        rules = [_expressed_enough(data, min_molecules)] if use_census else []
        needed = min_molecules * resolve.coverage_rates(data)
        rules.append(lambda block: block.depth() >= needed[block.cells])
    params = {"min_molecules": min_molecules, "use_census": use_census}
    write_flags(adata, observations, rules, key_added, tool="filter_molecules", params=params)
    return data if copy else None


@shared_params
def filter_reads(
    data: Data, *, min_reads: float = 10, scaled: bool = False, key_added: str = keys.ENOUGH_READS, copy: bool = False
) -> Data | None:
    """Flag the observations with enough reads: the baseline of Buen Abad Najar et al. 2020.

    Many reads can be copies of one molecule, so prefer :func:`scsplice.tl.filter_molecules` where you can.

    Parameters
    ----------
    {data}
    min_reads
        Fewest reads on both isoforms together.
    scaled
        Ask for `min_reads` * (nI * Psi + nE * (1 - Psi)) reads, as the paper's code does. This does not favour the
        isoform with more junctions.
    {key_added}
    {copy}

    Returns
    -------
    Writes `layers[key_added]`, sparse and boolean, for the `mask` of tools and plots. Nothing is deleted.

    Examples
    --------
    >>> mdata = sp.io.from_counts([[8], [4]], [[2], [2]])
    >>> sp.tl.filter_reads(mdata)
    >>> mdata["splicing"].layers["enough_reads"].toarray().ravel()
    array([ True, False])
    """
    check_range("min_reads", min_reads)
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    observations = Observations(adata)
    resolve.require_counts(adata, "The read filter")
    depth = Block.depth if scaled else Block.reads
    rules: list[Rule] = [lambda block: depth(block) >= min_reads]
    params = {"min_reads": min_reads, "scaled": scaled}
    write_flags(adata, observations, rules, key_added, tool="filter_reads", params=params)
    return data if copy else None


def _expressed_enough(data: Data, min_molecules: float) -> Rule:
    molecules = gene_molecules(data, resolve.splicing(data).var, at_least=min_molecules)
    usable = molecules.usable
    if not (usable.all() and molecules.matched.all()):
        logger.warning(
            f"Molecules are unknown, so nothing passes, in {(~molecules.matched).sum():,} events without a gene in "
            f"'rna', {(~molecules.measured).sum():,} cells not in 'rna' and "
            f"{molecules.outlier.sum():,} Census outliers."
        )
    enough, genes, matched = molecules.counts.astype(bool).tocsc(), molecules.genes, molecules.matched

    def passes(block: Block) -> np.ndarray:
        has_enough = block.flagged_in(enough[:, genes[block.events]]) | (min_molecules == 0)
        return has_enough & usable[block.cells] & block.per_entry(matched[block.events])

    return passes


def write_flags(
    adata: AnnData, observations: Observations, rules: list[Rule], key: str, *, tool: str, params: dict[str, Any]
) -> None:
    if key in (keys.INCLUSION, keys.EXCLUSION, keys.PSI) or (key in adata.layers and adata.layers[key].dtype != bool):
        raise ValueError(f"The layer {key!r} is for data, not for a filter's flags. Choose another `key_added`.")
    flags = observations.flag(lambda block: reduce(np.logical_and, (rule(block) for rule in rules)), "Filter")
    if not flags.nnz:
        option, value = next(iter(params.items()))
        warn(
            f"No observation passes `sp.tl.{tool}` with {option}={value:g}, so mask={key!r} leaves nothing. "
            f"Lower `{option}`, or use no mask: the molecule model needs none."
        )
    store.record(adata, key, tool=tool, params=params)
    adata.layers[key] = flags
    n_events = np.count_nonzero(np.diff(flags.indptr))
    logger.info(f"Layer {key!r}: {flags.nnz:,} observations pass, in {n_events:,} of {adata.n_vars:,} events.")
