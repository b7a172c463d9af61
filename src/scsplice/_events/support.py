"""Which junctions can define an event, and which loci they form."""

import numpy as np
import pandas as pd

from scsplice._events.axis import SPAN, components, is_among, largest_of, numbered, positions

# A junction with less than this of the strongest one's reads at a site is rare there, and does not link loci.
RARE = 0.05
MAX_LOCUS_JUNCTIONS = 500
_NOISE = 0.01  # Of a site's reads in all cells
_SMALLEST_GROUP = 10  # The tests' `min_cells`


def judge(seen: pd.DataFrame, annotated: pd.DataFrame, *, shared_support: bool) -> pd.DataFrame:
    """Judge the junctions that have `reads`, `cells` and `enough`; return them in genome order, with these columns.

    - `form_at_start`, `form_at_end`: it has enough support, and is not noise at that site.
    - `supported`: it is a form at both.
    - `defines`: it may show where an exon lies. With `shared_support`, an isoform's junctions can add up their
      cells, so a weak or unseen junction qualifies too if it is not noise and shares a site with a supported one.
    - `locus_of_start`, `locus_of_end`: these differ only for a rare junction.
    """
    unseen = annotated[positions(annotated["start"], annotated["end"], seen) < 0]
    unseen = unseen[_shares_a_site(unseen, seen[seen["enough"]])].assign(reads=0, cells=0, enough=False, removed=False)
    junctions = pd.concat([seen, unseen]) if len(unseen) else seen
    junctions = junctions.iloc[np.lexsort([junctions["end"], junctions["start"]])].reset_index(drop=True)
    reads, cells, enough = (junctions[name].to_numpy() for name in ("reads", "cells", "enough"))
    is_annotated = positions(junctions["start"], junctions["end"], annotated) >= 0

    sites = {side: numbered(junctions[side]) for side in SPAN}
    credible, links = ~junctions["removed"].to_numpy(), enough.copy()
    for side, site in sites.items():
        is_form = is_annotated | stands_out(reads, cells, np.bincount(site, reads)[site], largest_of(site, cells))
        junctions[f"form_at_{side}"] = enough & is_form
        credible = credible & is_form
        links &= reads >= RARE * largest_of(site, reads)
    junctions["supported"] = supported = enough & credible
    junctions["defines"] = supported | (shared_support & credible & _shares_a_site(junctions, junctions[supported]))

    starts, ends = sites["start"], sites["end"] + len(junctions)
    locus = components(starts[links], ends[links], 2 * len(junctions))
    return junctions.assign(locus_of_start=locus[starts], locus_of_end=locus[ends])


def stands_out(reads: np.ndarray, cells: np.ndarray, total: np.ndarray, most_cells: np.ndarray) -> np.ndarray:
    """Flag the forms that are no noise in a choice that has `total` reads, and whose commonest has `most_cells`."""
    # A rare cell type's form is a small part of all reads, yet as deep in its cells as the choice is in others.
    is_deep = (cells >= _SMALLEST_GROUP) & (reads * most_cells >= RARE * total * cells)
    return (reads >= _NOISE * total) | is_deep


def without_dense_loci(junctions: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Stop the junctions of loci above the limit from defining events. Return those loci too, as spans with `size`."""
    flags = ["form_at_start", "form_at_end", "supported", "defines"]
    used = junctions[junctions[flags].any(axis=1)]
    bridges = used[used["locus_of_start"] != used["locus_of_end"]]
    touching = pd.concat([used.assign(locus=used["locus_of_start"]), bridges.assign(locus=bridges["locus_of_end"])])
    touching = touching[np.bincount(touching["locus"])[touching["locus"]] > MAX_LOCUS_JUNCTIONS]
    junctions.loc[touching.index, [*flags, "enough"]] = False
    return junctions, touching.groupby("locus").agg(start=("start", "min"), end=("end", "max"), size=("end", "size"))


def _shares_a_site(spans: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return is_among(spans["start"], others["start"]) | is_among(spans["end"], others["end"])
