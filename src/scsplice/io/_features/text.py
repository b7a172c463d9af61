"""Open the text files of exon features."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import pyarrow as pa

from scsplice.io._paths import File, existing, reading
from scsplice.io._tables.text import text_of


@contextmanager
def opened_text(path: File, what: str, remedy: str) -> Iterator[TextIO]:
    """Open text, plain or compressed. Errors raised while it is open name the file and the remedy."""
    with reading(path, what, remedy), io.TextIOWrapper(pa.input_stream(text_of(existing(path))), "utf-8") as text:
        yield text
