"""The events, rows and pictures that the page searches and draws."""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve
from scsplice._core.names import is_in
from scsplice._core.resolve import Data
from scsplice._events.contigs import standard_contigs
from scsplice._events.members import introns_of
from scsplice._report._findings import FDR, Finding
from scsplice._report._packing import packed_json, within_room
from scsplice._report._pictures import pictures_of
from scsplice._report._rows import columns_of
from scsplice._report._scenes import Scene, means_of, scenes_of
from scsplice.pl._labels import event_labels

_ROOM_FOR_ROWS, _ROOM_FOR_PICTURES = 3_200_000, 3_200_000  # Characters
_MOST_EVENTS, _MOST_GROUPS = 100_000, 60
_PICTURE_SIZE, _GROUP_SIZE = 90, 9  # Packed characters, roughly
_ALWAYS_DRAWN = 20


class Browsable(NamedTuple):
    """The packed rows and pictures, and how many events and pictures had no room."""

    rows: str
    pictures: str
    n_events_cut: int
    n_pictures_cut: int


def browsable(data: Data, findings: list[Finding]) -> Browsable:
    """Pack the best events first, and a picture for each hit."""
    adata, scenes = resolve.splicing(data), scenes_of(data, {each.key: each.record for each in findings})
    best = pd.concat([each.rows[["event", "pval"]] for each in findings]).sort_values("pval", kind="stable")
    order = adata.var_names.get_indexer(best["event"].unique())
    events, tests = _events(adata, order[:_MOST_EVENTS]), []
    for finding in findings:
        rank = pd.Index(events["id"]).get_indexer(finding.rows["event"])
        tests.append(_rows(data, finding, scenes[finding.key], finding.rows.assign(rank=rank)[rank >= 0]))
    genes = adata.var.reindex(columns=[keys.GENE_NAME, keys.GENE_ID]).astype(object).iloc[order]

    def pack(n_events: int) -> str:
        kept = [{"rows": table[table["rank"] < n_events].to_dict("list")} | about for table, about in tests]
        others = [name for name in pd.unique(genes[n_events:].to_numpy().ravel()) if isinstance(name, str)]
        return packed_json({"events": events[:n_events].to_dict("list"), "tests": kept, "otherGenes": others})

    rows, n_events = within_room(pack, len(events), _ROOM_FOR_ROWS)
    pictures, n_pictures_cut = _pictures(data, findings, scenes, pd.Index(events["id"][:n_events]))
    return Browsable(rows, pictures, len(order) - n_events, n_pictures_cut)


def _events(adata: AnnData, positions: np.ndarray) -> pd.DataFrame:
    """Return what a search looks at. An event reaches as far as its exon and its main junctions."""
    var = adata.var.iloc[positions]
    known = var.reindex(columns=[*keys.EVENT_DESCRIPTION, "start", "end"]).reset_index(drop=True)
    introns = introns_of(var).query("main").groupby("event").agg({"start": "min", "end": "max"})
    places = pd.concat([known[["exon_start", "exon_end", "start", "end"]], introns], axis=1).astype(float)
    texts = known[[keys.GENE_NAME, keys.GENE_ID, "chrom", "strand"]].astype(object)
    texts = texts.map(lambda text: "" if pd.isna(text) else str(text))
    return pd.DataFrame(
        {
            "id": var.index.to_numpy(object),
            "label": event_labels(adata, positions),
            "gene": texts[keys.GENE_NAME].where(texts[keys.GENE_NAME] != "", texts[keys.GENE_ID]),
            "geneId": texts[keys.GENE_ID],
            "contig": standard_contigs(texts["chrom"]),
            "strand": texts["strand"],
            "start": places.min(axis=1).fillna(0).astype(int),
            "length": (places.max(axis=1) - places.min(axis=1)).fillna(0).astype(int),
        }
    )


def _rows(data: Data, finding: Finding, scene: Scene, rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return a test's rows as text, and what the page needs besides."""
    means, record = cache(partial(means_of, data, scene, rows)), finding.record
    columns = columns_of(rows, record.tool, scene, means, record.params.get("min_cells", 1))
    outcome = np.where(rows["pval_adj"] < FDR, "significant", "not significant").astype(object)
    outcome[rows["pval"].isna()] = "untested: " + rows["untested"].astype(object)[rows["pval"].isna()]
    table = pd.DataFrame({"rank": rows["rank"].to_numpy(), "outcome": outcome} | columns)
    return table, {"key": finding.key, "headings": list(columns)}


def _pictures(data: Data, findings: list[Finding], scenes: dict[str, Scene], events: pd.Index) -> tuple[str, int]:
    """Pack a picture of each hit and of each test's best rows. Tests that share a scene share their pictures."""
    distinct = {id(scene): scene for scene in scenes.values()}
    wanted = {}
    for number, scene in distinct.items():
        own = [each.rows.dropna(subset="pval") for each in findings if scenes[each.key] is scene]
        rows = pd.concat([each[(each["pval_adj"] < FDR) | (np.arange(len(each)) < _ALWAYS_DRAWN)] for each in own])
        rows = rows[is_in(rows["event"], events)].sort_values("pval", kind="stable")
        wanted[number] = rows.filter(["event", "within"]).drop_duplicates()
    n_wanted, most = sum(map(len, wanted.values())), _ROOM_FOR_PICTURES // _PICTURE_SIZE // len(wanted)
    most_groups = int(np.clip((_ROOM_FOR_PICTURES / max(n_wanted, 1) - _PICTURE_SIZE) / _GROUP_SIZE, 2, _MOST_GROUPS))
    drawn = []
    for number, scene in distinct.items():
        rows = wanted[number].head(most)
        pictures = pictures_of(data, scene, rows, means_of(data, scene, rows), most_groups) if len(rows) else []
        names = zip(events.get_indexer(rows["event"]), rows.get("within", [""] * len(rows)), strict=True)
        tests = [key for key, each in scenes.items() if each is scene]
        about = {"tests": tests, "groups": scene.groups.names, "note": scene.note}
        drawn.append((about, [(f"{rank}:{level}", each) for (rank, level), each in zip(names, pictures, strict=True)]))

    def pack(n_each: int) -> str:
        return packed_json([about | {"pictures": dict(pictures[:n_each])} for about, pictures in drawn])

    packed, n_each = within_room(pack, max(len(pictures) for _, pictures in drawn), _ROOM_FOR_PICTURES)
    return packed, n_wanted - sum(len(pictures[:n_each]) for _, pictures in drawn)
