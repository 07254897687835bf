"""Texts with entities as character spans, from annotation tools' records and from brat's files."""

import codecs
import io
import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sknlp.base.files import decode_chunks
from sknlp.io import exports
from sknlp.io.description import Collector, Description, NumberedRows, Options
from sknlp.io.exports import EXPECTED_SPANS, SPAN_KEYS, Annotation, as_record
from sknlp.io.offsets import UNITS, InvalidSpan, Mark, read_marks, settle_unit
from sknlp.io.records import RecordRow
from sknlp.io.sources import is_data_file, open_archive
from sknlp.io.table import merge_spellings, text_of

# A record's number, its text, and a function that gives its entities or raises `InvalidSpan`.
_Entry = tuple[int | str, str, Callable[[], Annotation | None]]

_BRAT_ENTITY = re.compile(r"T\S*\s+(\S+) ((?:[0-9]{1,18} [0-9]{1,18};?)+)(?:[\t ](.*))?")
# brat's relations, events, attributes, normalizations, equivalences and notes.
_OTHER_ANNOTATION = re.compile(r"[REAMN*#]\S*\s|\s*$")


def parse_spans(file: Description, rows: NumberedRows, options: Options) -> Collector:
    found = Collector(file, "" if file.format == "brat" else "record")
    collect_spans(iter_annotated(file, rows, options, found), found, options)
    names = merge_spellings(Counter(span[2] for spans in found.y for span in spans), options.label_case, found.name)
    if any(label != name for label, name in names.items()):
        found.y = [sorted({(start, end, names[label]) for start, end, label in spans}) for spans in found.y]
    return found.finish(f"found no annotated text; entities belong under one of {SPAN_KEYS}. {EXPECTED_SPANS}")


def iter_annotated(file: Description, rows: NumberedRows, options: Options, found: Collector) -> Iterator[_Entry]:
    if file.format == "brat":
        yield from ((name, document.text, partial(_brat_annotation, document, found)) for name, document in rows)
        return
    text_key = str(file.columns[file.text_columns[0]])
    for number, row in rows:
        record = row.record if isinstance(row, RecordRow) else as_record(file.columns, row) if any(row) else {}
        if file.tool == "Prodigy" and options.unannotated is None and exports.is_one_suggestion(record):
            raise ValueError(
                f"{found.place(number)}: Prodigy asked only whether one entity is right, so the text may hold others. "
                "Review the texts with ner.correct, or pass unannotated='keep' to take them as complete."
            )
        if exports.is_declined(record):
            found.skip(number, "that the annotator rejected or ignored")
        elif record:
            yield number, text_of(file, number, row), partial(exports.annotation_of, record, text_key)


def collect_spans(entries: Iterator[_Entry], found: Collector, options: Options) -> None:
    """Add each text with its spans, as indices of the string."""
    all_confirmed = True
    for number, text, find_annotation in entries:
        try:
            annotation = find_annotation() if text else None
            if annotation is None:
                found.skip(number, "without a text or an annotation")
                continue
            units = [options.offset_unit] if options.offset_unit else annotation.units
            found.add(number, text, read_marks(text, annotation.marks, units))
            all_confirmed &= annotation.is_confirmed
        except InvalidSpan as problem:
            if not options.skip_invalid:
                raise ValueError(
                    f"{found.place(number)}: {problem}. Correct it, or pass skip_invalid=True to leave such texts out."
                ) from None
            found.skip(number, "with an invalid span")
    _choose_readings(found)
    if not all_confirmed:
        found.settle_unannotated(options.unannotated, "entities")


