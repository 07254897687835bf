"""Rows of an .xlsx workbook."""

import zipfile
from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import compress, islice
from typing import IO, Any
from xml.parsers import expat

from sknlp.io.description import Options
from sknlp.io.headers import find_named_header
from sknlp.io.sources import SAMPLE_ROWS, OpenFile

MAX_EMPTY_CELLS = 10_000_000


def iter_sheet(source: OpenFile, options: Options) -> tuple[str, Iterator[tuple[int, list[Any]]]]:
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
