"""Tables that are the same in every process and slow to build. `warm_up` keeps them beside the compiled kernels."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path

import numpy as np

from sknlp.base.files import replacing
from sknlp.base.kernel import cache_folders, source_stamp

Build = Callable[[], np.ndarray]
# The tables that this process has had to build: the files that may hold each, its stamp and itself.
_unsaved: list[tuple[list[Path], str, np.ndarray]] = []


def stored(stamp_of_inputs: Callable[[], str]) -> Callable[[Build], Build]:
    """Like `functools.cache`, but read the table from disk if it was kept for the same inputs and source file."""

    def decorate(build: Build) -> Build:
        @cache
        @wraps(build)
        def table() -> np.ndarray:
            source = build.__code__.co_filename
            paths = [folder / f"{Path(source).stem}.{build.__name__}.npz" for folder in cache_folders(source)]
            stamp = f"{source_stamp(source)} {stamp_of_inputs()}"
            for path in paths:
                # The archive's checksums show damage, and numpy refuses pickles.
                with suppress(Exception), path.open("rb") as file, np.load(file) as archive:
                    if archive["stamp"].item() == stamp:
                        return archive["table"]
            _unsaved.append((paths, stamp, built := build()))
            return built

        return table

    return decorate


def save_tables() -> None:
    """Keep the tables built so far, each in the first of its folders that allows it."""
    for paths, stamp, table in _unsaved:
        for path in paths:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as temporary:
                    np.savez(temporary, stamp=stamp, table=table)
                break
    _unsaved.clear()
