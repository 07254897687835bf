"""Readers for word-vector files, which may be compressed."""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import IO, Any

import numpy as np

from sknlp.base.files import read_text

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
# Before it had that mark, fastText began with small 32-bit settings: size, window, epochs, three more, loss and model.
_OLD_FASTTEXT = re.compile(rb"(?!\0\0)(..\0\0){3}.{12}([\1-\4]\0\0\0){2}", re.DOTALL)
# The size of a vector, the number of subword rows, and the numbers of words and of labels.
_FASTTEXT_COUNTS = struct.Struct("<i28xi24xii")
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_TEXT_ROW = re.compile(rb"[^\0]*[ \t]\S*\d[ \t]+[-+]?[\d.]+([eE][-+]?\d+)?\s*|\S*[ \t][-+]?\d\.\d+\s*|\s*")
_OTHER_FILES = {
    rb"\x93NUMPY": "a bare matrix: pass vocabulary=, a file that names its rows",
    rb".{257}ustar": "a tar archive: unpack it, and load the vector file inside",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "a 7z, RAR or zstd archive: unpack it first",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text: save it as UTF-8",
}
_COMPRESSIONS = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh\d1AY&SY", ".xz": rb"\xfd7zXZ", ".zip": rb"PK\x03\x04"}
_GENSIM_UNPACKS = (".gz", ".bz2")
_MAX_LINE = 1 << 20
# Up to this share of the keys that are not ASCII may be junk from the corpus. More means another encoding.
_MOST_UNDECODABLE = 0.01

Table = tuple[list[str], np.ndarray]


def read_vectors(path: Path, limit: int | None, mmap: bool, encoding: str) -> Table:
    """The words and the matrix of a file in any supported format."""
    with _open_unpacked(path) as file:
        opening = file.read(2 * _MAX_LINE)
    for sign, advice in _OTHER_FILES.items():
        if re.match(sign, opening, re.DOTALL):
            raise ValueError(f"{path} is {advice}.")
    if opening.startswith(_FASTTEXT_MAGIC) or _OLD_FASTTEXT.match(opening):
        return _read_fasttext(path, limit, encoding)
    if opening.startswith(b"\x80"):
        return _read_pickle(path, limit, mmap)
    first, _, rest = opening.removeprefix(codecs.BOM_UTF8).partition(b"\n")
    header = _HEADER.fullmatch(first)
    if header and not _TEXT_ROW.fullmatch(rest.partition(b"\n")[0]):
        return _read_binary(path, limit, encoding)
    return _read_text(path, limit, encoding, (int(header[1]), int(header[2])) if header else None)


