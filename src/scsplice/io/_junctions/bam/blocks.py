"""Unpack a BAM file. It is a series of small gzip blocks (SAM specification, section 4.1), so threads can share it."""

from collections.abc import Iterator
from pathlib import Path

import deflate

from scsplice._core.parallel import thread_map

_HEADER_SIZE = 18  # Its last two bytes give the block's size, less one.
_BLOCKS_PER_TASK = 96  # 6 MB when unpacked


def unpacked(path: Path, offset: int, *, threads: bool) -> Iterator[bytes]:
    """Yield a file's content in pieces, from a virtual offset such as pysam's `tell` gives."""
    tasks, skip = _packed(path, offset >> 16), offset & 0xFFFF
    for piece in thread_map(_inflate, tasks, f"Reading {path.name}") if threads else map(_inflate, tasks):
        yield piece[skip:]
        skip = 0


def _packed(path: Path, start: int) -> Iterator[list[bytes]]:
    blocks = []
    with path.open("rb", buffering=1 << 18) as file:
        file.seek(start)
        while header := file.read(_HEADER_SIZE):
            rest = int.from_bytes(header[-2:], "little") + 1 - _HEADER_SIZE
            if header[:2] != b"\x1f\x8b" or rest < 0 or len(body := file.read(rest)) < rest:
                raise ValueError("a compressed block is damaged or truncated")
            blocks.append(header + body)
            if len(blocks) == _BLOCKS_PER_TASK:
                yield blocks
                blocks = []
    yield blocks


def _inflate(blocks: list[bytes]) -> bytes:
    try:
        # A block ends with its unpacked size.
        return b"".join([deflate.gzip_decompress(block) for block in blocks if any(block[-4:])])
    except deflate.DeflateError as error:
        raise ValueError("a compressed block is damaged") from error
