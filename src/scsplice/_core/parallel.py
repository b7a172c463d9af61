"""Run independent tasks on threads, with a progress bar when they take long."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from operator import length_hint

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from scsplice._core.settings import settings

_native_threads = cache(ThreadpoolController)


@cache
def _keep_blocks_on_the_heap() -> None:
    """Free one large array. glibc then stops handing each block's memory back, only to fault it in again."""
    np.empty(31 << 20, np.uint8)  # It adapts to sizes below 32 MiB: see M_MMAP_THRESHOLD in mallopt(3).


def progress(total: int, description: str) -> tqdm:
    """Make a progress bar that stays hidden for the first two seconds, and out of a redirected log."""
    return tqdm(total=total, desc=description, delay=2, leave=False, disable=not (settings.progress and _is_watched()))


def _is_watched() -> bool:
    """Tell whether messages go to a terminal or a notebook."""
    return sys.stderr is not None and (sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"))


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Fetch the next item, such as a parsed batch of rows, while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def thread_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], description: str
) -> Iterator[Result]:
    """Yield `work(item)` in order, holding only a few items and results at a time."""
    if settings.n_jobs < 1:
        raise ValueError(f"`sp.settings.n_jobs` must be at least 1, not {settings.n_jobs}.")
    _keep_blocks_on_the_heap()
    running: deque[Future[Result]] = deque()
    with (
        _native_threads().limit(limits=1, user_api="blas"),  # BLAS would start threads within each of ours.
        ThreadPoolExecutor(settings.n_jobs) as pool,
        progress(length_hint(items), description) as bar,
    ):
        submitted = (pool.submit(work, item) for item in items)
        running.extend(islice(submitted, 2 * settings.n_jobs))
        while running:
            running.extend(islice(submitted, 1))
            yield running.popleft().result()
            bar.update()
