"""Cassette exons and mutually exclusive exons: one row each, whatever their neighbours do."""

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._events.axis import SPAN, largest_of, numbered, strand_of
from scsplice._events.completion import with_main
from scsplice._events.contigs import MINUS, UNKNOWN
from scsplice._events.exons import Exons
from scsplice._events.members import EXCLUSION, INCLUSION, Events

# Two exons are exclusive if the reads that join them, and those of any third rival, stay below these shares of the
# weaker one's. They must also outweigh the skipping of both, since two rare exons would seldom meet anyway.
_MOST_JOINED, _MOST_THIRD = 0.05, 0.1


def find_cassettes(junctions: pd.DataFrame, exons: Exons, min_cells: int) -> tuple[Events, Events, np.ndarray]:
    """Return the SE and the MXE events that the defining junctions show, and the exons that these use."""
    passing = _passing(junctions, exons)
    left, right = _exclusive_pairs(exons, passing)
    bridging = passing[passing["bridges"]]
    is_skipped = np.bincount(bridging["exon"], bridging["cells"], len(exons.main)) >= min_cells
    is_skipped[left] = is_skipped[right] = False
    skipped = np.flatnonzero(is_skipped)
    skips = passing.assign(rank=0, at_main=passing["bridges"])
    cassettes = _events("SE", exons, skipped, _of_exons(skips, skipped))

    is_minus = strand_of(exons.main["start"].to_numpy()[left]) == MINUS
    first, second = np.where(is_minus, right, left), np.where(is_minus, left, right)
    exclusive = _events("MXE", exons, first, _of_exons(exons.flanks, second))
    return cassettes, exclusive, np.concatenate([skipped, left, right])


def _passing(junctions: pd.DataFrame, exons: Exons) -> pd.DataFrame:
    """Pair each exon with the junctions of its locus that pass over it.

    A junction `bridges` if shorter ones leave both of its sites. Otherwise it comes from another first exon, or
    goes to another last one, and is not enough to make a cassette.
    """
    length = (junctions["end"] - junctions["start"]).to_numpy()
    shortness = length.max(initial=0) - length
    has_shorter = [shortness < largest_of(numbered(junctions[side]), shortness) for side in SPAN]
    over = junctions.assign(bridges=has_shorter[0] & has_shorter[1])[has_shorter[0] | has_shorter[1]]

    def touched(table: pd.DataFrame, name: str, values: np.ndarray) -> pd.DataFrame:
        loci = np.concatenate([table["locus_of_start"], table["locus_of_end"]])
        return pd.DataFrame({"locus": loci, name: np.tile(values, 2)}).drop_duplicates()

    flanks = exons.flanks[exons.flanks["reads"] > 0]
    pairs = touched(flanks, "exon", flanks["exon"].to_numpy()).merge(touched(over, "row", np.arange(len(over))))
    exon, row = pairs["exon"].to_numpy(), pairs["row"].to_numpy()
    covers = over["start"].to_numpy()[row] < exons.main["start"].to_numpy()[exon]
    covers &= over["end"].to_numpy()[row] > exons.main["end"].to_numpy()[exon]
    pairs = pairs.loc[covers, ["exon", "row"]].drop_duplicates()
    return over.iloc[pairs["row"]].assign(exon=pairs["exon"].to_numpy())


def _exclusive_pairs(exons: Exons, passing: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the left and the right exon of each pair that is mostly spliced to the same two neighbours."""
    flanks = exons.flanks
    strongest = flanks.sort_values("reads", ascending=False, kind="stable").drop_duplicates(["exon", "rank"])
    entering, leaving = (strongest[strongest["rank"] == rank].set_index("exon") for rank in (0, 1))
    paths = pd.concat({"left": entering["start"], "right": leaving["end"]}, axis=1, join="inner").rename_axis("exon")
    paths = paths.assign(reads=exons.main["reads"].to_numpy()[paths.index]).reset_index()
    paths = paths[strand_of(paths["left"]) != UNKNOWN].sort_values(["reads", "exon"], ascending=False)
    place = paths.groupby(["left", "right"]).cumcount()
    pairs = paths[place == 0].merge(paths[place == 1], on=["left", "right"], suffixes=("", "_2"))
    third = pairs[["left", "right"]].merge(paths[place == 2], how="left")["reads"].fillna(0).to_numpy()
    left, right = np.sort(pairs[["exon", "exon_2"]].to_numpy(np.int64)).T

    def reads_of_both(junctions: pd.DataFrame) -> np.ndarray:
        both = _of_exons(junctions, left).merge(_of_exons(junctions, right)[["event", *SPAN]])
        return np.bincount(both["event"], both["reads"], len(left))

    weaker, together = pairs["reads_2"].to_numpy(), (pairs["reads"] + pairs["reads_2"]).to_numpy()
    is_exclusive = (reads_of_both(flanks) < _MOST_JOINED * weaker) & (third < _MOST_THIRD * weaker)
    is_exclusive &= reads_of_both(passing) < together
    return left[is_exclusive], right[is_exclusive]


def _of_exons(junctions: pd.DataFrame, exons: np.ndarray) -> pd.DataFrame:
    """Return the junctions of some exons, with each exon's position among them as `event`."""
    event = pd.Index(exons).get_indexer(junctions["exon"])
    return junctions.assign(event=event)[event >= 0]


def _events(kind: str, exons: Exons, included: np.ndarray, exclusion: pd.DataFrame) -> Events:
    members = [_of_exons(exons.flanks, included).assign(isoform=INCLUSION), exclusion.assign(isoform=EXCLUSION)]
    # A junction that joins two exclusive exons tells nothing about the choice.
    joined = pd.concat(members, join="inner", ignore_index=True).drop_duplicates(["event", *SPAN], keep=False)
    table = exons.main.iloc[included][SPAN]
    table = table.assign(type=kind, exon_start=table["start"], exon_end=table["end"], suffix="")
    return Events(table.assign(**{keys.ALL_JUNCTIONS: True}), with_main(joined, joined["at_main"]))
