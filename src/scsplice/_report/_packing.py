"""Pack what the page's script reads, within the size of the page."""

import base64
import gzip
import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from scsplice.io._tables.write import write_table

_SHORTEST_ROW = 25  # Packed characters, by which a table that cannot fit is cut before it is written


class Download(NamedTuple):
    """A table's best `n_kept` rows, as `sp.io.write_table` writes them."""

    name: str
    n_kept: int
    n_rows: int
    packed: str


def packed_json(content: Any) -> str:
    """Return JSON, compressed and in base64."""
    return _packed(json.dumps(content, separators=(",", ":"), allow_nan=False).encode())


def within_room(pack: Callable[[int], str], n_items: int, room: int) -> tuple[str, int]:
    """Pack as many of the first items as fit in `room` characters. Return that number too."""
    while len(packed := pack(n_items)) > room and n_items:
        n_items = int(0.95 * n_items * room / len(packed))
    return packed, n_items


def downloads(tables: dict[str, pd.DataFrame], room: int) -> dict[str, Download]:
    """Share the room equally. What a small table leaves goes to the larger ones."""
    found: dict[str, Download] = {}
    with TemporaryDirectory() as folder:
        for name, table in sorted(tables.items(), key=lambda item: item[1].size):

            def pack(n_rows: int, table: pd.DataFrame = table) -> str:
                write_table(table.head(n_rows), path := Path(folder, "table.tsv"))
                return _packed(path.read_bytes())

            share = room // (len(tables) - len(found))
            packed, n_kept = within_room(pack, min(len(table), share // _SHORTEST_ROW), share)
            found[name], room = Download(name, n_kept, len(table), packed), room - len(packed)
    return found


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 5, mtime=0)).decode()
