"""Opening a path, zip file or stream, and cutting it into lines or a sheet's rows, within the size limits."""

import errno
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, reduce
from itertools import chain, compress, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, NamedTuple, TextIO, cast
from xml.parsers import expat

from sknlp.base.files import StrPath, replacing
from sknlp.io.description import NumberedRows, Options
from sknlp.io.headers import find_named_header

MAX_LINE_CHARACTERS = 20_000_000
MAX_UNZIPPED_BYTES = 1_000_000_000
MAX_EMPTY_CELLS = 10_000_000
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
            yield _identified(OpenFile(stack.enter_context(path.open("rb")), str(path), path.suffix.lower()), stack)
        elif isinstance(source, io.BufferedIOBase):
            yield _identified(OpenFile(source, str(getattr(source, "name", "<stream>"))), stack)
        else:
            raise ValueError(f"Expected a path or a buffered binary stream, got {type(source).__name__}.")


def _identified(file: OpenFile, stack: ExitStack, is_zipped: bool = False) -> OpenFile:
    """The file, or the one that is zipped in it, with what its first bytes say that it is."""
    signature = file.stream.read(4) if file.stream.seekable() else b""
    if signature:
        file.stream.seek(-len(signature), io.SEEK_CUR)
    if signature == _OLD_OFFICE_SIGNATURE:
        raise ValueError(f"{file.name} is an .xls file or has a password. Save it as plain .xlsx or CSV.")
    if file.suffix == ".spacy":
        raise ValueError(
            f"{file.name} is spaCy's binary format. Write JSON Lines from it: for doc in DocBin().from_disk(path)"
            ".get_docs(spacy.blank('xx').vocab): print(json.dumps(doc.to_json()))"
        )
    if signature != _ZIP_SIGNATURE:
        return file._replace(is_parquet=signature == _PARQUET_SIGNATURE)
    archive = stack.enter_context(open_archive(file.stream, file.name))
    if "xl/workbook.xml" in archive.namelist():
        return file._replace(is_workbook=True)
    if is_zipped:
        raise ValueError(f"{file.name} is a zip within a zip, and not an .xlsx workbook.")
    names = list(filter(is_data_file, archive.namelist()))
    if len(names) != 1:
        raise ValueError(f"{file.name} holds {len(names)} files, {names[:10]}. Unzip it and pass one.")
    stream = cast(io.BufferedIOBase, stack.enter_context(archive.open(names[0])))
    member = OpenFile(stream, f"{file.name} ({names[0]})", PurePosixPath(names[0]).suffix.lower())
    return _identified(member, stack, is_zipped=True)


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


@contextmanager
def open_destination(destination: StrPath | TextIO) -> Iterator[TextIO]:
    """Give a text stream as it is, or one that replaces a file atomically, in UTF-8."""
    if isinstance(destination, str | os.PathLike):
        with replacing(destination) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        yield destination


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


def iter_sheet(source: OpenFile, options: Options) -> tuple[str, NumberedRows]:
    """Give the name and the numbered rows of the named sheet, or of the only visible one that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    _refuse_sparse_sheets(source)
    source.stream.seek(0)
    try:
        with CalamineWorkbook.from_filelike(source.stream) as workbook:
            names = workbook.sheet_names
            candidates = [
                workbook.get_sheet_by_name(entry.name, load_merged_cells=False)
                for entry in workbook.sheets_metadata
                if entry.name == options.sheet or (options.sheet is None and entry.visible == SheetVisibleEnum.Visible)
            ]
    except CalamineError as error:
        raise ValueError(f"{source.name} is a damaged workbook: {error}") from None
    filled = [candidate for candidate in candidates if candidate.start is not None]
    heads = ([list(map(str, row)) for row in islice(_iter_cells(sheet), SAMPLE_ROWS)] for sheet in filled)
    tables = list(compress(filled, (find_named_header(head, options) is not None for head in heads))) or filled
    if len(tables) != 1:
        raise ValueError(f"{source.name}: {len(tables)} sheets hold a table. Choose one of {names} with sheet=.")
    return tables[0].name, enumerate(_iter_cells(tables[0]), 1)


def _iter_cells(sheet: Any) -> Iterator[list[Any]]:
    for row in sheet.iter_rows():
        # Spreadsheets keep every number as a float.
        yield [int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e16 else cell for cell in row]


def _refuse_sparse_sheets(source: OpenFile) -> None:
    """Calamine allocates a sheet's whole rectangle, so one far-away cell would cost gigabytes."""
    with zipfile.ZipFile(source.stream) as archive:
        for member in archive.namelist():
            if "sheet" not in member.lower() or not member.endswith(".xml"):
                continue
            with archive.open(member) as xml:
                try:
                    n_rows, n_columns, n_filled = _measure_sheet(xml)
                except (expat.ExpatError, ValueError, LookupError) as error:
                    raise ValueError(f"{source.name} is a damaged workbook: {error}") from None
            if n_rows * n_columns - n_filled > MAX_EMPTY_CELLS:
                raise ValueError(
                    f"{source.name}: a sheet reaches row {n_rows:,} and column {n_columns:,}, over the "
                    f"limit of {MAX_EMPTY_CELLS:,} empty cells. Delete the far-away cells."
                )


def _measure_sheet(xml: IO[bytes]) -> tuple[int, int, int]:
    n_rows = n_columns = n_filled = row = column = 0

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal n_rows, n_columns, n_filled, row, column
        tag = tag.rpartition(":")[2]
        if tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag == "c" and "r" in attributes:
            letters = attributes["r"].rstrip("0123456789")
            row, column = int(attributes["r"][len(letters) :]), _column_number(letters)
        elif tag == "c":
            column += 1
        elif tag in ("v", "is"):
            n_rows, n_columns, n_filled = max(n_rows, row), max(n_columns, column), n_filled + 1

    parser = expat.ParserCreate()
    parser.StartElementHandler = visit
    parser.ParseFile(xml)
    return n_rows, n_columns, n_filled


@lru_cache(maxsize=1024)
def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + int(letter, 36) - 9, letters, 0)
