"""A stretch of the genome, typed as genome browsers show it."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._events.contigs import standard_contigs

_REGION = re.compile(r"\s*([^\s:]+):\s*(\d[\d,]*)\s*[-\u2013]\s*(\d[\d,]*)(?::([-+.]))?\s*")


class Region(NamedTuple):
    """1-based and closed. The strand ``.`` stands for both."""

    chrom: str
    start: int
    end: int
    strand: str

    def holds(self, spans: pd.DataFrame, *, whole: bool = True) -> np.ndarray:
        """Flag the spans that lie within the region, or else those that reach into it."""
        low, high = (spans[side].to_numpy(float) for side in (("start", "end") if whole else ("end", "start")))
        is_opposite = spans["strand"].isin([{"+": "-", "-": "+"}.get(self.strand, "")]).to_numpy()
        on_contig = standard_contigs(spans["chrom"]) == standard_contigs([self.chrom])[0]
        return on_contig & (low >= self.start) & (high <= self.end) & ~is_opposite


def as_region(text: str) -> Region | None:
    """Read ``chr9:59,670,000-59,680,000``, with or without ``:+``. Anything else is no region."""
    if not (match := _REGION.fullmatch(str(text))):
        return None
    start, end = sorted(int(number.replace(",", "")) for number in match.group(2, 3))
    return Region(match[1], start, end, match[4] or ".")
