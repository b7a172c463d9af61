"""Test retained introns a second time, beyond their gene's pre-mRNA. They must pass both tests."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.sparse import csgraph

from scsplice._core import keys, resolve
from scsplice._core.block import Block
from scsplice._core.driver import Observations
from scsplice._core.messages import logger
from scsplice._core.names import is_in
from scsplice._core.resolve import Data, Graph, Groups
from scsplice._core.rows import with_cells
from scsplice._events.axis import contig_names
from scsplice._events.counting import count_events
from scsplice._events.members import described
from scsplice._events.retention import is_intron, measurable_introns, with_marks
from scsplice._events.source import source_of
from scsplice._math import fdr
from scsplice._math.molecules import pre_mrna
from scsplice._math.molecules.strata import Strata
from scsplice._model import comparisons
from scsplice._model.design import numbered
from scsplice._model.study import Study

Table = dict[str, Any]

_CHANGES = ("delta_psi", "delta_low", "delta_high", "score")
_MEANS = (
    *(f"{mean}{end}" for mean in ("psi", "psi_reference") for end in ("", "_low", "_high")),
    *("psi_highest", "psi_lowest"),
)
_CELLS_PER_REGION, _REGIONS = 100, (4, 24)


def gene_introns(data: Data) -> tuple[list[tuple[AnnData, np.ndarray]], np.ndarray]:
    """Return the rows of retained introns, then those of the introns that `splicing` lacks, and each one's gene."""
    adata = resolve.splicing(data)
    own = np.flatnonzero(is_intron(adata.var))
    parts, genes = [(adata, own)], adata.var.reindex(columns=[keys.GENE_ID])[keys.GENE_ID].iloc[own].astype(object)
    if {keys.JUNCTIONS, keys.BOUNDARIES} <= set(resolve.modalities(data)):
        source = source_of(data)
        contigs = contig_names(source.junctions.var)
        seen = source.seen(source.annotated(contigs, None), contigs)
        every = described(measurable_introns(seen, source.boundary_spans(contigs)), contigs)
        table = with_marks(every.table.assign(**{keys.GENE_ID: None}), every, source.boundaries, contigs, None)
        genes = table[keys.GENE_ID].reindex(genes.index).where(is_in(genes.index, table.index), genes)
        others = every._replace(table=table).keep(~is_in(table.index, genes.index))
        if len(others.table):
            counted = count_events(source.counted(others), others, contigs, source.obs[[]])
            counted = with_cells(counted, counted.obs_names.get_indexer(adata.obs_names), adata.obs_names)
            parts.append((counted, np.arange(counted.n_vars)))
            genes = pd.concat([genes, others.table[keys.GENE_ID]])
    else:
        logger.warning(
            "Without the modalities 'junctions' and 'boundaries', pre-mRNA is judged from the RI rows alone. "
            "Pass the whole MuData to use all introns."
        )
    codes = pd.factorize(genes)[0]
    return parts, np.where(codes < 0, codes.max() + 1 + np.cumsum(codes < 0) - 1, codes)


def beyond_pre_mrna[Key: Hashable](
    study: Study, tables: dict[Key, Table], tabulate: Callable[[], dict[Key, Table]]
) -> dict[Key, Table]:
    """Correct the introns in the `tables` that `tabulate` gave. Those whose keys start alike share an FDR."""
    own = np.flatnonzero(is_intron(resolve.splicing(study.data).var))
    if not len(own):
        return tables
    again, psi = _corrected(study, tabulate)
    tables = {key: _merged(table, again[key], own, psi) for key, table in tables.items()}
    for test in {_test_of(key) for key in tables}:
        alike = [table for key, table in tables.items() if _test_of(key) == test]
        for table, adjusted in zip(alike, fdr.adjust(np.array([table["pval"] for table in alike])), strict=True):
            table["pval_adj"] = adjusted
    return tables


def _test_of(key: Hashable) -> Hashable:
    return key[0] if isinstance(key, tuple) else key


def _corrected(study: Study, run: Callable[[], Any]) -> tuple[Any, np.ndarray]:
    """Return what `run` gives when the study sees only the corrected introns, and their Psi in all cells."""
    parts, gene = gene_introns(study.data)
    found = [
        each
        for (adata, events), mask in zip(parts, (study.mask, None), strict=False)
        for each in Observations(adata, mask=mask, cells=study.cells, events=events).each(study.strata, "Pre-mRNA")
    ]
    strata = Strata._make(np.concatenate(field) for field in zip(*(each for each, _ in found), strict=True))
    level, part = (numbered(study.family, each) for each in (study.level, study.part))
    strata, psi = pre_mrna.corrected(strata, gene, level, part, study.question.contrasts[study.part, 0])
    own = np.arange(len(parts[0][1]))
    logger.info(f"Testing {len(own):,} retained introns beyond their genes' pre-mRNA.")
    study.given = strata.of_events(own), np.concatenate([df for _, df in found])[own]
    try:
        return run(), psi[own]
    finally:
        study.given = None


