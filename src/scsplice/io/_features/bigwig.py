"""Read scores per base from a bigWig file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scsplice._core.messages import optional_library
from scsplice.io._paths import File, existing


@contextmanager
def open_bigwig(path: File) -> Iterator[Any]:
    """Open a bigWig file with pybigtools."""
    pybigtools = optional_library("pybigtools", "Reading a bigWig file takes Python 3.13 or older, and")
    path = existing(path)
    # Given a name, pybigtools would judge the format by the suffix.
    with path.open("rb") as file:
        try:
            with pybigtools.open(file) as track:
                if not track.is_bigwig:
                    raise ValueError(f"{path} is a bigBed file. Give a bigWig file, with a score for each base.")
                yield track
        except (OSError, pybigtools.BBIReadError) as error:
            raise ValueError(f"{path} is cut short, or is no bigWig file ({error}). Download it again.") from error
