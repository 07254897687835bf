"""Read text in the encodings that people save it in, and replace files atomically."""

import codecs
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import islice
from pathlib import Path

StrPath = str | os.PathLike[str]

# What chardet may answer, and how each is decoded. Its Big5 is Hong Kong's, whose punctuation Windows does not write.
# Japanese and Korean are listed only so that they do not pass for Chinese.
_CODECS = {name: name for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")}
_CODECS |= {"big5hkscs": "cp950", "euc_jis_2004": "utf-8", "cp949": "utf-8"}
_NOT_ASCII = re.compile(rb"[\x80-\xff](?:[\0-\x7f]{0,8}[\x80-\xff]){0,256}[\0-\x7f]{0,4}")
_SAMPLE_BYTES, _LEAST_CONFIDENCE = 256, 0.02
_CHUNK_BYTES = 1 << 18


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
            encoding = _detect_encoding(chunk)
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


def encoding_of(stream: BufferedIOBase) -> str:
    """What `decode_chunks` would detect in a seekable stream, which is left where it was."""
    start, chunks = stream.tell(), iter(lambda: stream.read(_CHUNK_BYTES), b"")
    telling = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), None)
    encoding = "utf-8" if telling is None else _detect_encoding(telling + stream.read(_CHUNK_BYTES))
    stream.seek(start)
    return encoding


def _make_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # Unlike the look-up below, this refuses codecs such as "hex".
        return codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is unknown; try 'utf-8', 'gb18030' or 'big5'.") from None


def _with_lead_in(run: re.Match[bytes]) -> bytes:
    """The run, and a few ASCII bytes before it. An expression that began with those would search many times slower."""
    return re.split(rb"[\x80-\xff]", run.string[max(run.start() - 4, 0) : run.start()])[-1] + run[0]


def _detect_encoding(chunk: bytes) -> str:
    """chardet's answer or, without a sure one, UTF-8: the first line that is not then raises the error that asks."""
    import chardet

    # Plain ASCII would drown out the bytes in question. Zeros mean UTF-16.
    runs = islice(_NOT_ASCII.finditer(chunk), _SAMPLE_BYTES)
    sample = chunk if b"\0" in chunk else b"".join(_with_lead_in(run) for run in runs)
    found = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=_CODECS, compat_names=False, no_match_encoding=None
    )
    return _CODECS.get(found["encoding"] or "", "utf-8") if found["confidence"] >= _LEAST_CONFIDENCE else "utf-8"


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
    try:
        temporary.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        yield temporary, target
    finally:
        temporary.unlink(missing_ok=True)
