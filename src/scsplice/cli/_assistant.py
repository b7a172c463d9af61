"""A second process for the work that threads cannot share: compiling kernels, and rendering figures."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context, parent_process
from threading import Thread
from typing import Any

from scsplice.cli._compile import compile_tests
from scsplice.cli._process import plain_warnings, spare_the_collector
from scsplice.cli._signals import on_stop

type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


@contextmanager
def assistant() -> Iterator[Mapper]:
    """Yield a `map` that works in the second process while the caller goes on."""
    # The process inherits deafness to signals, so that Ctrl-C gets one answer.
    with on_stop(signal.SIG_IGN):
        pool = ProcessPoolExecutor(1, get_context("spawn"), _prepare)
        pool.submit(compile_tests)
    try:
        yield pool.map
    finally:
        pool.kill_workers()


def _prepare() -> None:
    Thread(target=_end_with_the_command, daemon=True).start()
    spare_the_collector()
    plain_warnings()


def _end_with_the_command() -> None:
    parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
