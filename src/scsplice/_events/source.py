"""The junction counts that events are found in and counted from."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from scsplice._core import columns, keys, resolve
from scsplice._core.messages import JUNCTION_SOURCE, logger, some
from scsplice._events import gene_models, removed, retention
from scsplice._events.axis import SPAN, distinct, on_axis, positions
from scsplice._events.boundaries import beside_junctions
from scsplice._events.counting import junction_totals, picking, summed
from scsplice._events.gene_models import GeneModels
from scsplice._events.ids import junction_ids
from scsplice._events.loci import member_reads
from scsplice._events.members import Events

# Columns of `sp.pp.calculate_qc_metrics`, which are wrong for other counts.
_QC = ["total_reads", "n_observed", "observed_share", "binary_share", "mean_psi", "testable", "well_covered"]


class Source(NamedTuple):
    """A MuData's junctions, in the cells that the user kept. `obs` is the annotation for a new `splicing`."""

    junctions: AnnData
    obs: pd.DataFrame
    totals: pd.DataFrame  # For each column
    removed: pd.DataFrame
    boundaries: AnnData | None = None

    def annotated(self, contigs: pd.Series, models: GeneModels | None) -> pd.DataFrame:
        """Return each column on the axis, with a strand wherever one can be told."""
        spans = gene_models.with_strands(on_axis(self.junctions.var, contigs), models)
        return spans if self.boundaries is None else retention.with_strands(spans, self.boundary_spans(contigs))

    def boundary_spans(self, contigs: pd.Series) -> pd.DataFrame:
        """Return the exon-intron boundaries that were counted, on the axis."""
        return on_axis(self.junctions.var[:0] if self.boundaries is None else self.boundaries.var, contigs)

    def counted(self, events: Events) -> AnnData:
        """Return what these events are counted from: the junctions and, for retained introns, the boundaries."""
        return beside_junctions(self.junctions, self.boundaries if retention.is_intron(events.table).any() else None)

    def seen(self, spans: pd.DataFrame, contigs: pd.Series) -> pd.DataFrame:
        """Return the distinct `spans` that have reads, with their totals, and the `removed` ones, with none."""
        first, totals = positions(spans["start"], spans["end"], spans), self.totals
        if len(firsts := distinct(first)) < len(spans):  # Some were listed both with and without a strand.
            shared = np.flatnonzero(np.bincount(first)[first] > 1)
            united = pd.DataFrame({"column": shared, "event": distinct(first[shared]).searchsorted(first[shared])})
            totals = totals.copy()
            pick = picking(united, len(spans), united["event"].max() + 1)
            totals.iloc[distinct(first[shared])] = junction_totals(summed(self.junctions.X, pick)).to_numpy()
        seen = spans.assign(**totals, removed=False).iloc[firsts]
        gone = on_axis(self.removed, contigs).drop_duplicates().assign(reads=0, cells=0, most=0, removed=True)
        gone = gone[(gone["start"] >= 0) & (positions(gone["start"], gone["end"], seen) < 0)]
        return pd.concat([seen[seen["reads"] > 0], gone], ignore_index=True)

    def countable(self, events: Events, seen: pd.DataFrame, contigs: pd.Series) -> tuple[np.ndarray, Events]:
        """Flag the events that can be counted without the removed junctions, and take those off their lists."""
        has_boundaries = retention.has_boundaries(events, self.boundary_spans(contigs))
        if self.removed.empty:
            return has_boundaries, events
        lost = removed.lost_reads(events, self.removed, contigs)
        is_whole = removed.is_countable(events, member_reads(events, seen), lost)
        if not is_whole.all():
            logger.warning(
                f"{(~is_whole).sum():,} events, such as {some(events.table.index[~is_whole], 2)}, are not counted: "
                "they need junctions that were filtered out. To keep them, filter events and leave 'junctions' whole."
            )
        return is_whole & has_boundaries, events._replace(members=events.members[(lost == 0) | events.members["main"]])


