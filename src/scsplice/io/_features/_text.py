"""Open the text files of exon features."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import pyarrow as pa

from scsplice.io._paths import File, existing, reading


@contextmanager
def opened_text(path: File, what: str, remedy: str) -> Iterator[TextIO]:
    """Open UTF-8 text, plain or compressed. Errors raised while it is open name the file and the remedy."""
    with reading(path, what, remedy), io.TextIOWrapper(pa.input_stream(existing(path)), encoding="utf-8-sig") as text:
        yield text
