"""The output folder. A result appears in it whole or not at all, and nothing in it is ever deleted."""

import json
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from scsplice._core.files import hidden_folder
from scsplice._core.messages import logger
from scsplice.cli._signals import on_stop

MANIFEST = "scsplice-run.json"
DATA, REPORT, TABLES, FIGURES = "results.h5mu", "report.html", "tables", "figures"
_EARLIER = "earlier"


@contextmanager
def staged(out: Path, inputs: Iterable[Path], about: Mapping[str, Any]) -> Iterator[Path]:
    """Yield a hidden folder to write in, and move its files into `out` if all went well.

    The manifest gets `about`, as it is by then, and the list of files by which a later run knows this result.
    """
    out = out.resolve()
    home = next(folder for folder in (out, *out.parents) if folder.exists())
    if not home.is_dir():
        raise NotADirectoryError(f"{str(home)!r} is a file. Give a folder to --out.")
    _check_inputs(out, inputs)
    _check_free(out, [Path(name) for name in (DATA, REPORT)])
    with ExitStack() as cleanup:
        try:
            staging = Path(cleanup.enter_context(hidden_folder(home))) / "result"
        except OSError as error:
            raise OSError(f"Cannot write in {str(home)!r}: {error.strerror}. Choose another --out.") from error
        staging.mkdir()
        yield staging
        files = sorted(path.relative_to(staging) for path in staging.rglob("*") if path.is_file())
        manifest = {**about, "files": [file.as_posix() for file in files]}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=2, default=str) + "\n", encoding="utf-8")
        with on_stop(signal.SIG_IGN):
            _publish(staging, out, [*files, Path(MANIFEST)])


def _earlier_files(out: Path) -> list[Path]:
    """Return the files in `out` that an earlier run wrote."""
    if not (out / MANIFEST).exists():
        return []
    try:
        listed = [Path(name) for name in json.loads((out / MANIFEST).read_text(encoding="utf-8"))["files"]]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{str(out / MANIFEST)!r} is damaged. Choose another --out.") from error
    inside = [file for file in listed if not file.anchor and ".." not in file.parts]
    return [file for file in (*inside, Path(MANIFEST)) if (out / file).is_file()]


def _check_inputs(out: Path, inputs: Iterable[Path]) -> None:
    earlier = [(out / file).resolve() for file in _earlier_files(out)]
    taken = {place for file in earlier for place in (file, *file.parents) if out in place.parents}
    for path in inputs:
        if path.resolve() in taken:
            raise ValueError(f"The input {str(path)!r} is part of the result in {str(out)!r}. Choose another --out.")


def _check_free(out: Path, files: list[Path]) -> None:
    earlier = set(_earlier_files(out))
    for file in files:
        if file not in earlier and ((out / file).exists() or (out / file).is_symlink()):
            raise FileExistsError(f"{str(out / file)!r} is in the way, and no run wrote it. Choose another --out.")


def _publish(staging: Path, out: Path, files: list[Path]) -> None:
    if not out.exists():
        out.parent.mkdir(parents=True, exist_ok=True)
        staging.rename(out)
        return
    _check_free(out, files)
    earlier = _earlier_files(out)
    archive = next(folder for number in count(1) if not (folder := out / _EARLIER / str(number)).exists())
    moves = [(out / file, archive / file) for file in earlier] + [(staging / file, out / file) for file in files]
    with ExitStack() as undo:
        for source, target in moves:
            for folder in reversed(target.parents):
                if not folder.is_dir():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()
    for folder in sorted({folder for file in earlier for folder in file.parents[:-1]}, reverse=True):
        with suppress(OSError):  # It holds new files, or the user's.
            (out / folder).rmdir()
    if earlier:
        logger.info(f"The earlier result is now in {archive}.")