def _choose_readings(found: Collector) -> None:
    """Read the texts that did not settle their own spans in the one unit that the whole file allows."""
    unsettled = [index for index, spans in enumerate(found.y) if isinstance(spans, dict)]
    unit = settle_unit([(found.X[index], found.y[index]) for index in unsettled])
    if unit is None:
        disputed = next(
            i for i in unsettled if any(found.y[i].get(other) != found.y[i].get("utf16") for other in UNITS)
        )
        raise ValueError(
            f"{found.place(found.numbers[disputed])}: the file does not settle what its "
            "offsets count. Pass offset_unit='utf16' if doccano exported it, offset_unit='grapheme' if that project "
            "counts grapheme clusters, or offset_unit='codepoint' if a Python script wrote it."
        )
    for index in unsettled:
        found.y[index] = found.y[index][unit]


class _Document(NamedTuple):
    name: str
    text: str
    # The content of the .ann file, if there is one.
    standoff: str | None
    has_byte_order_mark: bool


def is_brat(path: object) -> bool:
    """Tell a folder or a zip of brat's files, or either file of one pair."""
    if not isinstance(path, str | os.PathLike):
        return False
    path = Path(path)
    if path.is_dir() or path.suffix == ".ann" or (path.suffix == ".txt" and path.with_suffix(".ann").is_file()):
        return True
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with open_archive(path, str(path)) as archive:
        return any(name.endswith(".ann") for name in archive.namelist())


def iter_brat(path: Path, encoding: str | None) -> Iterator[tuple[str, _Document]]:
    """Yield the documents in the order of their names. Each is a .txt file, with its entities in an .ann file."""

    def decode(content: bytes, name: str) -> str:
        return "".join(decode_chunks(io.BytesIO(content), f"{path} ({name})", encoding))

    with ExitStack() as stack:
        folder: Path | zipfile.Path
        if path.is_dir():
            folder, names = path, {file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()}
        elif path.suffix in (".ann", ".txt"):
            folder, names = path.parent, {f"{path.stem}.ann", f"{path.stem}.txt"}
        else:
            archive = stack.enter_context(open_archive(path, str(path)))
            folder, names = zipfile.Path(archive), set(archive.namelist())
        stems = {name[:-4] for name in names if name.endswith(".ann") and not Path(name).name.startswith(".")}
        if not stems:
            raise ValueError(f"{path} is a folder without brat's .ann files. Give the name of a file.")
        stems |= {name[:-4] for name in names if name.endswith(".txt") and is_data_file(name)}
        for text_name in sorted(f"{stem}.txt" for stem in stems):
            name = f"{text_name[:-4]}.ann"
            if text_name not in names:
                raise ValueError(f"{path}: {name} has no {text_name} beside it.")
            content = (folder / text_name).read_bytes()
            standoff = decode((folder / name).read_bytes(), name) if name in names else None
            has_mark = content.startswith(codecs.BOM_UTF8)
            yield text_name, _Document(text_name, decode(content, text_name), standoff, has_mark)


def _brat_annotation(document: _Document, found: Collector) -> Annotation | None:
    """Give a document's entities, and count those in separate pieces, which no one span can hold."""
    if document.standoff is None:
        return None
    entities = []
    for number, line in enumerate(re.split(r"\r*\n\ufeff?|\r", document.standoff), 1):
        if match := _BRAT_ENTITY.fullmatch(line):
            entities.append((list(map(int, re.findall("[0-9]+", match[2]))), match[1], match[3]))
        elif not _OTHER_ANNOTATION.match(line):
            raise InvalidSpan(f"line {number} of its .ann file is not like 'T1\\tPER 0 3\\tAna': {line!r:.60}")
    # brat counts a byte-order mark as a character, but one may also have been added afterwards.
    shift = int(
        document.has_byte_order_mark
        and any(quoted and quoted == document.text[ends[0] - 1 : ends[-1] - 1] for ends, _, quoted in entities)
    )
    marks: list[Mark] = []
    for ends, label, quoted in entities:
        ends = [end - shift for end in ends]
        # brat cuts an entity at each line break.
        if any(document.text[end:start].strip() for end, start in zip(ends[1::2], ends[2::2], strict=False)):
            found.skip(document.name, "discontinuous entities")
        else:
            marks.append((ends[0], ends[-1], label, quoted or None))
    return Annotation(marks, UNITS, False)
