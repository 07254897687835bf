"""Read text in the encodings that people save it in, and replace files atomically."""

import codecs
import os
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import islice
from pathlib import Path

StrPath = str | os.PathLike[str]

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp1252")
# Japanese and Korean would pass for Chinese if chardet could not name them.
_LOOKALIKES = ("euc_jis_2004", "cp949")
_SAMPLE_BYTES = 256
# The sample keeps this much ASCII on each side of a stretch of other bytes.
_CONTEXT_BYTES = 4
_NON_ASCII_STRETCH = re.compile(
    rb"[\x80-\xff](?:[\x00-\x7f]{0,%d}[\x80-\xff]){0,%d}" % (2 * _CONTEXT_BYTES, _SAMPLE_BYTES)
)
_LEAST_CONFIDENCE = 0.02
_CHUNK_BYTES = 1 << 18
_FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# The temporary files being written, each with the id of the process that writes it.
_TEMPORARIES: dict[Path, int] = {}


def read_text(path: StrPath, encoding: str | None = None) -> str:
    """Read a text file, without its byte-order mark and with its newlines untouched.

    Parameters
    ----------
    path : str or path-like
        The file.
    encoding : str, optional
        By default it is detected among UTF-8, UTF-16, GBK, Big5 and cp1252, and asked for if that is in doubt.

    Returns
    -------
    str
        The whole text.
    """
    with Path(path).open("rb") as stream:
        return "".join(decode_chunks(stream, str(path), encoding))


def decode_chunks(stream: BufferedIOBase, name: str, encoding: str | None = None) -> Iterator[str]:
    """Yield the text of a binary stream as it arrives. Errors call the stream `name`."""
    decoder = None if encoding is None else _make_decoder(encoding)
    line_number, at_start = 1, True
    while True:
        chunk = stream.read1(_CHUNK_BYTES)
        # ASCII says nothing about the encoding, so detection waits for the first other byte.
        if decoder is None and (not chunk.isascii() or b"\0" in chunk):
            if stream.seekable():
                chunk += stream.read(_CHUNK_BYTES)
            elif not chunk.endswith((b"\n", b"\n\0")):
                chunk += stream.readline(_CHUNK_BYTES)
            # Without an answer, the first line that is not UTF-8 raises the error that asks.
            encoding = _detect_encoding(chunk) or "utf-8"
            decoder = _make_decoder(encoding)
        try:
            text = chunk.decode("ascii") if decoder is None else decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line_number += error.object[: error.start].decode(error.encoding, "replace").count("\n")
            raise ValueError(
                f"{name}, line {line_number}: not valid {encoding} text. "
                "Save the file as UTF-8, or name its encoding with encoding=."
            ) from None
        if text:
            yield text.removeprefix("\ufeff") if at_start else text
            line_number, at_start = line_number + text.count("\n"), False
        if not chunk:
            return


def _make_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # Unlike the look-up below, this refuses codecs such as "hex".
        return codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is unknown; try 'utf-8', 'gb18030' or 'big5'.") from None


def _detect_encoding(chunk: bytes) -> str | None:
    """Give chardet's answer, or None if it is unsure."""
    import chardet

    # chardet scores all that it is shown, and plain ASCII would drown out the bytes in question. Zeros mean UTF-16.
    stretches = islice(_NON_ASCII_STRETCH.finditer(chunk), _SAMPLE_BYTES // _CONTEXT_BYTES)
    telling = (chunk[max(0, found.start() - _CONTEXT_BYTES) : found.end() + _CONTEXT_BYTES] for found in stretches)
    sample = chunk if b"\0" in chunk else b"".join(telling)
    detected = chardet.detect(
        sample,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_ENCODINGS + _LOOKALIKES,
        compat_names=False,
        no_match_encoding=None,
    )
    if detected["confidence"] < _LEAST_CONFIDENCE or detected["encoding"] in _LOOKALIKES:
        return None
    # chardet names the Hong Kong variant of Big5, whose punctuation differs from what Windows writes.
    return "cp950" if detected["encoding"] == "big5hkscs" else detected["encoding"]


def check_writable(path: StrPath) -> None:
    """Raise now the `OSError` that `replacing(path)` would raise after the work is done. Nothing is changed."""
    if not _is_device(path):
        with _temporary_beside(path):
            pass


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield an empty temporary file that takes the place of `path` if the block succeeds.

    Otherwise the temporary file is removed and an older file stays intact. An older file's permissions are
    kept, and a symbolic link is written through. A device or pipe is yielded as it is.

    Parameters
    ----------
    path : str or path-like
        The file to write. Its folder must exist.

    Yields
    ------
    pathlib.Path
        The file to fill.
    """
    if _is_device(path):
        yield Path(path)
        return
    with _temporary_beside(path) as (temporary, target):
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


def _is_device(path: StrPath) -> bool:
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file.")
    return Path(path).exists() and not Path(path).is_file()


@contextmanager
def _temporary_beside(path: StrPath) -> Iterator[tuple[Path, Path]]:
    """Yield a new file that does not outlive the block, and the real file that `path` stands for."""
    target = Path(os.path.realpath(path))
    # Some writers, such as joblib and numpy, choose a format by the suffix.
    temporary = target.with_name(f".partial-{secrets.token_hex(8)}{target.suffix}")
    with _removing_on_termination(temporary):
        try:
            temporary.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        try:
            yield temporary, target
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def _removing_on_termination(path: Path) -> Iterator[None]:
    """Remove a file if a signal is about to end the process, which runs no ``finally`` block.

    The process still dies by that signal. A handler of the program's own is left alone, and Python lets only the
    main thread set one.
    """

    def remove_and_die(number: int, _: object) -> None:
        for temporary, owner in list(_TEMPORARIES.items()):
            # A forked worker inherits this handler, and must leave its parent's files alone.
            if owner == os.getpid():
                temporary.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _FATAL_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    _TEMPORARIES[path] = os.getpid()
    for number in taken:
        signal.signal(number, remove_and_die)
    try:
        yield
    finally:
        del _TEMPORARIES[path]
        for number in taken:
            if signal.getsignal(number) is remove_and_die:
                signal.signal(number, signal.SIG_DFL)
