"""Noticing that files have changed."""

import glob
import hashlib
import os
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np


class _FileStamp(NamedTuple):
    path: str
    inode: int
    size: int
    times: tuple[int, int]


Stamp = tuple[_FileStamp, ...]


def stamp_of(paths: Iterable[Path]) -> Stamp:
    """A value that is quick to get, and changes when one of the files is written to, touched or replaced."""
    files = [(str(path), path.stat()) for path in paths if path.is_file()]
    return tuple(_FileStamp(path, s.st_ino, s.st_size, (s.st_mtime_ns, s.st_ctime_ns)) for path, s in files)


def file_stamp(path: str | os.PathLike[str]) -> Stamp:
    """The stamp of a vector file, and of the side files in which gensim keeps large arrays."""
    path = Path(path)
    return stamp_of([path, *sorted(path.parent.glob(f"{glob.escape(path.name)}.*.npy"))])


@lru_cache(maxsize=16)
def fingerprint(stamp: Stamp) -> str | None:
    """A digest of the contents of the stamped files, which copying or touching them leaves as it is."""
    digest = hashlib.sha256()
    for stamped in stamp:
        with Path(stamped.path).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest() if stamp else None


class MappedFile:
    """Watches the file behind a matrix that is mapped into memory, and so changes with it."""

    def __init__(self, path: Path, matrix: np.ndarray) -> None:
        self._path, self._matrix = path, matrix
        (self._stamp,), self._checksum = stamp_of([path]), zlib.crc32(matrix.data)

    def check(self) -> None:
        # A file that was deleted or replaced lives on for as long as it is mapped.
        for now in stamp_of([self._path]):
            if now != self._stamp and now.inode == self._stamp.inode:
                # Reading past the end of a shortened file would kill the process.
                if now.size < self._stamp.size or zlib.crc32(self._matrix.data) != self._checksum:
                    raise ValueError(f"{self._path} has changed since it was loaded with mmap=True: load it again.")
                self._stamp = now
