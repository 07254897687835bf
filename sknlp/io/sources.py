"""Open a path, zip file or stream, and cut its text into lines, within the size limits."""

import errno
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple, cast

from sknlp.base.files import StrPath

MAX_LINE_CHARACTERS = 20_000_000
MAX_UNZIPPED_BYTES = 1_000_000_000
# Layouts, separators and columns are inferred from this many rows.
SAMPLE_ROWS = 1000

_ZIP_SIGNATURE = b"PK\x03\x04"
_PARQUET_SIGNATURE = b"PAR1"
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
# zipfile raises RuntimeError for passwords and unknown methods, and OSError for impossible offsets.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)


class OpenFile(NamedTuple):
    """Open bytes, with the name that errors give them."""

    stream: io.BufferedIOBase
    name: str
    suffix: str = ""
    is_workbook: bool = False
    is_parquet: bool = False


@contextmanager
def open_source(source: StrPath | BinaryIO) -> Iterator[OpenFile]:
    """Open a file, or the one data file in a zip. A stream is left open afterwards."""
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            path = Path(source)
            opened = OpenFile(stack.enter_context(path.open("rb")), str(path), path.suffix.lower())
        elif isinstance(source, io.BufferedIOBase):
            opened = OpenFile(source, str(getattr(source, "name", "<stream>")))
        else:
            raise ValueError(f"Expected a path or a buffered binary stream, got {type(source).__name__}.")
        signature = opened.stream.read(4) if opened.stream.seekable() else b""
        if signature:
            opened.stream.seek(-len(signature), io.SEEK_CUR)
        if signature == _OLD_OFFICE_SIGNATURE:
            raise ValueError(f"{opened.name} is an .xls file or has a password. Save it as plain .xlsx or CSV.")
        if opened.suffix == ".spacy":
            raise ValueError(
                f"{opened.name} is spaCy's binary format. Write JSON Lines from it: for doc in DocBin().from_disk(path)"
                ".get_docs(spacy.blank('xx').vocab): print(json.dumps(doc.to_json()))"
            )
        is_zip = signature == _ZIP_SIGNATURE
        yield _unzip(opened, stack) if is_zip else opened._replace(is_parquet=signature == _PARQUET_SIGNATURE)


@contextmanager
def open_archive(file: Path | io.BufferedIOBase, name: str) -> Iterator[zipfile.ZipFile]:
    """Open a zip within the size limit. Damage that shows while it is read becomes a `ValueError`."""
    try:
        with zipfile.ZipFile(file) as archive:
            # zipfile never unpacks more than the declared size.
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_UNZIPPED_BYTES:
                raise ValueError(f"{name} unzips to {size:,} bytes; the limit is {MAX_UNZIPPED_BYTES:,}.")
            yield archive
    except _ZIP_ERRORS as error:
        # The caller may be writing as it reads, and a full disk is no fault of the zip.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise ValueError(f"{name} is a damaged or locked zip file: {error}") from None


def is_data_file(name: str) -> bool:
    """Tell a member of a zip or folder from the notes and hidden files that come along with it."""
    return not name.endswith("/") and not PurePosixPath(name).name.upper().startswith((".", "README", "LICENSE"))


def _unzip(source: OpenFile, stack: ExitStack, nested: bool = False) -> OpenFile:
    archive = stack.enter_context(open_archive(source.stream, source.name))
    if "xl/workbook.xml" in archive.namelist():
        return OpenFile(source.stream, source.name, ".xlsx", is_workbook=True)
    if nested:
        raise ValueError(f"{source.name} is not an .xlsx workbook.")
    names = list(filter(is_data_file, archive.namelist()))
    if len(names) != 1:
        raise ValueError(f"{source.name} holds {len(names)} files, {names[:10]}. Unzip it and pass one.")
    stream = cast(io.BufferedIOBase, stack.enter_context(archive.open(names[0])))
    member = OpenFile(stream, f"{source.name} ({names[0]})", PurePosixPath(names[0]).suffix.lower())
    return _unzip(member, stack, nested=True) if member.suffix == ".xlsx" else member


def iter_lines(chunks: Iterable[str], name: str) -> Iterator[str]:
    """Yield lines with their endings. Only LF, CRLF and CR end a line, unlike in `str.splitlines`."""
    # StringIO cuts lines at C speed.
    return chain.from_iterable(io.StringIO(block, newline="") for block in iter_blocks(chunks, name))


def iter_blocks(chunks: Iterable[str], name: str) -> Iterator[str]:
    """Regroup chunks into blocks of whole lines, refusing a line over the limit."""
    unfinished: list[str] = []
    length, line_number = 0, 1
    for chunk in chunks:
        # A CR at the very end may be the first half of a CRLF.
        cut = max(chunk.rfind("\n"), chunk.rfind("\r", 0, -1)) + 1
        if cut:
            block = "".join([*unfinished, chunk[:cut]])
            yield block
            unfinished, length = [], 0
            line_number += block.count("\n")
        unfinished.append(chunk[cut:])
        length += len(chunk) - cut
        if length > MAX_LINE_CHARACTERS:
            raise ValueError(f"{name}, line {line_number}: over the limit of {MAX_LINE_CHARACTERS:,} characters.")
    if length:
        yield "".join(unfinished)
