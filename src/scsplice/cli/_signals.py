"""What happens when the user, or a job scheduler, stops the command."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def on_stop(handler: Any) -> Iterator[None]:
    """Handle the signals that ask us to stop, except a hang-up that `nohup` told us to ignore."""
    heard = [each for each in _STOPS if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, handler) for each in heard}
    try:
        yield
    finally:
        for each, earlier in before.items():
            signal.signal(each, earlier)


def interrupt(number: int, _frame: object) -> None:
    """Unwind as for Ctrl-C, so that unfinished files are removed."""
    raise KeyboardInterrupt(number)
