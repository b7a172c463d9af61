"""Find an event's or a gene's junctions, and count their reads in each group."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.block import Block
from scsplice._core.columns import take
from scsplice._core.driver import Observations
from scsplice._core.messages import JUNCTION_SOURCE, some, unknown
from scsplice._core.resolve import Data, Groups
from scsplice._events.contigs import standard_contigs
from scsplice._events.members import EXCLUSION, INCLUSION, introns_of
from scsplice.pl._sashimi.region import Region, as_region

BOTH_STRANDS = "both"
_MOST_IN_REGION = 1_000
Intron = tuple[int, int]
Isoform = tuple[Intron, ...]


class Event(NamedTuple):
    """An event's type, the main introns of each isoform in genome order, and all that count for each."""

    kind: str
    inclusion: Isoform
    exclusion: Isoform
    counted: tuple[Isoform, Isoform]


class Locus(NamedTuple):
    """What one plot shows. `columns` gives the place in `junctions` of each intron that is found there."""

    gene: str | None  # Or a region; None for a single event
    chrom: str
    strand: str
    positions: np.ndarray
    events: list[Event]
    columns: dict[Intron, list[int]]


class Reads(NamedTuple):
    """Reads per group on single introns or, where only that is known, on all introns of an isoform together."""

    counts: dict[Isoform, np.ndarray]
    n_cells: np.ndarray
    by_junction: bool


def find_locus(data: Data, name: str) -> Locus:
    """Look up an event by id, a gene by name or id, or a region."""
    adata, junctions = resolve.splicing(data), resolve.modalities(data).get(keys.JUNCTIONS)
    tables = [adata.var] if junctions is None else [adata.var, junctions.var]
    is_event = name in adata.var_names
    region = None if is_event else as_region(name)
    if is_event:
        positions, own = resolve.events(adata, name), []
    else:
        of_gene = _rows_of_gene(tables, name) if region is None else _rows_in_region(tables, region, name)
        positions, own = np.flatnonzero(of_gene[0]), [junctions.var[of_gene[1]]] if junctions is not None else []
    var = adata.var.iloc[positions]
    listed, kinds = introns_of(var), var.get("type", [None] * len(var))
    events = [_event(str(kind), listed[listed["event"] == at]) for at, kind in enumerate(kinds)]
    drawable = [at for at, event in enumerate(events) if event.inclusion and event.exclusion]
    if is_event and drawable and junctions is not None:
        own = _of_same_locus(adata.var, var, junctions.var)
    parts = [part[["chrom", "start", "end", "strand"]].astype(object) for part in (listed, *own) if len(part)]
    if not drawable and not any(map(len, own)):
        raise ValueError(
            f"{name!r} has no junction coordinates, so its exons cannot be drawn. Find events with "
            "`sp.pp.find_events`, or fill `var['inclusion_junctions']` and `var['exclusion_junctions']`."
        )
    introns = pd.concat(parts)
    introns = introns if region is None else introns[region.holds(introns)]
    contigs, strands = set(standard_contigs(introns["chrom"])), set(introns["strand"]) & {"+", "-"}
    if region is not None and len(strands) > 1:
        strands = {BOTH_STRANDS}
    if len(contigs) > 1 or len(strands) > 1:
        raise ValueError(
            f"{name!r} lies on several strands or contigs ({some(sorted(contigs))}). Give a gene id or an event."
        )
    chrom, strand = str(introns["chrom"].iloc[0]), next(iter(strands), ".")
    columns = {} if junctions is None else _columns(junctions.var, introns, contigs.pop(), strand)
    return Locus(
        None if is_event else name, chrom, strand, positions[drawable], [events[at] for at in drawable], columns
    )


def _rows_of_gene(tables: list[pd.DataFrame], name: str) -> list[np.ndarray]:
    """Flag a gene's rows in each table. A name that only one table knows reaches the other through the id."""
    genes = [table.reindex(columns=[keys.GENE_NAME, keys.GENE_ID]) for table in tables]
    named = [each[keys.GENE_NAME].isin([name]) | each[keys.GENE_ID].isin([name]) for each in genes]
    if not any(rows.any() for rows in named):
        known = [gene for each in genes for key in each for gene in each[key].dropna().unique()]
        raise unknown("event or gene", name, [*known, *tables[0].index])
    ids = {gene for each, rows in zip(genes, named, strict=True) for gene in each.loc[rows, keys.GENE_ID].dropna()}
    return [(rows | each[keys.GENE_ID].isin(ids)).to_numpy() for each, rows in zip(genes, named, strict=True)]


def _rows_in_region(tables: list[pd.DataFrame], region: Region, name: str) -> list[np.ndarray]:
    """Flag the events, and then the junctions, that lie wholly within a region."""
    main = introns_of(tables[0]).query("main")
    inside = pd.Series(region.holds(main), dtype=bool).groupby(main["event"].to_numpy()).all()
    flags = [inside.reindex(range(len(tables[0])), fill_value=False).to_numpy(bool), *map(region.holds, tables[1:])]
    if not any(each.any() for each in flags):
        raise ValueError(f"No junction lies wholly within {name}. Widen the region, and check its contig and strand.")
    if (n_found := flags[-1].sum()) > _MOST_IN_REGION:
        raise ValueError(f"{name} has {n_found:,} junctions, and {_MOST_IN_REGION:,} fit. Narrow the region.")
    return flags


