"""The counts that a test reads: those of `splicing`, unless its levels differ in the slope of their coverage."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import columns, keys, resolve
from scsplice._core.driver import Observations, junctions_per_isoform
from scsplice._core.messages import logger
from scsplice._core.names import is_in
from scsplice._core.resolve import Data, Graph
from scsplice._events.counting import junction_totals, side_counts, summed
from scsplice._events.members import introns_of
from scsplice._events.retention import is_intron
from scsplice._math.molecules import slope
from scsplice._math.molecules.slope import Slope
from scsplice._math.summaries import summarise_all
from scsplice._model.technical import FITTED_READS

_PROBED_EVENTS, _N_REGIONS = 400, 5
_TYPICAL_EXON = 120  # Bases, over which the balance is measured
_MOST_EXPOSURE = 4.0  # Splice sites that lie further apart are in different exons, at an unknown distance in the RNA.
NO_SLOPE = Slope(np.zeros((1, 1)), None)


class _Source(NamedTuple):
    observations: Observations
    positions: np.ndarray  # In `splicing.var`
    exposure: np.ndarray | None  # By `Block.events`: how far the isoforms' junctions lie apart, in typical exons


class Reading(NamedTuple):
    """Blocks of some events, from one source after the other."""

    sources: list[_Source]

    def each(self, kernel: Callable[..., Any], description: str) -> Iterator[Any]:
        """Yield `kernel(block, exposure=...)` for each block."""
        for source in self.sources:
            yield from source.observations.each(partial(kernel, exposure=source.exposure), description)

    def order(self) -> np.ndarray:
        """Return the rows that put the blocks' results into the order of `var`."""
        return np.argsort(np.concatenate([source.positions for source in self.sources]))


def well_covered(adata: AnnData, events: np.ndarray, most: int) -> np.ndarray:
    """Return the positions of those events that have the most reads."""
    if len(events) <= most:
        return events
    if FITTED_READS in adata.var:
        reads = adata.var[FITTED_READS].to_numpy()[events]
    else:
        summary = Observations(adata, events=events).map(summarise_all, "Depth")
        reads = summary.reads if resolve.has_counts(adata) else summary.n_cells
    return np.sort(events[np.argsort(-reads, kind="stable")[:most]])


def probe_sides(data: Data) -> tuple[sparse.csc_matrix, sparse.csc_matrix] | None:
    """Return cells x events counts on the 5' and 3' side of the best-covered exons, where junctions tell them."""
    adata, junctions = resolve.splicing(data), resolve.modalities(data).get(keys.JUNCTIONS)
    if junctions is None or not resolve.has_counts(adata) or not len(events := _two_sided(adata)):
        return None
    rows = resolve.rows(adata.obs_names, junctions, "The 'junctions' modality")
    five, three = (
        sparse.diags((rows >= 0).astype(float)) @ sparse.csr_matrix(columns.in_memory(side))[rows]
        for side in side_counts(junctions, adata.var.iloc[well_covered(adata, events, _PROBED_EVENTS)])
    )
    return five.tocsc(), three.tocsc()


def compare_sides(sides: tuple[Any, Any] | None, level: np.ndarray, family: np.ndarray) -> Slope:
    """Compare the balance between the levels of each family. Cells of level -1 are left out."""
    if sides is None:
        return NO_SLOPE
    cells, shape = np.flatnonzero(level >= 0), (family.max() + 1, level.max() + 1)
    entries = np.ones(len(cells)), (family[cells] * shape[1] + level[cells], cells)
    member = sparse.csc_matrix(entries, shape=(np.prod(shape), len(level)))
    return slope.compare(*((member @ side).toarray().T.reshape(-1, *shape) for side in sides))


def slope_on_graph(data: Data, graph: Graph) -> tuple[np.ndarray, Slope]:
    """Tell whether the balance follows a graph. Half of the exons sort cells into regions; the others test those."""
    sides, everywhere = probe_sides(data), np.zeros(len(graph.cells), np.int32)
    if sides is None:
        return everywhere, NO_SLOPE
    excess, variance = (graph.weights @ each for each in slope.of_cells(*(side[:, ::2] for side in sides)))
    nearby = excess / np.maximum(variance, 1e-300)
    region = np.searchsorted(np.quantile(nearby[graph.cells], np.arange(1, _N_REGIONS) / _N_REGIONS), nearby)
    others = sides[0][:, 1::2], sides[1][:, 1::2]
    return region, compare_sides(others, np.where(graph.cells, region, -1), everywhere)


