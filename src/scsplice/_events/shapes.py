"""Events of two fixed isoforms. Which isoform is the inclusion is decided here, for ours and for other tools'.

Coordinates are closed, with a row per event; `left` and `right` are the outermost intron bases.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._events.members import Events


class Shape(NamedTuple):
    """`exon` is events x (start, end). The isoforms are events x junctions x (start, end), in genome order."""

    kind: np.ndarray | str
    exon: np.ndarray
    inclusion: np.ndarray
    exclusion: np.ndarray

    def events(self) -> Events:
        """List the members, with ids such as ``SE:chr2:5000-5120:+:-900:730``.

        The span is the included exon where junctions fix both of its ends, else the inclusion junction. The last
        numbers are the ends of the exclusion junctions, counted from the start of that span.
        """
        span = self.exon if self.inclusion.shape[1] == 2 else self.inclusion[:, 0]
        offsets = self.exclusion.reshape(len(span), 2 * self.exclusion.shape[1]) - span[:, :1]
        suffix = np.array([":" + ":".join(map(str, row)) for row in offsets.tolist()], dtype=object)
        table = pd.DataFrame(np.hstack([span, self.exon]), columns=["start", "end", "exon_start", "exon_end"])
        members = [
            pd.DataFrame(intron, columns=["start", "end"]).assign(
                event=np.arange(len(span)), isoform=isoform, rank=rank, main=True
            )
            for isoform, introns in enumerate((self.inclusion, self.exclusion))
            for rank, intron in enumerate(introns.swapaxes(0, 1))
        ]
        table = table.assign(type=self.kind, suffix=suffix, **{keys.ALL_JUNCTIONS: False})
        return Events(table, pd.concat(members, ignore_index=True))


def skipped_exons(sites: np.ndarray) -> Shape:
    """Take (left, exon start, exon end, right)."""
    return Shape("SE", sites[:, 1:3], _around(sites[:, 1:3], sites), sites[:, None, [0, -1]])


def exclusive_exons(sites: np.ndarray, is_minus: np.ndarray) -> Shape:
    """Take (left, one exon's start and end, the other's, right). The 5' exon is the inclusion."""
    one_is_first = ((sites[:, 1] < sites[:, 3]) != is_minus)[:, None]
    first = np.where(one_is_first, sites[:, 1:3], sites[:, 3:5])
    second = np.where(one_is_first, sites[:, 3:5], sites[:, 1:3])
    return Shape("MXE", first, _around(first, sites), _around(second, sites))


def rival_introns(introns: np.ndarray, exon: np.ndarray, is_minus: np.ndarray, *, terminal: bool) -> Shape:
    """Take events x 2 x (start, end) of two introns that share one end.

    `exon` is the inclusion: the distal exon if the events are `terminal`, else the longer one.
    """
    lengths = introns[:, :, 1] - introns[:, :, 0]
    included, rows = lengths.argmax(axis=1) if terminal else lengths.argmin(axis=1), np.arange(len(introns))
    kind = site_kinds((introns[:, 0, 0] != introns[:, 1, 0]) != is_minus, terminal=terminal)
    return Shape(kind, exon, introns[rows, included][:, None], introns[rows, 1 - included][:, None])


def site_kinds(donors_differ: np.ndarray, *, terminal: bool) -> np.ndarray:
    """Name choices between the ends of one exon, or between `terminal` exons."""
    return np.where(donors_differ, *(("AFE", "ALE") if terminal else ("A5SS", "A3SS"))).astype(object)


def _around(exon: np.ndarray, sites: np.ndarray) -> np.ndarray:
    return np.column_stack([sites[:, 0], exon[:, 0] - 1, exon[:, 1] + 1, sites[:, -1]]).reshape(-1, 2, 2)