def source_of(mdata: MuData) -> Source:
    """Take the junctions of the cells that are also in `splicing`, if there is one."""
    junctions = resolve.modality(mdata, keys.JUNCTIONS)
    _check_complete(mdata)
    obs, counts = kept_cells(mdata, keys.JUNCTIONS)
    uns = {keys.UMI: resolve.is_umi(junctions), keys.LONG_READS: bool(junctions.uns.get(keys.LONG_READS))}
    kept = AnnData(counts, obs=obs[[]], var=junctions.var, uns=uns)
    boundaries = mdata.mod.get(keys.BOUNDARIES)
    return Source(kept, obs, junction_totals(kept.X), removed.removed_junctions(junctions), boundaries)


def kept_cells(mdata: MuData, name: str) -> tuple[pd.DataFrame, Any]:
    """Return the annotation and a modality's counts, for the cells that are also in `splicing` if there is one."""
    adata = mdata[name]
    obs, counts = adata.obs.copy(), columns.by_column(adata.X)
    if keys.SPLICING in mdata.mod:
        earlier = without_qc(resolve.modality(mdata, keys.SPLICING).obs)
        rows = np.sort(resolve.rows(earlier.index, adata, f"The {name!r} modality"))
        rows = rows[rows >= 0]
        if len(rows) < max(len(earlier), len(obs)):
            logger.info(f"Using the {len(rows):,} cells that are in both {name!r} and 'splicing'.")
        if len(rows) < len(obs):
            obs, counts = obs.iloc[rows].copy(), counts[rows]
        for name, values in earlier.items():
            obs[name] = values.reindex(obs.index)
    return obs, counts


def _check_complete(mdata: MuData) -> None:
    junctions = mdata[keys.JUNCTIONS]
    has_places = {"chrom", *SPAN, "strand"} <= set(junctions.var)
    if not has_places or (keys.UMI not in junctions.uns and keys.SPLICING in mdata.mod):
        lacking = "says not whether its counts are UMIs" if has_places else "has no coordinates in `var`"
        raise ValueError(f"{JUNCTION_SOURCE} {lacking}. {resolve.LOST_IN_CONCAT}")
    if keys.UMI not in junctions.uns:
        logger.warning(f"{JUNCTION_SOURCE} has no `uns['umi']`, so its counts are reads. Set it to True for UMIs.")


def on_sense_strand(source: Source, contigs: pd.Series, models: GeneModels, path: str | PathLike[str]) -> Source:
    """Turn the strands around where a file gave those of an antisense library's reads."""
    if not gene_models.is_antisense(on_axis(source.junctions.var, contigs), models):
        return source
    logger.info(f"The junctions lie opposite the introns of {path}, so their strands are turned around.")
    var, gone = (
        table.assign(strand=pd.Categorical(table["strand"].astype(object).replace({"+": "-", "-": "+"})))
        for table in (source.junctions.var, source.removed)
    )
    var.index = pd.Index(junction_ids(*(var[name] for name in ("chrom", *SPAN, "strand"))), dtype=object)
    source.junctions.var = var
    return source._replace(removed=gone)


def update_junctions(mdata: MuData, source: Source, marks: Mapping[str, object]) -> None:
    """Write what was learnt about the junctions, and note them so that a later filter is noticed."""
    junctions = mdata[keys.JUNCTIONS]
    is_turned = not junctions.var_names.equals(source.junctions.var_names)
    if marks or is_turned:
        junctions.var = source.junctions.var.assign(**marks)
    if is_turned or keys.JUNCTIONS_READ not in junctions.uns:
        removed.remember(junctions, source.totals["reads"].to_numpy(), [source.removed])
    junctions.uns.setdefault(keys.UMI, False)


def without_qc(table: pd.DataFrame) -> pd.DataFrame:
    """Return the `obs` or `var` of `splicing` without the columns that summarise its counts."""
    return table.drop(columns=_QC, errors="ignore")