def read_counts(
    data: Data, cells: np.ndarray, mask: str | None, end: str | None, events: np.ndarray | None = None
) -> Reading:
    """Read the events. Where slopes differ, an exon is counted on its side towards the better-covered `end`."""
    adata = resolve.splicing(data)
    events = np.arange(adata.n_vars) if events is None else events
    if end is None:
        return Reading([_Source(Observations(adata, mask=mask, cells=cells, events=events), events, None)])
    sources = [] if end == "either" else _one_sided(data, np.intersect1d(events, _two_sided(adata)), end, cells, mask)
    for source in sources:
        events = np.setdiff1d(events, source.positions)
    exposure = np.zeros(adata.n_vars)
    exposure[events] = _exposure(adata.var.iloc[events], end)
    return Reading([*sources, _Source(Observations(adata, mask=mask, cells=cells, events=events), events, exposure)])


def announce(end: str | None) -> None:
    """Say that a difference in slope was found."""
    if end is not None:
        towards = "opposite ends" if end == "either" else f"the {end} end"
        logger.info(
            f"Coverage rises towards {towards} of transcripts, and not equally in the cells compared, as when RNA is "
            "degraded. The test allows for that."
        )


def _two_sided(adata: AnnData) -> np.ndarray:
    listed = adata.var.reindex(columns=[keys.INCLUSION_JUNCTIONS, keys.EXCLUSION_JUNCTIONS]).astype(object)
    has_two = (junctions_per_isoform(adata)[0] == 2) & ~is_intron(adata.var)
    return np.flatnonzero(has_two & (listed.notna() & (listed != "")).all(axis=1))


def _one_sided(data: Data, events: np.ndarray, end: str, cells: np.ndarray, mask: str | None) -> list[_Source]:
    """Count exons from their junctions on one side: cassette exons first, then mutually exclusive ones."""
    adata, junctions = resolve.splicing(data), resolve.modalities(data).get(keys.JUNCTIONS)
    if junctions is None or not is_in(adata.obs_names, junctions.obs_names).all():
        return []
    junctions = junctions if junctions.obs_names.equals(adata.obs_names) else junctions[adata.obs_names]
    swap = {keys.INCLUSION_JUNCTIONS: keys.EXCLUSION_JUNCTIONS, keys.N_INCLUSION: keys.N_EXCLUSION}
    as_inclusion = {keys.INCLUSION: {}, keys.EXCLUSION: swap | {new: old for old, new in swap.items()}}
    sources = []
    for n_exclusion, two_sided in ((1, [keys.INCLUSION]), (2, [keys.INCLUSION, keys.EXCLUSION])):
        own = events[junctions_per_isoform(adata)[1][events] == n_exclusion]
        if not len(own):
            continue
        pick, usable = sparse.identity(adata.n_vars, np.int32, format="csc")[:, own], np.ones(len(own), bool)
        layers = {name: summed(columns.by_column(adata.layers[name]), pick) for name in as_inclusion}
        for name in two_sided:
            sides = side_counts(junctions, adata.var.iloc[own].rename(columns=as_inclusion[name]))
            # They add up unless junctions were removed, or the counts were changed.
            five, three, whole = (junction_totals(each)["reads"].to_numpy() for each in (*sides, layers[name]))
            usable &= five + three == whole
            layers[name] = sides[end == "3'"]
        layers |= {mask: columns.take(adata.layers[mask], own)} if mask else {}
        var = pd.DataFrame({keys.N_INCLUSION: 1, keys.N_EXCLUSION: 1}, adata.var_names[own])
        recounted = AnnData(obs=adata.obs[[]], var=var, layers=layers, uns={keys.UMI: resolve.is_umi(adata)})
        observations = Observations(recounted, mask=mask, cells=cells, events=np.flatnonzero(usable))
        sources.append(_Source(observations, own[usable], None))
    return sources


def _exposure(var: pd.DataFrame, end: str) -> np.ndarray:
    """Return how far apart each event's junctions lie, as seen from an end of the transcript (equation 24)."""
    by_event = introns_of(var).groupby("event")
    left, right = (by_event[name].max() - by_event[name].min() for name in ("start", "end"))
    strand = by_event["strand"].first()
    nearer = right.where((strand == "-") != (end == "3'"), left)
    apart = nearer.where((strand != ".") & (end != "either"), np.maximum(left, right)).where(by_event.size() > 1)
    exposure = np.fmin(apart.reindex(range(len(var))).to_numpy(float) / _TYPICAL_EXON, _MOST_EXPOSURE)
    return np.where(var[keys.N_INCLUSION] == 2, 1.0, exposure)
