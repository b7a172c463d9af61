"""Move the splice sites that long reads' errors have shifted back to the real ones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from scsplice._core.messages import logger
from scsplice._core.numbering import Numbering
from scsplice._events.axis import SPAN, TRACK, contig_names, distinct, is_among, largest_of, on_axis, on_strand
from scsplice._events.contigs import MINUS, PLUS, STRANDS, UNKNOWN
from scsplice._math.overlaps import points_within
from scsplice.io._junctions.build import Introns

WOBBLE = 6  # Bases, as IsoQuant allows for Nanopore
_RATES = (0.01, 0.06)  # The least and the most of a site's molecules that errors take to one other place
_UNEVENNESS = 2  # Some sites wobble more than others.
_CHANCE = 1e-4
_CLEAR_MAJORITY = 0.9


def corrected(
    parts: Sequence[Introns], molecules: Sequence[np.ndarray], annotated: pd.DataFrame | None
) -> list[tuple[Introns, np.ndarray]]:
    """Correct the introns of all files together. Return each file's, with a flag on those that could be placed.

    `annotated` has the `chrom`, `start`, `end` and `strand` of introns.
    """
    table, weights = pd.concat([part.table() for part in parts]), np.concatenate(molecules)
    contigs = contig_names(table)
    spans = on_strand(on_axis(table, contigs), PLUS)
    known = spans[:0] if annotated is None else on_strand(on_axis(annotated, contigs), PLUS)
    start, end = (_snapped(spans[side].to_numpy(), weights, known[side].to_numpy()) for side in SPAN)
    is_placed = (start >= 0) & (end >= start)
    is_moved = is_placed & ((start != spans["start"]) | (end != spans["end"]))
    logger.info(
        f"Long reads: moved {weights[is_moved].sum():,} of {weights.sum():,} junction counts to a splice site within "
        f"{WOBBLE} bases, and left out {weights[~is_placed].sum():,} that fit two sites."
    )
    # The aligner guesses each read's strand on its own.
    same, strand = Numbering().number(np.column_stack([start, end])), STRANDS.get_indexer(table["strand"])
    lead = np.bincount(same, weights * np.array([0, 1, -1])[strand])[same]
    strand = np.select([lead > 0, lead < 0], [PLUS, MINUS], UNKNOWN)
    stops = np.cumsum([len(part.start) for part in parts])[:-1]
    columns = (np.split(column, stops) for column in (start % TRACK, end % TRACK, strand, is_placed))
    return [(Introns(part.contigs, part.contig, *own), kept) for part, *own, kept in zip(parts, *columns, strict=True)]


def _snapped(seen: np.ndarray, molecules: np.ndarray, annotated: np.ndarray) -> np.ndarray:
    """Return the real site behind each one that was seen, or -1 where two could be."""
    sites = distinct(np.append(seen, annotated))
    number = sites.searchsorted(seen)
    counts = np.bincount(number, molecules, len(sites))
    site, other = points_within(sites - WOBBLE, sites + WOBBLE, sites)
    site, other = site[site != other], other[site != other]
    is_real = _is_real(counts, is_among(sites, annotated), site, other, sites[site] - sites[other])

    is_option = ~is_real[site] & is_real[other]
    site, other = site[is_option], other[is_option]
    # To guess between two sites that are both in use would pull Psi towards the middle.
    total, target = np.bincount(site, counts[other], len(sites))[site], sites.copy()
    is_clear = (np.bincount(site)[site] == 1) | (counts[other] > _CLEAR_MAJORITY * total)
    target[site] = -1
    target[site[is_clear]] = sites[other[is_clear]]
    return target[number]


def _is_real(
    counts: np.ndarray, is_annotated: np.ndarray, site: np.ndarray, other: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """Flag the sites that are annotated, lead their neighbours, or have more molecules than wobble would give them."""
    rank = np.empty(len(counts), np.int64)
    rank[np.lexsort([counts, is_annotated])] = np.arange(len(counts))
    outranks = rank[other] > rank[site]
    site, other, shift = site[outranks], other[outranks], shift[outranks]
    leads = np.bincount(site, minlength=len(counts)) == 0
    # Real neighbours mostly keep the reading frame, so the other shifts show how often errors lead to one place.
    is_error = leads[other] & ~is_annotated[site] & (shift % 3 != 0)
    most = np.bincount(shift[is_error] + WOBBLE, counts[site[is_error]]).max(initial=0)
    rate = np.clip(most / max(counts.sum(), 1), *_RATES)

    source = np.maximum(largest_of(site, counts[other]), counts[site])
    is_real = np.ones(len(counts), bool)
    is_real[site] = special.gammainc(np.maximum(counts[site], 1), _UNEVENNESS * rate * source) < _CHANCE  # Poisson tail
    return is_real | is_annotated