def import_gensim(module: str) -> ModuleType:
    try:
        import_module("gensim")
    except ModuleNotFoundError as error:
        raise ImportError(
            "Training word2vec, and reading binary or pickled vector files, need the gensim package, which has no "
            "build for Python 3.14 or later. Use vectors in a text file or from the hub, or on Python 3.13 run: "
            "pip install gensim"
        ) from error
    return import_module(f"gensim.{module}")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """gensim's readers fail with errors of every type, which do not name the file."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{path} is damaged or holds no word vectors: {error}") from error


def _table_of(keyed_vectors: Any, limit: int | None) -> Table:
    # gensim leaves a None for each repeated key.
    words = [word for word in keyed_vectors.index_to_key[:limit] if word is not None]
    matrix = keyed_vectors.vectors[: len(words)]
    # A slice would keep all the other rows in memory.
    return words, matrix.copy() if limit and not isinstance(matrix, np.memmap) else matrix


def _read_pickle(path: Path, limit: int | None, mmap: bool) -> Table:
    if not {".kv", ".model"} & set(path.suffixes):
        raise ValueError(
            f"{path} is a pickle, and opening one runs code. If you trust it, load it with gensim and pass "
            "the KeyedVectors, or save it under a name that ends in .kv or .model."
        )
    saved = import_gensim("utils").SaveLoad
    with _unpacked_path(path, keeps=_GENSIM_UNPACKS) as readable, _blaming(path):
        loaded = saved.load(str(readable), mmap="r" if mmap and readable.suffix not in _GENSIM_UNPACKS else None)
        return _table_of(getattr(loaded, "wv", loaded), limit)


def _read_fasttext(path: Path, limit: int | None, encoding: str) -> Table:
    load_facebook_vectors = import_gensim("models.fasttext").load_facebook_vectors
    # gensim misreads a compressed model, and never returns from one that ends within its words.
    with _unpacked_path(path) as plain, _blaming(path), plain.open("rb") as file:
        file.seek(8 if file.read(4) == _FASTTEXT_MAGIC else 0)
        width, n_subwords, n_words, n_labels = _FASTTEXT_COUNTS.unpack(file.read(_FASTTEXT_COUNTS.size))
        if n_labels:
            raise ValueError("it is a fastText classifier")
        if plain.stat().st_size < (n_words + n_subwords) * width * np.float32().itemsize:
            raise ValueError("it is cut short")
        return _table_of(load_facebook_vectors(str(plain), encoding=encoding), limit)


def _read_binary(path: Path, limit: int | None, encoding: str) -> Table:
    read = import_gensim("models").KeyedVectors.load_word2vec_format
    # Latin-1 keeps every byte of a key.
    with _unpacked_path(path, keeps=_GENSIM_UNPACKS) as readable, _blaming(path):
        loaded = read(str(readable), binary=True, limit=limit, encoding="latin-1")
    words, matrix = _table_of(loaded, None)
    return _decoded([word.encode("latin-1") for word in words], matrix, encoding, lambda row: f"{path}, word {row + 1}")


def _decoded(keys: list[bytes], matrix: np.ndarray, encoding: str, place: Callable[[int], str]) -> Table:
    """The rows whose keys are text. word2vec cuts long keys at a number of bytes, even within a character."""
    words, cut, undecodable = [], [], []
    for row, key in enumerate(keys):
        try:
            words.append(key.decode(encoding))
        except UnicodeDecodeError:
            try:
                codecs.getincrementaldecoder(encoding)().decode(key, final=False)
                cut.append(row)
            except UnicodeDecodeError:
                undecodable.append(row)
    if undecodable and len(undecodable) > _MOST_UNDECODABLE * sum(not key.isascii() for key in keys):
        raise ValueError(f"{place(undecodable[0])}: not {encoding} text; pass encoding=.")
    return words, np.delete(matrix, cut + undecodable, axis=0) if len(words) < len(keys) else matrix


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
        if line := line.removeprefix(codecs.BOM_UTF8 if number == 1 else b"").rstrip().replace(b"\t", b" "):
            yield number, line


def _count_numbers(line: bytes) -> int:
    fields = line.split(b" ")[1:]
    return next((i for i, field in enumerate(fields[::-1]) if not re.match(rb"[-+]?\.?\d", field)), len(fields))


def _read_text(path: Path, limit: int | None, encoding: str, header: tuple[int, int] | None) -> Table:
    """word2vec text, GloVe and `.vec`. gensim's reader fails on keys that hold spaces."""
    keys: list[bytes] = []
    line_numbers: list[int] = []

    def numbers(lines: Iterable[tuple[int, bytes]], width: int) -> Iterator[bytes]:
        for line_number, line in lines:
            line_numbers.append(line_number)
            extra = line.count(b" ") - width
            *key, row = line.split(b" ", max(extra, 0) + 1)
            if extra < 0 or (extra and len(key[-1]) > 3 and re.fullmatch(rb"-?\d\.\d+(e-?\d+)?", key[-1])):
                raise ValueError(f"found {width + extra}")
            keys.append(b" ".join(key))
            yield row

    with _open_unpacked(path) as file:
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
        except ValueError as error:
            place = f"{path}, line {line_numbers[-1]}"
            raise ValueError(f"{place}: expected a word and {width} numbers ({error}).") from error
    if header and len(keys) < min(header[0], limit or header[0]):
        raise ValueError(f"{path} is cut short: its header promises {header[0]} words, but it has {len(keys)}.")
    return _decoded(keys, matrix, encoding, lambda row: f"{path}, line {line_numbers[row]}")


def _compression(path: Path) -> str | None:
    """The usual suffix of the way that the file is compressed, whatever its name."""
    with path.open("rb") as file:
        opening = file.read(16)
    return next((suffix for suffix, sign in _COMPRESSIONS.items() if re.match(sign, opening)), None)


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files of its own.
        names = [name for name in archive.namelist() if name[-1] != "/" and PurePosixPath(name).name[0] != "."]
        if len(names) != 1:
            raise ValueError(f"{path} is a zip archive of {len(names)} files {names[:6]}: unpack the one to load.")
        return archive.open(names[0])


@contextmanager
def _open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    kind = _compression(path)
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
def _unpacked_path(path: Path, keeps: tuple[str, ...] = ()) -> Iterator[Path]:
    """A temporary plain copy of a compressed file, for a reader that needs a name and unpacks only `keeps`."""
    kind = _compression(path)
    # Such a reader goes by the name, which a browser leaves as it is when it unpacks a download.
    if kind == (path.suffix if path.suffix in _COMPRESSIONS else None) and kind in (None, *keeps):
        yield path
        return
    with TemporaryDirectory() as folder:
        plain = Path(folder) / "vectors"
        with _open_unpacked(path) as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield plain
