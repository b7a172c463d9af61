"""What the page draws for a row: Psi in each group, and the junctions of its locus."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import columns, keys, resolve
from scsplice._core.messages import JUNCTION_SOURCE
from scsplice._core.resolve import Data, is_of_type
from scsplice._events.axis import SPAN, contig_names, largest_of, on_axis
from scsplice._events.counting import matched_columns, picking, summed
from scsplice._events.loci import loci_of
from scsplice._events.members import INCLUSION, introns_of
from scsplice._events.retention import is_boundary
from scsplice._events.support import RARE
from scsplice._events.transcripts.models import exons_of, introns_between
from scsplice._model.means import Means
from scsplice._report._scenes import Scene

_NEIGHBOUR = 2  # The role of a junction that is neither inclusion nor exclusion
_MOST_ARCS = 10
_PLACE = ["chrom", *SPAN, "strand"]


def pictures_of(data: Data, scene: Scene, rows: pd.DataFrame, means: Means, most_groups: int) -> list[dict[str, Any]]:
    """Describe a picture for each row of results. Psi is in hundredths, and positions count from `origin`."""
    var = resolve.splicing(data).var
    positions, event = np.unique(var.index.get_indexer(rows["event"]), return_inverse=True)
    arcs, reads = _arcs(data, scene, positions)
    bounds = arcs["event"].to_numpy().searchsorted(np.arange(len(positions) + 1))
    places = arcs[[*SPAN, "isoform", "junction"]].to_numpy(np.int64)
    exons = var.iloc[positions].reindex(columns=["exon_start", "exon_end"]).fillna(0).to_numpy(np.int64, copy=True)
    exons[is_of_type(var, "JUNC")[positions]] = 0
    level = pd.Index(scene.levels.names).get_indexer(rows["within"].astype(object)) if "within" in rows else 0 * event
    hundredths, pictures = np.nan_to_num(np.rint(100 * np.stack(means[:3]))).astype(int), []
    for row, at in enumerate(event):
        seen = np.flatnonzero(np.isfinite(means.psi[row]))
        ranked = seen[np.argsort(-means.psi[row, seen], kind="stable")]
        shown = seen if scene.is_ordered else np.delete(ranked, slice(most_groups // 2, -(most_groups // 2)))
        own = places[bounds[at] : bounds[at + 1]]
        tracks = list(dict.fromkeys(shown[[0, -1]].tolist())) if len(shown) and reads is not None and len(own) else []
        origin = int(own[0, 0] if len(own) else exons[at, 0])
        first = level[row] * len(scene.groups.names)
        pictures.append(
            {
                "groups": shown.tolist(),
                "hidden": len(seen) - len(shown),
                "psi": hundredths[:, row, shown].tolist(),
                "cells": means.n_cells[row, shown].astype(int).tolist(),
                "origin": origin,
                "exon": (exons[at] - origin).tolist() if exons[at].all() else [],
                "arcs": (own[:, :3] - [origin, origin, 0]).tolist(),
                "tracks": [[group, reads[first + group, own[:, 3]].tolist()] for group in tracks],  # type: ignore[index]
            }
        )
    return pictures


def _arcs(data: Data, scene: Scene, positions: np.ndarray) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Return the junctions to draw for each event, and each `junction`'s reads in each level and group, if known."""
    var = resolve.splicing(data).var
    loci = pd.factorize(loci_of(var.filter([keys.LOCUS])))[0]
    related = np.flatnonzero(np.isin(loci, loci[positions]))
    listed = introns_of(var.iloc[related])
    listed = listed[~is_boundary(listed, var.iloc[related])]
    of_transcripts = introns_between(exons_of(var.iloc[positions]))
    of_transcripts = of_transcripts.assign(event=related.searchsorted(positions[of_transcripts["transcript"]]))
    parts = [listed, of_transcripts.assign(isoform=INCLUSION, main=True)]
    listed = pd.concat([part.astype({"chrom": object, "strand": object}) for part in parts if len(part)] or [listed])
    listed = listed.assign(junction=listed.groupby(_PLACE, sort=False, dropna=False).ngroup().to_numpy())
    reads = _group_reads(data, scene, listed.drop_duplicates("junction")[_PLACE])
    position = related[listed["event"]]
    listed = listed.assign(
        event=pd.Index(positions).get_indexer(position),
        locus=loci[position],
        reads=0 if reads is None else reads.sum(axis=0)[listed["junction"]],
    )

    common = listed[listed["main"] & listed["reads"].gt(0)].drop_duplicates(["locus", "junction"])
    common = common.sort_values("reads", ascending=False).groupby("locus").head(_MOST_ARCS).drop(columns="event")
    neighbours = pd.DataFrame({"event": np.arange(len(positions)), "locus": loci[positions]}).merge(common)
    arcs = pd.concat([listed[listed["event"] >= 0], neighbours.assign(isoform=_NEIGHBOUR, main=False)])
    arcs = arcs.drop_duplicates(["event", "junction"])
    arcs = arcs[arcs["main"] | (arcs["reads"] > RARE * largest_of(arcs["event"], arcs["reads"]))]
    arcs = arcs.sort_values(["event", "main", "reads"], ascending=[True, False, False])
    return arcs[arcs["main"] | (arcs.groupby("event").cumcount() < _MOST_ARCS)], reads


def _group_reads(data: Data, scene: Scene, wanted: pd.DataFrame) -> np.ndarray | None:
    junctions = resolve.modalities(data).get(keys.JUNCTIONS)
    if junctions is None or wanted.empty:
        return None
    contigs = contig_names(junctions.var, wanted)
    members = on_axis(wanted, contigs).assign(event=np.arange(len(wanted)))
    pick = picking(matched_columns(members, on_axis(junctions.var, contigs)), junctions.n_vars, len(wanted))
    rows, n_groups = resolve.rows(resolve.splicing(data).obs_names, junctions, JUNCTION_SOURCE), len(scene.groups.names)
    cells = (rows >= 0) & (scene.groups.codes >= 0) & (scene.levels.codes >= 0)
    entries = np.ones(cells.sum(), np.int64), ((scene.levels.codes * n_groups + scene.groups.codes)[cells], rows[cells])
    in_group = sparse.csr_matrix(entries, shape=(len(scene.levels.names) * n_groups, junctions.n_obs))
    return (in_group @ columns.in_memory(summed(columns.by_column(junctions.X), pick))).toarray()
