"""Reading a vector file that may be compressed."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

_SIGNS = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh\d1AY&SY", ".xz": rb"\xfd7zXZ", ".zip": rb"PK\x03\x04"}


def compression(path: Path) -> str | None:
    """The usual suffix of the way that the file is compressed, whatever its name."""
    with path.open("rb") as file:
        opening = file.read(16)
    return next((suffix for suffix, sign in _SIGNS.items() if re.match(sign, opening)), None)


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files of its own.
        names = [name for name in archive.namelist() if name[-1] != "/" and PurePosixPath(name).name[0] != "."]
        if len(names) != 1:
            raise ValueError(f"{path} is a zip archive of {len(names)} files {names[:6]}: unpack the one to load.")
        return archive.open(names[0])


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    kind = compression(path)
    if kind is None:
        with path.open("rb") as file:
            yield file
        return
    opener: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}[kind]
    try:
        with opener(path) as file:
            yield file
    except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is a {kind} file that cannot be unpacked: {error}") from error


@contextmanager
def unpacked_path(path: Path, keeps: tuple[str, ...] = ()) -> Iterator[Path]:
    """A temporary plain copy of a compressed file, for a reader that needs a name and unpacks only `keeps`."""
    kind = compression(path)
    # Such a reader goes by the name, which a browser leaves as it is when it unpacks a download.
    if kind == (path.suffix if path.suffix in _SIGNS else None) and kind in (None, *keeps):
        yield path
        return
    with TemporaryDirectory() as folder:
        plain = Path(folder) / "vectors"
        with open_unpacked(path) as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield plain
