"""How we speak to users: the logger, warnings, and the common parts of errors."""

import difflib
import importlib
import logging
import math
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

JUNCTION_SOURCE = "The 'junctions' modality"
_PACKAGE = str(Path(__file__).parents[1])


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)  # Looked up each time, as notebooks and tests replace it


logger = logging.getLogger("scsplice")
logger.setLevel(logging.INFO)
logger.addHandler(_ToStderr())


def warn(message: str) -> None:
    """Warn, pointing at the user's line rather than ours."""
    warnings.warn(message, UserWarning, skip_file_prefixes=(_PACKAGE,))


@contextmanager
def without_repeats(said: set[str]) -> Iterator[None]:
    """Log only the messages that are not among those `said`, and add them."""

    def is_new(record: logging.LogRecord) -> bool:
        was_said = record.getMessage() in said
        said.add(record.getMessage())
        return not was_said

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def some(names: Iterable[object], most: int = 5) -> str:
    """List the first few names."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest if quoted else "none"


def unknown(what: str, name: object, known: Iterable[object]) -> KeyError:
    """Make the error for a name that is not there, suggesting the nearest ones."""
    by_lower_case = {str(option).lower(): str(option) for option in known}
    near = [by_lower_case[match] for match in difflib.get_close_matches(str(name).lower(), by_lower_case)]
    hint = f"Did you mean {some(near)}?" if near else f"Available: {some(by_lower_case.values(), 10)}."
    return KeyError(f"There is no {what} {str(name)!r}. {hint}")


def missing_step(what: str, call: str) -> ValueError:
    """Make the error for data that an earlier step should have written."""
    return ValueError(f"The data have no {what}. Run `{call}` first.")


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among an option's choices."""
    if value not in choices:
        raise ValueError(f"`{option}` must be one of {some(choices, 20)}, not {value!r}.")


def check_range(option: str, value: float | None, low: float = 0, high: float = math.inf) -> None:
    """Refuse a given value that lies outside an option's range."""
    if value is not None and not low <= value <= high:
        allowed = f"be {low:,} or more" if high == math.inf else f"lie between {low:,} and {high:,}"
        raise ValueError(f"`{option}` must {allowed}, not {value}.")


def optional_library(module: str, purpose: str, *, package: str | None = None) -> ModuleType:
    """Import a library that not every user has, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = package or module
        raise ImportError(f"{purpose} needs the library {package}: run `pip install {package}`.") from error