def _merged(raw: Table, corrected: Table, own: np.ndarray, psi: np.ndarray) -> Table:
    """Put the corrected values into the introns' rows, and keep the raw change and p-value beside them."""
    table = raw | {f"{name}_raw": raw[name] for name in ("delta_psi", "pval") if name in raw}
    for name, values in corrected.items():
        if name in _CHANGES:
            new = pre_mrna.SCALE * values
        elif name in _MEANS:
            new = np.clip(psi + pre_mrna.SCALE * (values - 0.5), 0, 1)
        elif name in ("pval", "pval_interaction"):
            new = np.maximum(raw[name][own], values)
        elif name == "statistic":
            new = np.minimum(raw[name][own], values)
        elif name in ("highest", "lowest"):
            new = values
        else:
            continue
        table[name] = raw[name].copy()
        table[name][own] = new
    if "pval_interaction" in table:
        table["pval_interaction_adj"] = fdr.adjust(table["pval_interaction"])
    return table


def beyond_pre_mrna_on_graph(data: Data, graph: Graph, table: Table, replicate: str | None, mask: str | None) -> Table:
    """Let a retained intron's p-value stand only if its corrected Psi differs between regions of the graph."""
    own = np.flatnonzero(is_intron(resolve.splicing(data).var))
    if not len(own):
        return table
    regions = _regions(graph)
    question = comparisons.question(["the graph"], regions, [], resolve.groups(data, None))
    study = Study(data, question, covariates=None, replicate=replicate, mask=mask)
    study.prepare()
    # A change that runs with pre-mRNA is the hardest to show, so it gets a test of one degree of freedom.
    halves = _by_pre_mrna(Observations(resolve.splicing(data), cells=graph.cells, events=own), regions)

    def compare() -> np.ndarray:
        analyses = [
            comparisons.comparison(study, each, 0, 1, signed=False) for each in (np.arange(len(halves)), halves)
        ]
        every, two = (found.pval for found in study.run(analyses, "Regions"))
        return np.fmin(2 * np.fmin(every, two), np.fmax(every, two))  # Simes' rule

    pval, psi = _corrected(study, compare)
    return _merged(table, {"pval": pval}, own, psi)


def _by_pre_mrna(introns: Observations, regions: Groups) -> np.ndarray:
    """Give 1 to the regions in which introns' Psi is above its mean, and 0 to the others."""
    codes, n_regions = regions.codes, len(regions.names)

    def kernel(block: Block) -> np.ndarray:
        mean = block.per_event(block.psi) / np.diff(block.indptr).clip(1)
        return np.bincount(codes[block.cells], block.psi - block.per_entry(mean), n_regions)

    return (introns.sum(kernel, "Pre-mRNA") > 0).astype(np.int64)


def _regions(graph: Graph) -> Groups:
    """Give each cell to the nearest of some seeds. Half lie far from each other, and so reach small populations."""
    cells, links = np.flatnonzero(graph.cells), sparse.csr_matrix(graph.weights > 0)
    n_regions = int(np.clip(len(cells) // _CELLS_PER_REGION, *_REGIONS))
    seeds = np.random.default_rng(0).choice(cells, min(n_regions // 2, len(cells)), replace=False).tolist()
    while True:
        distance, _, seed = csgraph.dijkstra(links, False, seeds, True, unweighted=True, min_only=True)
        if len(seeds) >= n_regions:
            break
        seeds.append(cells[distance[cells].argmax()])
    codes = np.full(len(graph.cells), -1, np.int32)
    codes[cells] = numbered(np.maximum(seed[cells], -1) + 1)
    return Groups(codes, list(map(str, range(codes.max() + 1))))


def is_own_scatter(data: Data, groups: Groups, mask: str | None, asked: np.ndarray) -> np.ndarray:
    """Tell, for the `asked` events x groups, whether cells that retain the intron still splice the gene's others."""
    parts, gene = gene_introns(data)
    rows = parts[0][1]
    wanted = np.flatnonzero(asked[rows].any(axis=1))
    is_needed = np.isin(gene, gene[wanted])
    blocks = [
        Observations(adata, mask=own_mask, events=events[needed]).collect()
        for (adata, events), needed, own_mask in zip(
            parts, np.split(is_needed, [len(rows)]), (mask, None), strict=False
        )
    ]
    psi, seen = (
        sparse.hstack([block.matrix(values(block)) for block in blocks], format="csc")
        for values in (lambda block: block.psi, lambda block: np.ones(len(block.psi)))
    )
    columns, found = np.flatnonzero(is_needed), np.zeros(asked.shape, bool)
    siblings = pd.Series(gene[columns]).groupby(gene[columns]).indices
    for intron in wanted:
        own, all_of_gene = columns.searchsorted(intron), siblings[gene[intron]]
        cells = seen[:, own].indices
        sums, counts = (np.ravel(each[:, all_of_gene].sum(axis=1))[cells] for each in (psi, seen))
        own_psi = np.ravel(psi[:, own].toarray())[cells]
        for group in np.flatnonzero(asked[rows[intron]]):
            kept = (groups.codes[cells] == group) & (counts > 1)
            others = (sums - own_psi)[kept] / (counts[kept] - 1)
            found[rows[intron], group] = pre_mrna.is_apart(own_psi[kept], others)
    return found
