"""Find the files that a reader was pointed to, name their cells, and say which file is at fault."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from scsplice._core.messages import logger, some

type File = str | os.PathLike[str]
type Files = File | Iterable[File] | Mapping[str, File]

COMPRESSED = r"(\.(gz|bz2|zst))?$"
MAX_FILES = 1_000_000
# STAR's first pass leaves a second SJ.out.tab for the same cell.
_NOT_RESULTS = re.compile(r"^\.|^__MACOSX$|^lost\+found$|_STAR(pass1|tmp|genome)$")


def existing(path: File) -> Path:
    """Return a path that exists."""
    found = Path(path).expanduser()
    try:
        found.stat()  # Unlike `exists`, this tells a missing file from one that may not be read.
    except FileNotFoundError, NotADirectoryError:
        cause = "is a link to a file that is gone" if found.is_symlink() else "does not exist"
        raise FileNotFoundError(f"{found} {cause}. Check the path.") from None
    except PermissionError as error:
        raise _unreadable(error) from error
    return found


def _unreadable(error: OSError) -> OSError:
    return type(error)(f"{error.filename} cannot be read: {error.strerror}. Get access to it, or give only the others.")


def _stop(error: OSError) -> None:
    raise _unreadable(error) from error


def walk(folder: Path) -> Iterator[Path]:
    """Yield the files and folders below a folder, following links, without hidden ones."""
    seen = set()
    for root, folders, files in os.walk(folder, onerror=_stop, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _NOT_RESULTS.search(name))
        # A link that leads nowhere is listed as a file, though it may have stood for a folder of cells.
        for link in (Path(root, name) for name in files if "." not in name):
            if not os.path.exists(link):  # noqa: PTH110, as `Path.exists` may raise
                logger.warning(f"{link} is a link to something that is gone or out of reach, and is left out.")
        yield from (Path(root, name) for name in (*folders, *files) if not name.startswith("."))


def find_files(path: Files, endings: Sequence[str], what: str) -> dict[str, Path]:
    """Return files by the name of their cell. A folder gives those with the first of `endings` that it has."""
    if isinstance(path, Mapping):
        files = [existing(file) for file in path.values()]
    else:
        given = map(existing, [path] if isinstance(path, str | os.PathLike) else path)
        files = [file for each in given for file in (_in_folder(each, endings, what) if each.is_dir() else [each])]
    if not 0 < len(files) <= MAX_FILES:
        raise ValueError(f"{len(files):,} {what} were given. Give between 1 and {MAX_FILES:,}.")
    names = list(map(str, path)) if isinstance(path, Mapping) else names_of(files, "|".join(endings))
    return dict(zip(names, files, strict=True))


def _in_folder(folder: Path, endings: Sequence[str], what: str) -> list[Path]:
    paths = sorted(walk(folder))
    for ending in endings:
        pattern = re.compile(f"({ending}){COMPRESSED}")
        if files := [existing(path) for path in paths if pattern.search(path.name) and not path.is_dir()]:
            return files
    raise FileNotFoundError(
        f"{folder} holds no {what}; it has {some((path.name for path in paths), 3)}. Give their folder, or a list."
    )


def names_of(files: Sequence[Path], ending: str) -> list[str]:
    """Name files by what precedes their ending or, where that does not tell them apart, by their folders."""
    known, other = re.compile(rf"[._-]*({ending}){COMPRESSED}"), re.compile(rf"\.\w+?{COMPRESSED}")
    prefixes = [(known if known.search(file.name) else other).sub("", file.name) for file in files]
    folders = [Path(os.path.normpath(file.absolute())).parent.parts for file in files]
    names = [prefix or parts[-1] for prefix, parts in zip(prefixes, folders, strict=True)]
    if len(set(names)) == 1 < len(names):
        for level in zip(*map(reversed, folders), strict=False):
            if len(set(level)) == len(files):
                return list(level)
    if (repeated := pd.Index(names).duplicated(keep=False)).any():
        name = names[repeated.argmax()]
        raise ValueError(
            f"The files {some(file for file, own in zip(files, names, strict=True) if own == name)} give the "
            f"duplicate name {name!r}. Leave one out, or pass a dict from each name to its file."
        )
    return names


@contextmanager
def reading(path: File, what: str, remedy: str = "Give the file as its tool wrote it.") -> Iterator[None]:
    """Name the file in any error that reading it raises."""
    try:
        yield
    except FileNotFoundError, PermissionError:
        raise
    except (ValueError, OverflowError, OSError, EOFError, zlib.error) as error:
        cause = "".join(filter(str.isprintable, str(error).replace("\t", " ")))[:300].rstrip(".")
        # Only the library can tell that a file is cut short. Any other may be a sound file of another kind.
        if isinstance(error, EOFError) or (isinstance(error, OSError) and "truncated" in cause.lower()):
            raise ValueError(f"{path} is truncated or damaged: {cause}. Copy or make it again.") from error
        raise ValueError(f"{path} cannot be read as {what}: {cause}. {remedy}") from error
