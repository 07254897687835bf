"""Readers for word-vector files."""

import glob
import gzip
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np

from sknlp.base.files import read_text

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_TEXT_ROW = re.compile(rb"[^\0]*[ \t]\S*\d[ \t]+[-+]?[\d.]+([eE][-+]?\d+)?\s*|\S*[ \t][-+]?\d\.\d+\s*|\s*")
_BOM = b"\xef\xbb\xbf"
_MAX_LINE = 1 << 20

Table = tuple[list[str], np.ndarray]
Stamp = tuple[tuple[str, int, int, int], ...]


def stamp_of(paths: Iterable[Path]) -> Stamp:
    """A value that changes when one of the files does."""
    files = [(str(path), path.stat()) for path in paths if path.is_file()]
    return tuple((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for path, status in files)


def file_stamp(path: str | os.PathLike[str]) -> Stamp:
    """The stamp of a vector file, and of the side files in which gensim keeps large arrays."""
    path = Path(path)
    return stamp_of([path, *sorted(path.parent.glob(f"{glob.escape(path.name)}.*.npy"))])


def _open(path: Path) -> IO[bytes]:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")  # type: ignore[return-value]


@contextmanager
def _unzipped(path: Path) -> Iterator[Path]:
    """gensim misreads a gzipped fastText model."""
    if path.suffix != ".gz":
        yield path
        return
    with TemporaryDirectory() as folder:
        plain = Path(folder) / "model.bin"
        with _open(path) as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield plain


def read_vectors(path: Path, limit: int | None, mmap: bool, encoding: str) -> Table:
    """The words and the matrix of a file in any supported format."""
    with _open(path) as file:
        first, second = file.readline(_MAX_LINE).removeprefix(_BOM), file.readline(_MAX_LINE)
    header = _HEADER.fullmatch(first)
    is_pickle = first[:1] == b"\x80"
    if is_pickle and not {".kv", ".model"} & set(path.suffixes):
        raise ValueError(
            f"{path} is a pickle, and opening one runs code. If you trust it, load it with gensim and pass "
            "the KeyedVectors, or save it under a name that ends in .kv or .model."
        )
    is_binary = header is not None and not _TEXT_ROW.fullmatch(second)
    if not (is_pickle or is_binary or first.startswith(_FASTTEXT_MAGIC)):
        return _read_text(path, limit, encoding, (int(header[1]), int(header[2])) if header else None)

    from gensim.models import KeyedVectors, fasttext
    from gensim.utils import SaveLoad

    try:
        if is_pickle:
            loaded = SaveLoad.load(str(path), mmap="r" if mmap and path.suffix != ".gz" else None)
            vectors = getattr(loaded, "wv", loaded)
        elif is_binary:
            vectors = KeyedVectors.load_word2vec_format(str(path), binary=True, limit=limit, encoding=encoding)
        else:
            with _unzipped(path) as plain:
                vectors = fasttext.load_facebook_vectors(str(plain), encoding=encoding)
        # gensim leaves a None for each repeated key.
        words = [word for word in vectors.index_to_key[:limit] if word is not None]
        matrix = vectors.vectors[: len(words)]
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{path} is damaged or holds no word vectors: {error}") from error
    return words, matrix.copy() if limit and not mmap else matrix


def read_bare_matrix(path: Path, vocabulary: Path, limit: int | None, mmap: bool) -> Table:
    """A matrix without words, as text or `.npy`, and a file that names its rows, one a line."""
    words = re.split(r"\r?\n", read_text(vocabulary).rstrip("\r\n"))[:limit]
    try:
        if path.suffix == ".npy":
            matrix = np.load(path, mmap_mode="r" if mmap else None)[:limit]
        else:
            matrix = np.loadtxt(path, np.float32, ndmin=2, max_rows=limit, encoding="utf-8-sig")
    except ValueError as error:
        raise ValueError(f"{path} is not a matrix of numbers: {error}") from error
    if len(matrix) != len(words):
        raise ValueError(f"{vocabulary} lists {len(words)} words, but {path} has {len(matrix)} rows.")
    return words, matrix


def _lines(file: IO[bytes], path: Path) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), 1):
        if len(line) == _MAX_LINE:
            raise ValueError(f"{path}, line {number}: longer than {_MAX_LINE} bytes; is this a vector file?")
        if line := line.removeprefix(_BOM if number == 1 else b"").rstrip().replace(b"\t", b" "):
            yield number, line


def _count_numbers(line: bytes) -> int:
    fields = line.split(b" ")[1:]
    return next((i for i, field in enumerate(fields[::-1]) if not re.match(rb"[-+]?\.?\d", field)), len(fields))


def _read_text(path: Path, limit: int | None, encoding: str, header: tuple[int, int] | None) -> Table:
    """word2vec text, GloVe and `.vec`. gensim's reader fails on keys that hold spaces."""
    words: list[str] = []
    place = 0

    def numbers(lines: Iterable[tuple[int, bytes]], width: int) -> Iterator[bytes]:
        nonlocal place
        for place, line in lines:  # noqa: B007
            extra = line.count(b" ") - width
            *key, row = line.split(b" ", max(extra, 0) + 1)
            if extra < 0 or (extra and len(key[-1]) > 3 and re.fullmatch(rb"-?\d\.\d+(e-?\d+)?", key[-1])):
                raise ValueError(f"found {width + extra}")
            words.append(b" ".join(key).decode(encoding))
            yield row

    with _open(path) as file:
        lines = islice(_lines(file, path), 1 if header else 0, None)
        first = next(lines, None)
        width = header[1] if header else first and _count_numbers(first[1])
        if not first or not width:
            raise ValueError(f"{path} holds no word vectors: expected lines of a word and its numbers.")
        if not header and re.fullmatch(rb"[-+]?\d*\.\d+(e[-+]?\d+)?", first[1].split()[0]):
            raise ValueError(f"{path} starts with a number, not a word: for a bare matrix, pass vocabulary=.")
        try:
            rows = numbers(islice(chain([first], lines), limit), width)
            matrix = np.loadtxt(rows, np.float32, ndmin=2, comments=None)
        except UnicodeDecodeError as error:
            raise ValueError(f"{path}, line {place}: not {encoding} text; pass encoding=.") from error
        except ValueError as error:
            raise ValueError(f"{path}, line {place}: expected a word and {width} numbers ({error}).") from error
    if header and len(words) < min(header[0], limit or header[0]):
        raise ValueError(f"{path} is cut short: its header promises {header[0]} words, but it has {len(words)}.")
    return words, matrix
