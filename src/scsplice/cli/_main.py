"""Run a command, and turn whatever stops it into one message."""

import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack

from scsplice._core.container import quiet_mudata
from scsplice._core.settings import settings
from scsplice.cli._arguments import build_parser
from scsplice.cli._assistant import assistant
from scsplice.cli._demo import demo
from scsplice.cli._process import plain_warnings, spare_the_collector
from scsplice.cli._run import run
from scsplice.cli._signals import interrupt, on_stop

_EXPECTED = (ValueError, KeyError, OSError, ImportError)


def start() -> int:
    """Run ``scsplice`` as a program, which has its process to itself and may start another."""
    spare_the_collector()
    status = main(assisted=settings.n_jobs > 1)
    spare_the_collector()  # Python collects once more as it exits.
    return status


def main(argv: Sequence[str] | None = None, *, assisted: bool = False) -> int:
    """Run ``scsplice`` with these arguments, by default the program's own, and return its exit status."""
    options = build_parser().parse_args(argv)
    try:
        with ExitStack() as stack:
            stack.enter_context(on_stop(interrupt))
            stack.enter_context(quiet_mudata())  # Also restores `showwarning` and the filters
            plain_warnings()
            mapper = stack.enter_context(assistant()) if assisted else map
            {"run": run, "demo": demo}[options.command](options, mapper)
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
