"""Notice that the files of a zarr store are lost or changed. zarr itself reads a missing chunk as zeros."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scsplice._core.messages import logger

LISTING = "scsplice-files"  # The root's attribute with each file's size and checksum
METADATA = ("zarr.json", ".zarray", ".zgroup")
_BLOSC_SIZE = slice(12, 16)  # Where a chunk's header says how long it is


class Stamp(NamedTuple):
    """What a file was like when its store was opened. The checksum is known if :func:`write_lazy` wrote it."""

    size: int
    modified: int
    checksum: int | None


class StoreFiles(NamedTuple):
    """Some of the files of an open store, by their paths within it."""

    root: Path
    stamps: dict[str, Stamp]

    def below(self, folder: str) -> StoreFiles:
        """Keep the files of one element."""
        return self._replace(stamps={key: stamp for key, stamp in self.stamps.items() if key.startswith(f"{folder}/")})

    def check(self, keys: Iterable[str]) -> None:
        """Refuse files that are not as they were. One that was not there must still be absent."""
        for key in keys:
            stamp, path = self.stamps.get(key), self.root / key
            try:
                found = path.stat()
            except FileNotFoundError:
                if stamp is None:
                    continue
                if not self.root.exists():
                    raise FileNotFoundError(
                        f"The store {self.root} was deleted or moved while it was open. Put it back, or open it "
                        "again with `sp.io.read_lazy`."
                    ) from None
                raise damaged(self.root, f"{key} is gone") from None
            if stamp is None or stamp.checksum is None:
                is_same = stamp == (found.st_size, found.st_mtime_ns, None)
            else:
                is_same = stamp.checksum == _checksum(path, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            if not is_same:
                raise damaged(self.root, f"{key} is not as it was")


def damaged(root: Path, cause: object) -> ValueError:
    """Make the error for a store that cannot be trusted."""
    return ValueError(
        f"The store {root} is damaged, or was changed: {cause}. If it was written anew, open it again with "
        "`sp.io.read_lazy`. Otherwise copy or write it again."
    )


def listing_of(root: Path) -> str:
    """Return the size and checksum of each file in a new store."""
    found = {key: (stat.st_size, _checksum.__wrapped__(root / key)) for key, stat in _files(root)}
    return json.dumps(found)  # As text, which zarr need not take apart whenever it opens the store


def files_of(root: Path, group: Any) -> StoreFiles:
    """Note the files of a store that is being opened, and refuse it if any is lost or cut short."""
    listed = json.loads(group.attrs.get(LISTING, "{}"))
    stamps = {key: Stamp(stat.st_size, stat.st_mtime_ns, listed.get(key, [None])[-1]) for key, stat in _files(root)}
    for key, (size, _) in listed.items():
        if key not in stamps or stamps[key].size != size:
            raise damaged(root, f"{key} is {'not as it was written' if key in stamps else 'gone'}")
    files = StoreFiles(root, stamps)
    if not listed:
        _check_structure(files, group)
    return files


def chunk_keys(array: Any, spans: Iterable[slice] | None = None) -> list[str]:
    """Return the files that hold a part of an array, or all of it."""
    spans = [slice(0, size) for size in array.shape] if spans is None else spans
    sizes = array.shards or array.chunks
    ranges = [
        range(span.start // max(size, 1), -(-span.stop // max(size, 1)))
        for span, size in zip(spans, sizes, strict=True)
    ]
    return [f"{array.path}/{array.metadata.encode_chunk_key(place)}" for place in product(*ranges)]


def _files(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    def stop(error: OSError) -> None:
        raise error

    for folder, _, names in os.walk(root, onerror=stop, followlinks=True):
        for path in (Path(folder, name) for name in names if Path(folder) != root):
            yield path.relative_to(root).as_posix(), path.stat()


@lru_cache(maxsize=1 << 16)
def _checksum(path: Path, *version: int) -> int:
    """Read each `version` of a file only once."""
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 24):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def _check_structure(files: StoreFiles, group: Any) -> None:
    """Find the losses in a store without a listing. A chunk of zeros is never written, so some stay in doubt."""
    kind = group.attrs.get("encoding-type")
    for folder in sorted(path for path in (files.root / group.path).iterdir() if path.is_dir() and path.name[0] != "."):
        if not any((folder / name).exists() for name in METADATA):
            raise damaged(files.root, f"{folder.relative_to(files.root)} has lost its description")
        member = group[folder.name]
        if not hasattr(member, "shape"):
            _check_structure(files, member)
            continue
        chunks = chunk_keys(member)
        _check_lengths(files, member, [key for key in chunks if key in files.stamps])
        if not (lost := [at for at, key in enumerate(chunks) if key not in files.stamps]):
            continue
        is_sparse = kind in ("csc_matrix", "csr_matrix")
        if folder.name == group.attrs.get("_index") or (is_sparse and not _may_be_zeros(group, folder.name, lost)):
            raise damaged(files.root, f"{chunks[lost[0]]} is gone")
        is_table = member.ndim == 2 and member.dtype.kind == "f"
        if is_table or (folder.name == "codes" and len(lost) == len(chunks) and group["categories"].shape[0] > 1):
            logger.warning(
                f"{files.root} has no file {chunks[lost[0]]}, so those values are read as 0. If they were not all 0, "
                "the store is damaged: copy or write it again."
            )


def _may_be_zeros(matrix: Any, name: str, chunks: list[int]) -> bool:
    """Tell whether a sparse matrix makes sense with zeros in some chunks of one of its arrays."""
    indptr, n_entries = matrix["indptr"][:], matrix["data"].shape[0]
    if name == "data" or indptr[-1] != n_entries or (np.diff(indptr) < 0).any():
        return False
    size = (matrix[name].shards or matrix[name].chunks)[0]
    if name == "indptr":  # Empty columns come first, and the next is no longer than a column can be.
        return bool(
            np.diff(indptr).max(initial=0) <= matrix.attrs["shape"][matrix.attrs["encoding-type"] == "csr_matrix"]
        )
    # Only one entry of each column can be in the first row.
    return all(np.isin(np.arange(at * size, min((at + 1) * size, n_entries)), indptr).all() for at in chunks)


def _check_lengths(files: StoreFiles, array: Any, keys: list[str]) -> None:
    """Refuse chunks that are cut short. Blosc, unlike other codecs, would read past their end."""
    if array.shards or "blosc" not in str(array.compressors).lower():
        return
    for key in keys:
        with (files.root / key).open("rb") as file:
            if int.from_bytes(file.read(16)[_BLOSC_SIZE], "little") != files.stamps[key].size or not file.tell():
                raise damaged(files.root, f"{key} is cut short")
