"""Sharing a large call among the cores that the process may use.

Threads live for one call, so there is no pool to spin while idle or to be lost in a `fork`.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import current_thread
from typing import TypeVar

import joblib

Part = TypeVar("Part")
Result = TypeVar("Result")

_THREAD_NAME = "sknlp-part"
# Parts of the work hold the interpreter's lock, so more threads than this would only wait for each other.
_MOST_THREADS = 8


def allowed_threads() -> int:
    """The cores that affinity and quotas allow, or `OMP_NUM_THREADS` if that is fewer, as in joblib's workers."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limit = max(int(asked), 1) if asked.isdecimal() else _MOST_THREADS
    return 1 if limit == 1 else min(limit, joblib.cpu_count())


def map_parts(function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """`map(function, parts)` on several threads, which run only a few parts ahead of the reader.

    One part starts no thread. Callers cut their work the same way on every machine, so that results do not
    depend on the number of threads.
    """
    is_shared = len(parts) > 1 and not current_thread().name.startswith(_THREAD_NAME)
    n_threads = min(len(parts), allowed_threads()) if is_shared else 1
    return map(function, parts) if n_threads == 1 else _map_on_threads(function, parts, n_threads)


def for_parts(function: Callable[[Part], None], parts: Sequence[Part]) -> None:
    """Like `map_parts`, for a function that writes its own results."""
    for _ in map_parts(function, parts):
        pass


def _map_on_threads(function: Callable[[Part], Result], parts: Sequence[Part], n_threads: int) -> Iterator[Result]:
    pool = ThreadPoolExecutor(n_threads, _THREAD_NAME)
    started: deque[Future[Result]] = deque()
    try:
        for part in parts:
            started.append(pool.submit(function, part))
            if len(started) > 2 * n_threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
