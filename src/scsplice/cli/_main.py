"""Run a command, and turn whatever stops it into one message."""

import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack

from scsplice._core.container import quiet_mudata
from scsplice._core.messages import logger
from scsplice.cli._arguments import build_parser
from scsplice.cli._demo import demo
from scsplice.cli._run import run
from scsplice.cli._signals import interrupt, on_stop

_EXPECTED = (ValueError, KeyError, OSError, ImportError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``scsplice`` with these arguments, by default the program's own, and return its exit status."""
    options = build_parser().parse_args(argv)
    try:
        with ExitStack() as stack:
            stack.enter_context(on_stop(interrupt))
            stack.enter_context(quiet_mudata())  # Also restores `showwarning` and the filters
            warnings.showwarning = lambda message, *_, **__: logger.warning(f"Warning: {message}")
            for category in (FutureWarning, DeprecationWarning):
                warnings.simplefilter("ignore", category)
            {"run": run, "demo": demo}[options.command](options)
    except KeyboardInterrupt as stop:
        print("scsplice: interrupted. No unfinished result was kept.", file=sys.stderr)
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
    except Exception as error:
        if options.debug:
            raise
        print(f"scsplice: error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Use a larger machine, or fewer cells."
    if not isinstance(error, _EXPECTED):
        first_line = str(error).partition("\n")[0]
        return f"Unexpected {type(error).__name__}: {first_line}. Add --debug to see where, and please report it."
    return str(error.args[0] if isinstance(error, KeyError) and error.args else error)
