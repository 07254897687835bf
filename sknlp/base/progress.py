"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

Advance = Callable[[float], None]

# Unless it was asked for, progress shows only for work that has taken this long.
_SECONDS_BEFORE_SHOWING = 2.0
_SECONDS_BETWEEN_LINES = 30.0
_is_showing = ContextVar("is_showing", default=False)


@contextmanager
def progress(description: str, total: float, show: bool | None = None) -> Iterator[Advance]:
    """Yield a function that takes each amount of `total` as it gets done.

    By default, progress shows at a terminal once the work proves long. A terminal gets a bar with the time left.
    A redirected stream gets a plain line now and then, and only if `show` is true. Work inside other work that
    reports its progress, or declines to, shows none.
    """
    at_terminal = sys.stderr is not None and sys.stderr.isatty()
    if _is_showing.get():
        display = _nothing()
    elif at_terminal and show is not False:
        display = _bar(description, total, 0 if show else _SECONDS_BEFORE_SHOWING)
    else:
        display = _lines(description, total) if show else _nothing()
    outer = _is_showing.set(True)
    try:
        with display as advance:
            yield advance
    finally:
        _is_showing.reset(outer)


@contextmanager
def _nothing() -> Iterator[Advance]:
    yield lambda amount: None


@contextmanager
def _bar(description: str, total: float, delay: float) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False, refresh_per_second=4)
    task, shown_from = bar.add_task(description, total=total), time.monotonic() + delay

    def advance(amount: float) -> None:
        bar.advance(task, amount)
        if time.monotonic() >= shown_from:
            bar.start()

    try:
        advance(0)
        yield advance
        # Training may stop early.
        bar.update(task, completed=total)
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def _lines(description: str, total: float) -> Iterator[Advance]:
    started = last_line = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done, now = done + amount, time.monotonic()
        if done and now - last_line >= _SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round((now - started) * max(total - done, 0) / done))
            print(f"{description}: {done / total:.0%}, {left} left", file=sys.stderr, flush=True)
            last_line = now

    yield advance
    print(f"{description}: 100% in {time.monotonic() - started:.1f} s", file=sys.stderr, flush=True)
