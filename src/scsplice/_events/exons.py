"""Infer the exons that junctions enter and leave."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._events.axis import SPAN, distinct, is_among, largest_of, numbered, positions, site_positions
from scsplice._math.overlaps import points_within

REACH = 300  # How far a novel splice site may lie from an exon's own, and still be a variant of it
_MOST_ENDS = 8  # Tried for one start, so that crowded sites cost no more than others
# An exon is really two if an end and then a start lie inside it, each with this share of its reads.
_SPLITS_NOVEL, _SPLITS_KNOWN = 0.1, 0.5
# One that is left this much more rarely than it is entered, or the reverse, is a terminal exon.
_LEAST_BALANCE = 0.05


class Exons(NamedTuple):
    """Internal exons. Overlapping ones are variants of one `exon`, which is a row of `main`."""

    main: pd.DataFrame  # start, end, and the `reads` on its weaker side; in genome order
    variants: pd.DataFrame  # start, end, exon
    flanks: pd.DataFrame  # The defining junctions, with `exon` and `rank`: 0 on its left, 1 on its right


class _Sites(NamedTuple):
    places: np.ndarray
    reads: np.ndarray

    @classmethod
    def of(cls, sites: pd.Series, reads: pd.Series) -> _Sites:
        places = distinct(sites)
        return cls(places, np.bincount(places.searchsorted(sites), reads, len(places)))


def infer_exons(junctions: pd.DataFrame, annotated: pd.DataFrame, max_length: int, min_cells: int) -> Exons:
    """Find the exons beside a choice that junctions enter and leave, in at least `min_cells` cells between them."""
    starts = _Sites.of(junctions["end"] + 1, junctions["reads"])
    ends = _Sites.of(junctions["start"] - 1, junctions["reads"])
    exons = _candidates(starts.places, ends.places, annotated, max_length)
    entering = starts.reads[site_positions(exons["start"], starts.places)]
    leaving = ends.reads[site_positions(exons["end"], ends.places)]
    exons = exons.assign(reads=np.minimum(entering, leaving), total=entering + leaving)
    exons = exons[(exons["total"] > 0) & ~_is_split(exons, starts, ends)].sort_values(SPAN)

    exons["exon"] = (exons["start"] > exons["end"].cummax().shift(fill_value=-1)).cumsum() - 1
    exons = _beside_choices(exons, junctions)
    ranked = exons.sort_values(["exon", "reads", "known", "total"], ascending=[True, False, False, False])
    main = ranked.drop_duplicates("exon")[[*SPAN, "reads"]].reset_index(drop=True)
    first, last = (main[side].to_numpy()[exons["exon"]] for side in SPAN)
    is_near = (exons["start"] >= first - REACH) & (exons["end"] <= last + REACH)
    variants = exons.loc[(exons["start"] <= last) & (exons["end"] >= first) & (exons["known"] | is_near)]

    flanks = _flanks(junctions, variants, main)
    cells = np.bincount(2 * flanks["exon"] + flanks["rank"], flanks["cells"], 2 * len(main)).reshape(-1, 2)
    is_internal = (cells.sum(axis=1) >= min_cells) & (cells.min(axis=1) + 1 >= _LEAST_BALANCE * cells.max(axis=1))
    return Exons(
        main, variants.loc[is_internal[variants["exon"]], [*SPAN, "exon"]], flanks[is_internal[flanks["exon"]]]
    )


def _candidates(starts: np.ndarray, ends: np.ndarray, annotated: pd.DataFrame, max_length: int) -> pd.DataFrame:
    """Return the annotated exons between these sites, and the gaps in which the annotation lacks a site."""
    known = annotated[is_among(annotated["start"], starts) & is_among(annotated["end"], ends)]
    furthest = ends[np.minimum(ends.searchsorted(starts) + _MOST_ENDS, len(ends)) - 1]
    start, end = points_within(starts, np.minimum(starts + max_length - 1, furthest), ends)
    gaps = pd.DataFrame({"start": starts[start], "end": ends[end]})
    gaps = gaps[~(is_among(gaps["start"], annotated["start"]) & is_among(gaps["end"], annotated["end"]))]
    exons = pd.concat([known[SPAN], gaps], ignore_index=True)
    return exons.assign(known=positions(exons["start"], exons["end"], known) >= 0)


def _beside_choices(exons: pd.DataFrame, junctions: pd.DataFrame) -> pd.DataFrame:
    """Drop the exons, most of a genome's, whose junctions have no rival at either end. Number the others anew."""
    sites = [numbered(junctions[side]) for side in SPAN]
    rivals = junctions[SPAN][sum(np.bincount(site)[site] for site in sites) > 2]
    is_beside = is_among(exons["start"], rivals["end"] + 1) | is_among(exons["end"], rivals["start"] - 1)
    exons = exons[largest_of(exons["exon"], is_beside)]
    return exons.assign(exon=numbered(exons["exon"]))


def _is_split(exons: pd.DataFrame, starts: _Sites, ends: _Sites) -> np.ndarray:
    low, high = exons["start"].to_numpy(), exons["end"].to_numpy()
    first_end, last_start = high.copy(), low.copy()
    splitting = exons["reads"].to_numpy() * np.where(exons["known"], _SPLITS_KNOWN, _SPLITS_NOVEL)
    for sites, extreme, bound in ((ends, np.minimum, first_end), (starts, np.maximum, last_start)):
        exon, inner = points_within(low, high, sites.places)
        is_strong = sites.reads[inner] > splitting[exon]
        extreme.at(bound, exon[is_strong], sites.places[inner[is_strong]])
    return first_end < last_start


def _flanks(junctions: pd.DataFrame, variants: pd.DataFrame, main: pd.DataFrame) -> pd.DataFrame:
    sides = []
    for rank, (own, other, step) in enumerate((("end", "start", 1), ("start", "end", -1))):
        sites = variants.drop_duplicates(other).sort_values(other)
        found = site_positions(junctions[own] + step, sites[other].to_numpy())
        side = junctions[found >= 0].assign(exon=sites["exon"].to_numpy()[found[found >= 0]], rank=rank)
        beyond_main = step * (main[other].to_numpy()[side["exon"]] - side[other]) > 0
        sides.append(side.assign(at_main=side[own] + step == main[other].to_numpy()[side["exon"]])[beyond_main])
    return pd.concat(sides, ignore_index=True)
