"""Read scores per base from a bigWig file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from scsplice._core.messages import optional_library
from scsplice.io._paths import File, existing

_HEADER_BYTES = 304  # With room for ten zoom levels. pyBigWig crashes on a file that ends within them.


@contextmanager
def open_bigwig(path: File) -> Iterator[Any]:
    """Open a bigWig file with pyBigWig."""
    library = optional_library("pyBigWig", "Reading a bigWig file")
    path = existing(path)
    damaged = ValueError(f"{path} is cut short, or is no bigWig file. Download it again.")
    if path.stat().st_size < _HEADER_BYTES:
        raise damaged
    try:
        with library.open(str(path)) as track:
            if not track.isBigWig():
                raise ValueError(f"{path} is a bigBed file. Give a bigWig file, with a score for each base.")
            yield track
    except RuntimeError as error:
        raise damaged from error


def scores_of(track: Any, contig: str, start: int, stop: int) -> np.ndarray:
    """Return the scores of a half-open span, with NaN where there is none and beyond the contig's ends."""
    scores = np.full(stop - start, np.nan)
    first, last = max(start, 0), min(stop, track.chroms(contig))
    scores[first - start : last - start] = track.values(contig, first, last, numpy=True)
    return scores
