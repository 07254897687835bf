"""Sharing a large call among the cores that the process may use.

Threads live for one call, so there is no pool to spin while idle or to be lost in a `fork`.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import lru_cache

import joblib

_is_in_part = ContextVar("is_in_part", default=False)
_AHEAD = 3
# Parts of the work hold the interpreter's lock, so more threads than this would only wait for each other.
_MOST_THREADS = 8


def allowed_threads() -> int:
    """The cores that affinity and quotas allow, or `OMP_NUM_THREADS` if that is fewer, as in joblib's workers."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limit = max(int(asked), 1) if asked.isdecimal() else _MOST_THREADS
    affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min(limit, _count_cores(frozenset(affinity)))


@lru_cache(maxsize=1)
def _count_cores(affinity: frozenset[int]) -> int:
    """Reading the quotas takes as long as classifying fifty texts, so it is done anew only if the affinity changes."""
    return joblib.cpu_count()


def map_parts[Part, Result](function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """`map(function, parts)` on several threads, which run only a few parts ahead of the reader.

    One part starts no thread. Callers cut their work the same way on every machine, so that results do not
    depend on the number of threads.
    """
    is_shared = len(parts) > 1 and not _is_in_part.get()
    n_threads = min(len(parts), allowed_threads()) if is_shared else 1
    return map(function, parts) if n_threads == 1 else _on_threads(function, parts, n_threads)


def for_parts[Part](function: Callable[[Part], None], parts: Sequence[Part]) -> None:
    """Like `map_parts`, for a function that writes its own results."""
    for _ in map_parts(function, parts):
        pass


def _on_threads[Part, Result](
    function: Callable[[Part], Result], parts: Sequence[Part], n_threads: int
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(n_threads, "sknlp", initializer=_is_in_part.set, initargs=(True,))
    ahead: deque[Future[Result]] = deque()
    try:
        for part in parts:
            ahead.append(pool.submit(function, part))
            if len(ahead) > _AHEAD * n_threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