def _event(kind: str, introns: pd.DataFrame) -> Event:
    def isoform(chosen: pd.Series) -> Isoform:
        return tuple(sorted(map(tuple, introns.loc[chosen, ["start", "end"]].to_numpy().tolist())))

    included, excluded = (introns["isoform"] == each for each in (INCLUSION, EXCLUSION))
    main = isoform(included & introns["main"]), isoform(excluded & introns["main"])
    return Event(kind, *main, (isoform(included), isoform(excluded)))


def _of_same_locus(events: pd.DataFrame, event: pd.DataFrame, junctions: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the junctions of the events in one's locus, and those that share a site with their main ones."""
    if keys.LOCUS in events:
        event = events[events[keys.LOCUS].isin(event[keys.LOCUS].dropna()) | events.index.isin(event.index)]
    listed = introns_of(event)
    main = listed[listed["main"]]
    near = junctions[junctions["start"].isin(main["start"]) | junctions["end"].isin(main["end"])]
    is_same = standard_contigs(near["chrom"]) == standard_contigs(main["chrom"][:1])[0]
    return [listed, near[is_same & near["strand"].isin([*main["strand"], "."])]]


def _columns(var: pd.DataFrame, introns: pd.DataFrame, contig: str, strand: str) -> dict[Intron, list[int]]:
    wanted = set(zip(introns["start"], introns["end"], strict=True))
    near = np.flatnonzero(var["start"].isin(introns["start"].astype(int)))
    rows = var.iloc[near]
    opposite = {"+": "-", "-": "+"}.get(strand)
    matches = (standard_contigs(rows["chrom"]) == contig) & (rows["strand"].to_numpy(object) != opposite)
    columns: dict[Intron, list[int]] = {}
    for at, start, end in zip(near[matches], rows["start"][matches], rows["end"][matches], strict=True):
        if (start, end) in wanted:
            columns.setdefault((start, end), []).append(at)
    return columns


def count_reads(data: Data, locus: Locus, groups: Groups, mask: str | None) -> Reads:
    """Sum reads over each group's cells; with a mask, over those in it for at least one of the events."""
    adata = resolve.splicing(data)
    observations = Observations(adata, mask=mask, events=locus.positions)
    if not locus.columns:
        resolve.require_counts(adata, "A sashimi plot", "Use `sp.pl.violin` to show Psi.")
    cells = groups.codes >= 0
    if mask is not None:
        cells &= ~np.isnan(observations.dense_psi()).all(axis=1)
    if locus.columns and locus.gene is not None:
        return _junction_reads(data, locus, groups, cells)
    by_isoform = _isoform_reads(adata, locus, groups, cells)
    if not locus.columns:
        return by_isoform
    by_junction, event = _junction_reads(data, locus, groups, cells), locus.events[0]
    for intron in event.inclusion + event.exclusion:
        by_junction.counts.setdefault((intron,), np.zeros(len(groups.names), np.int64))
    # Junctions or cells may have been filtered since the event was counted; its own counts are then the truth.
    for introns, counts in zip(event.counted, by_isoform.counts.values(), strict=False):
        if (sum(by_junction.counts.get((intron,), 0) for intron in introns) < counts).any():
            return by_isoform
    return by_junction


def _membership(groups: Groups, cells: np.ndarray, rows: np.ndarray, n_rows: int) -> sparse.csr_matrix:
    """Return the groups x rows matrix that sums the flagged cells, which stand at `rows`."""
    entries = (np.ones(cells.sum(), np.int64), (groups.codes[cells], rows[cells]))
    return sparse.csr_matrix(entries, shape=(len(groups.names), n_rows))


def _isoform_reads(adata: AnnData, locus: Locus, groups: Groups, cells: np.ndarray) -> Reads:
    members = _membership(groups, cells, np.arange(adata.n_obs), adata.n_obs)
    counts: dict[Isoform, np.ndarray] = {}
    if resolve.has_counts(adata) and locus.events:

        def kernel(block: Block) -> tuple[np.ndarray, ...]:
            return tuple((members @ block.matrix(reads)).toarray().T for reads in (block.inclusion, block.exclusion))

        included, excluded = Observations(adata, events=locus.positions).map(kernel, "Reads")
        for event, first, second in zip(locus.events, included, excluded, strict=True):
            counts |= {event.inclusion: first, event.exclusion: second}
    return Reads(counts, members.getnnz(axis=1), by_junction=False)


def _junction_reads(data: Data, locus: Locus, groups: Groups, cells: np.ndarray) -> Reads:
    junctions = resolve.modality(data, keys.JUNCTIONS)
    rows = resolve.rows(resolve.splicing(data).obs_names, junctions, JUNCTION_SOURCE)
    members = _membership(groups, cells & (rows >= 0), rows, junctions.n_obs)
    columns = sorted(at for each in locus.columns.values() for at in each)
    totals = (members @ sparse.csr_matrix(take(junctions.X, np.array(columns, int)))).toarray()
    counts: dict[Isoform, np.ndarray] = {
        (intron,): totals[:, np.searchsorted(columns, each)].sum(axis=1) for intron, each in locus.columns.items()
    }
    return Reads(counts, members.getnnz(axis=1), by_junction=True)
