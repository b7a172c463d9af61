"""Settings for a process that is the command's own."""

import gc
import warnings

from scsplice._core.messages import logger


def plain_warnings() -> None:
    """Print a warning without its line of code, and none that is meant for programmers."""
    warnings.showwarning = lambda message, *_, **__: logger.warning(f"Warning: {message}")
    for category in (FutureWarning, DeprecationWarning):
        warnings.simplefilter("ignore", category)


def spare_the_collector() -> None:
    """Keep the garbage collector off what exists by now. Walking the libraries' objects takes a second each time."""
    gc.freeze()
    gc.set_threshold(50_000)
