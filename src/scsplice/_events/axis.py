"""The genome as one axis, on which a splice site is one integer and a span is a `start` and an `end`, both closed.

Left and right mean genome order.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from scsplice._events.contigs import STRANDS, UNKNOWN, standard_contigs

SPAN = ["start", "end"]
TRACK = 1 << 36  # The length given to each strand of each contig


def contig_names(*tables: pd.DataFrame) -> pd.Series:
    """Return the first name that these tables give to each contig, indexed by its standard name."""
    names = np.concatenate([np.asarray(table["chrom"].dropna().unique(), dtype=object) for table in tables])
    contigs = pd.Series(names, index=standard_contigs(names), dtype=object)
    return contigs[~contigs.index.duplicated()]


def on_axis(table: pd.DataFrame, contigs: pd.Series) -> pd.DataFrame:
    """Place rows of `chrom`, `start`, `end` and `strand` on the axis; those on other contigs are negative."""
    chrom, strand = pd.Categorical(table["chrom"]), pd.Categorical(table["strand"])
    contig = contigs.index.get_indexer(standard_contigs(chrom.categories))[chrom.codes]
    track = 3 * contig + np.append(STRANDS.get_indexer(strand.categories).clip(UNKNOWN), UNKNOWN)[strand.codes]
    return pd.DataFrame({side: track * TRACK + table[side].to_numpy(dtype=np.int64) for side in SPAN})


def strand_of(sites: ArrayLike) -> np.ndarray:
    """Return PLUS, MINUS or UNKNOWN for sites on the axis."""
    return np.asarray(sites) // TRACK % 3


def on_strand(spans: pd.DataFrame, strand: int | np.ndarray) -> pd.DataFrame:
    """Move spans to a strand of their contig."""
    return spans[SPAN].add((strand - strand_of(spans["start"])) * TRACK, axis=0)


def off_axis(spans: pd.DataFrame, contigs: pd.Series) -> pd.DataFrame:
    """Return the `chrom`, `start`, `end` and `strand` of spans."""
    start, end = (spans[side].to_numpy() for side in SPAN)
    chrom = pd.Categorical.from_codes(start // TRACK // 3, pd.Index(contigs.to_numpy(), dtype=object))
    strand = pd.Categorical.from_codes(strand_of(start), STRANDS)
    return pd.DataFrame({"chrom": chrom, "start": start % TRACK, "end": end % TRACK, "strand": strand})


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
    return np.where(np.append(ordered, np.iinfo(np.int64).min)[at] == np.asarray(sites), at, -1)


def is_among(sites: ArrayLike, known: ArrayLike) -> np.ndarray:
    """Flag the sites that are known."""
    return site_positions(sites, distinct(known)) >= 0


def mirrored(spans: pd.DataFrame) -> pd.DataFrame:
    """Turn the axis around, so that what finds left ends finds right ends."""
    return spans.assign(start=-spans["end"], end=-spans["start"])


def numbered(sites: ArrayLike) -> np.ndarray:
    """Number the distinct sites in ascending order, and return each one's number."""
    sites = np.asarray(sites, np.int64)
    order, numbers = np.argsort(sites, kind="stable"), np.zeros(len(sites), np.int64)  # Quick on nearly sorted sites
    numbers[order[1:]] = np.cumsum(np.diff(sites[order]) > 0)
    return numbers


def largest_of(owners: ArrayLike, values: ArrayLike) -> np.ndarray:
    """Give each item the largest value of its owner. Owners are small numbers, and values are not negative."""
    owners, values = np.asarray(owners), np.asarray(values)
    largest = np.zeros(owners.max(initial=-1) + 1, values.dtype)
    np.maximum.at(largest, owners, values)
    return largest[owners]


def components(first: np.ndarray, second: np.ndarray, n_nodes: int) -> np.ndarray:
    """Number the connected parts of the graph that has these edges."""
    from scipy.sparse.csgraph import connected_components

    edges = sparse.coo_matrix((np.ones(len(first), bool), (first, second)), shape=(n_nodes, n_nodes))
    return connected_components(edges, directed=False)[1]
