"""Find events among introns and exons.

Both are tables of distinct `start` and `end`, closed, on one axis along which contigs and strands lie far apart.
Left and right mean genome order.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scsplice._math.intervals import points_within

SPAN = ["start", "end"]
# A junction inside a supposed exon splits it once it has this share of the reads that enter or leave the exon.
_SPLITTING_SHARE = 0.1


def positions(start: ArrayLike, end: ArrayLike, spans: pd.DataFrame) -> np.ndarray:
    """Return where each span first stands among `spans`, or -1."""
    # Sorted searches stay in the processor's cache, as hash tables of a genome's junctions do not.
    starts = distinct(spans["start"])

    def packed(start: ArrayLike, end: ArrayLike) -> np.ndarray:
        rank = site_positions(start, starts)
        length = np.subtract(np.asarray(end), np.asarray(start), dtype=np.int64)
        return np.where((rank >= 0) & (length >= 0) & (length < 1 << 36), rank << 36 | length, -1)

    known = packed(spans["start"], spans["end"])
    order, wanted = np.argsort(known, kind="stable"), packed(start, end)
    return np.append(order, -1)[np.where(wanted < 0, -1, site_positions(wanted, known[order]))]


def distinct(sites: ArrayLike) -> np.ndarray:
    """Return sites in ascending order, each once."""
    ordered = np.sort(np.asarray(sites, np.int64))
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) > 0]


def site_positions(sites: ArrayLike, ordered: np.ndarray) -> np.ndarray:
    """Return where each site stands among ascending ones, or -1."""
    at = ordered.searchsorted(np.asarray(sites))
    return np.where((at < len(ordered)) & (np.append(ordered, 0)[at] == np.asarray(sites)), at, -1)


def is_among(sites: ArrayLike, known: ArrayLike) -> np.ndarray:
    """Flag the sites that are known."""
    return site_positions(sites, distinct(known)) >= 0


def exons_between(introns: pd.DataFrame, max_length: int) -> pd.DataFrame:
    """Return every gap of at most `max_length` bases between two introns."""
    starts, ends = distinct(introns["end"]) + 1, distinct(introns["start"]) - 1
    exon, end = points_within(starts, starts + max_length - 1, ends)
    return pd.DataFrame({"start": starts[exon], "end": ends[end]})


def exon_paths(introns: pd.DataFrame, exons: pd.DataFrame) -> pd.DataFrame:
    """Return each exon with the start of an intron on its `left`, and the end of one on its `right`."""
    before = pd.DataFrame({"left": introns["start"], "start": introns["end"] + 1})
    after = pd.DataFrame({"end": introns["start"] - 1, "right": introns["end"]})
    return exons[SPAN].merge(before, on="start").merge(after, on="end")[["left", "start", "end", "right"]]


def flanked(paths: pd.DataFrame, exons: pd.DataFrame) -> pd.DataFrame:
    """Keep the paths that lead from one of the exons to another."""
    return paths[is_among(paths["left"] - 1, exons["end"]) & is_among(paths["right"] + 1, exons["start"])]


def unsplit(paths: pd.DataFrame, junctions: pd.DataFrame) -> pd.DataFrame:
    """Drop the paths whose exon is really several, going by the `reads` of all junctions."""
    reads = junctions["reads"].to_numpy()
    entering = reads[positions(paths["left"], paths["start"] - 1, junctions)]
    leaving = reads[positions(paths["end"] + 1, paths["right"], junctions)]
    exons = paths[SPAN].drop_duplicates()
    exon, inner = points_within(exons["start"].to_numpy(), exons["end"].to_numpy(), junctions["start"].to_numpy())
    inside = junctions["end"].to_numpy()[inner] <= exons["end"].to_numpy()[exon]
    strongest = np.zeros(len(exons), dtype=reads.dtype)
    np.maximum.at(strongest, exon[inside], reads[inner[inside]])
    splitting = strongest[positions(paths["start"], paths["end"], exons)]
    return paths[splitting < _SPLITTING_SHARE * np.minimum(entering, leaving)]


def skipped(paths: pd.DataFrame, introns: pd.DataFrame) -> pd.DataFrame:
    """Keep the paths that one intron bypasses."""
    return paths[positions(paths["left"], paths["right"], introns) >= 0]


def exclusive(paths: pd.DataFrame) -> pd.DataFrame:
    """Pair the paths that have the same ends, and exons that share no base."""
    paths = paths[paths.duplicated(["left", "right"], keep=False)]
    pairs = paths.merge(paths, on=["left", "right"], suffixes=("", "_2"))
    return pairs.loc[pairs["end"] < pairs["start_2"], ["left", "start", "end", "start_2", "end_2", "right"]]


def rival_starts(introns: pd.DataFrame) -> pd.DataFrame:
    """Pair the introns with one end, `right`. The exons on their left end at `far` and at `near`."""
    shared = introns[introns["end"].duplicated(keep=False)]
    far = pd.DataFrame({"far": shared["start"] - 1, "right": shared["end"]})
    pairs = far.merge(far.rename(columns={"far": "near"}), on="right")
    return pairs[pairs["far"] < pairs["near"]]


def alternative_sites(rivals: pd.DataFrame, known: pd.DataFrame, novel: pd.DataFrame, reach: int) -> pd.DataFrame:
    """Keep the rivals that are two ends of one exon, and add the `start` of its longer form.

    That form is a `known` or `novel` exon, or a known exon extended by at most `reach` bases.
    """
    exons = pd.concat([known.sort_values("start", ascending=False), novel.sort_values("start", ascending=False)])
    covering = rivals.merge(exons[SPAN].rename(columns={"end": "near"}), on="near")
    starts = np.sort(exons["start"])
    no_exon_between = starts.searchsorted(rivals["far"], "right") == starts.searchsorted(rivals["near"], "right")
    close = rivals[no_exon_between & (rivals["near"] - rivals["far"] <= reach)]
    extended = close.merge(known[SPAN].rename(columns={"end": "far"}), on="far")
    return pd.concat([covering[covering["start"] <= covering["far"]], extended]).drop_duplicates(list(rivals))


def alternative_terminals(rivals: pd.DataFrame, terminal: pd.DataFrame, paths: pd.DataFrame) -> pd.DataFrame:
    """Keep the rivals that leave two separate leftmost exons of transcripts, and add the `start` of the far one."""
    shortest = terminal.groupby("end")["start"].max()
    rivals = rivals[is_among(rivals["far"], shortest.index) & is_among(rivals["near"], shortest.index)]
    rivals = rivals[shortest.loc[rivals["near"]].to_numpy() > rivals["far"]]
    # Incomplete transcripts start at inner exons. If the far exon is spliced to the near one, that one is skipped.
    paths = paths[is_among(paths["left"] - 1, rivals["far"])]
    joined = pd.DataFrame({"far": paths["left"] - 1, "near": paths["end"], "right": paths["right"]})
    rivals = rivals.merge(joined.drop_duplicates(), how="left", indicator=True)
    rivals = rivals[rivals.pop("_merge") == "left_only"]
    return rivals.assign(start=shortest.loc[rivals["far"]].to_numpy())


def mirrored(spans: pd.DataFrame) -> pd.DataFrame:
    """Turn the axis around, so that what finds left ends finds right ends."""
    return pd.DataFrame({"start": -spans["end"], "end": -spans["start"]})
