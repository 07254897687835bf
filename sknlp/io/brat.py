"""brat's standoff format: each document is a .txt file, with its entities in an .ann file of the same name."""

import codecs
import io
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from sknlp.base.files import decode_chunks
from sknlp.io.offsets import InvalidSpan, Mark
from sknlp.io.sources import is_data_file, open_archive

_ENTITY = re.compile(r"T\S*\s+(\S+) ((?:[0-9]{1,18} [0-9]{1,18};?)+)(?:[\t ](.*))?")
# Relations, events, attributes, normalizations, equivalences and notes.
_OTHER_ANNOTATION = re.compile(r"[REAMN*#]\S*\s|\s*$")


class Document(NamedTuple):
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


def iter_documents(path: Path, encoding: str | None) -> Iterator[Document]:
    """Yield the documents in the order of their names."""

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
            yield Document(text_name, decode(content, text_name), standoff, content.startswith(codecs.BOM_UTF8))


def marks_of(document: Document) -> tuple[list[Mark], int]:
    """Give a document's entities, and the number of those in separate pieces, which no one span can hold."""
    entities = []
    for number, line in enumerate(re.split(r"\r*\n\ufeff?|\r", document.standoff or ""), 1):
        if found := _ENTITY.fullmatch(line):
            entities.append((list(map(int, re.findall("[0-9]+", found[2]))), found[1], found[3]))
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
        if not any(document.text[end:start].strip() for end, start in zip(ends[1::2], ends[2::2], strict=False)):
            marks.append((ends[0], ends[-1], label, quoted or None))
    return marks, len(entities) - len(marks)
