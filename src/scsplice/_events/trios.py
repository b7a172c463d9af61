"""Events of exactly two isoforms: outrigger's exon trios (Song et al. 2017), and pairs of rival introns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from scsplice._events import shapes
from scsplice._events.axis import SPAN, distinct, is_among, mirrored, positions, strand_of
from scsplice._events.contigs import MINUS, UNKNOWN
from scsplice._events.gene_models import GeneModels
from scsplice._events.members import Events, stacked
from scsplice._events.shapes import Shape
from scsplice._math.overlaps import points_within

# A junction inside a supposed exon splits it once it has this share of the reads that enter or leave the exon.
_SPLITTING_SHARE = 0.1


def find_trios(junctions: pd.DataFrame, models: GeneModels | None, kinds: list[str], max_exon_length: int) -> Events:
    """Find events among the junctions that have `enough` support."""
    introns = junctions.loc[junctions["enough"], SPAN]
    junctions = junctions[junctions["reads"] > 0]
    # Which of two exons comes first depends on the strand, so only a skipped exon can do without one.
    stranded = introns[strand_of(introns["start"]) != UNKNOWN]
    if models is None:
        paths = _unsplit(_exon_paths(introns, _exons_between(introns, max_exon_length)), junctions)
    else:
        novel = _exons_between(stranded, max_exon_length)
        exons = pd.concat([models.exons[SPAN], novel]).drop_duplicates()
        paths = _flanked(_exon_paths(stranded, exons), exons)

    found = [shapes.skipped_exons(_skipped(paths, introns).to_numpy())]
    if "MXE" in kinds:
        sites = _exclusive(paths[strand_of(paths["left"]) != UNKNOWN]).to_numpy()
        found.append(shapes.exclusive_exons(sites, strand_of(sites[:, 0]) == MINUS))
    if models is not None and set(kinds) - {"SE", "MXE"}:
        found += _rival_introns(stranded, novel, paths, models, max_exon_length)
    events = stacked([shape.events() for shape in found])
    return events.keep(events.table["type"].isin(kinds))


def _rival_introns(
    introns: pd.DataFrame, novel: pd.DataFrame, paths: pd.DataFrame, models: GeneModels, reach: int
) -> Iterator[Shape]:
    """Yield the events of two introns that differ in their left ends, then in their right ends."""
    known = models.exons[SPAN].drop_duplicates()
    spliced = models.exons[models.exons["leftmost"] != models.exons["rightmost"]]
    for outermost, turned in (("leftmost", False), ("rightmost", True)):
        if turned:
            introns, known, novel = map(mirrored, (introns, known, novel))
            paths = -paths.set_axis(paths.columns[::-1], axis=1)
        ends = spliced[spliced[outermost]]
        rivals = _rival_starts(introns)
        sites = _alternative_sites(rivals, known, novel, reach)
        terminals = _alternative_terminals(rivals, mirrored(ends) if turned else ends, paths)
        for terminal, found, exon_end in ((False, sites, "near"), (True, terminals, "far")):
            pairs = found[["far", "right", "near", "right"]].to_numpy().reshape(-1, 2, 2) + np.array([1, 0])
            exon = found[["start", exon_end]].to_numpy()
            pairs, exon = (-pairs[..., ::-1], -exon[:, ::-1]) if turned else (pairs, exon)
            yield shapes.rival_introns(pairs, exon, strand_of(exon[:, 0]) == MINUS, terminal=terminal)


def _exons_between(introns: pd.DataFrame, max_length: int) -> pd.DataFrame:
    """Return every gap of at most `max_length` bases between two introns."""
    starts, ends = distinct(introns["end"]) + 1, distinct(introns["start"]) - 1
    exon, end = points_within(starts, starts + max_length - 1, ends)
    return pd.DataFrame({"start": starts[exon], "end": ends[end]})


def _exon_paths(introns: pd.DataFrame, exons: pd.DataFrame) -> pd.DataFrame:
    """Return each exon with the start of an intron on its `left`, and the end of one on its `right`."""
    before = pd.DataFrame({"left": introns["start"], "start": introns["end"] + 1})
    after = pd.DataFrame({"end": introns["start"] - 1, "right": introns["end"]})
    return exons[SPAN].merge(before, on="start").merge(after, on="end")[["left", "start", "end", "right"]]


def _flanked(paths: pd.DataFrame, exons: pd.DataFrame) -> pd.DataFrame:
    """Keep the paths that lead from one of the exons to another."""
    return paths[is_among(paths["left"] - 1, exons["end"]) & is_among(paths["right"] + 1, exons["start"])]


def _unsplit(paths: pd.DataFrame, junctions: pd.DataFrame) -> pd.DataFrame:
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


def _skipped(paths: pd.DataFrame, introns: pd.DataFrame) -> pd.DataFrame:
    """Keep the paths that one intron bypasses."""
    return paths[positions(paths["left"], paths["right"], introns) >= 0]


def _exclusive(paths: pd.DataFrame) -> pd.DataFrame:
    """Pair the paths that have the same ends, and exons that share no base."""
    paths = paths[paths.duplicated(["left", "right"], keep=False)]
    pairs = paths.merge(paths, on=["left", "right"], suffixes=("", "_2"))
    return pairs.loc[pairs["end"] < pairs["start_2"], ["left", "start", "end", "start_2", "end_2", "right"]]


def _rival_starts(introns: pd.DataFrame) -> pd.DataFrame:
    """Pair the introns with one end, `right`. The exons on their left end at `far` and at `near`."""
    shared = introns[introns["end"].duplicated(keep=False)]
    far = pd.DataFrame({"far": shared["start"] - 1, "right": shared["end"]})
    pairs = far.merge(far.rename(columns={"far": "near"}), on="right")
    return pairs[pairs["far"] < pairs["near"]]


def _alternative_sites(rivals: pd.DataFrame, known: pd.DataFrame, novel: pd.DataFrame, reach: int) -> pd.DataFrame:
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


def _alternative_terminals(rivals: pd.DataFrame, terminal: pd.DataFrame, paths: pd.DataFrame) -> pd.DataFrame:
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
