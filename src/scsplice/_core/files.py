"""Write a file or folder whole, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def check_folder_of(path: Path) -> None:
    """Refuse a path in a folder that does not exist."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder of {path} does not exist. Make it first.")


def hidden_folder(parent: Path) -> TemporaryDirectory[str]:
    """Make a temporary folder on the same disk as `parent`, where a rename is atomic."""
    return TemporaryDirectory(dir=parent, prefix=".scsplice-")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if all went well."""
    check_folder_of(path)
    with hidden_folder(path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)
